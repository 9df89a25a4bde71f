#include "kpke/kernels.h"
#include "runtime/call.h"

namespace torchpqc {
namespace {

IntTable all_params() {
  IntTable table;
  for (int k = kMinRank; k <= kMaxRank; ++k) {
    const KpkeParams p(k);
    table.push_back({p.k, p.eta1, p.eta2, p.du, p.dv});
  }
  return table;
}

const Constants constants{{"kpke_params", all_params()}};

const Binding<KpkeKeygen> keygen("kpke_keygen", [](Call& call, KpkeKeygen& k) {
  const KpkeParams p(k.k = call.param("k", kMinRank, kMaxRank));
  call.output(k.t, {p.vector_bytes()});
  call.output(k.s, {p.vector_bytes()});
  call.input(k.matrix, {p.k, p.k, kN});
  call.input(k.noise, {2 * p.k, packed_bytes(2 * p.eta1)});
});

const Binding<KpkeEncrypt> encrypt("kpke_encrypt", [](Call& call, KpkeEncrypt& k) {
  const KpkeParams p(k.k = call.param("k", kMinRank, kMaxRank));
  call.output(k.ciphertext, {p.ciphertext_bytes()});
  call.input(k.matrix, {p.k, p.k, kN});
  call.input(k.t, {p.vector_bytes()});
  call.input(k.message, {packed_bytes(1)});
  call.input(k.y, {p.k, packed_bytes(2 * p.eta1)});
  call.input(k.e, {p.k + 1, packed_bytes(2 * p.eta2)});
});

const Binding<KpkeDecrypt> decrypt("kpke_decrypt", [](Call& call, KpkeDecrypt& k) {
  const KpkeParams p(k.k = call.param("k", kMinRank, kMaxRank));
  call.output(k.message, {packed_bytes(1)});
  call.input(k.s, {p.vector_bytes()});
  call.input(k.ciphertext, {p.ciphertext_bytes()});
});

}  // namespace
}  // namespace torchpqc

#include "encode/selection.h"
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

// A block for each row gives each stream of noise a warp. On an H200 that is faster up to between
// 1,850 and 3,700 streams.
bool wants_block_per_row(Call& call, NoiseShape noise) {
  const bool few = call.rows() * noise.polys < 1.5 * call.param("few_states", 0, kMaxRows);
  return call.choice<bool>("method", {{"native", few}, {"thread", false}, {"warp", true}});
}

const Binding<KpkeKeygen> keygen("kpke_keygen", [](Call& call, KpkeKeygen& k) {
  const KpkeParams p(k.k = call.param("k", kMinRank, kMaxRank));
  call.output(k.t, {p.vector_bytes()});
  call.output(k.s, {p.vector_bytes()});
  call.input(k.matrix, {p.k, p.k, kN});
  call.input(k.seed, {kNoiseSeedBytes});
  k.block_per_row = wants_block_per_row(call, keygen_noise(p.k));
});

void take_inputs(Call& call, KpkeEncryption& k, KpkeParams p) {
  call.input(k.matrix, {p.k, p.k, kN});
  call.input(k.t, {p.vector_bytes()});
  call.input(k.message, {packed_bytes(1)});
  call.input(k.seed, {kNoiseSeedBytes});
  k.block_per_row = wants_block_per_row(call, encrypt_noise(p.k));
}

const Binding<KpkeEncrypt> encrypt("kpke_encrypt", [](Call& call, KpkeEncrypt& k) {
  const KpkeParams p(k.k = call.param("k", kMinRank, kMaxRank));
  call.output(k.result, {p.ciphertext_bytes()});
  take_inputs(call, k, p);
});

const Binding<KpkeReencrypt> reencrypt("kpke_reencrypt", [](Call& call, KpkeReencrypt& k) {
  const KpkeParams p(k.k = call.param("k", kMinRank, kMaxRank));
  bind(call, k.result, p.ciphertext_bytes());
  take_inputs(call, k, p);
});

const Binding<KpkeDecrypt> decrypt("kpke_decrypt", [](Call& call, KpkeDecrypt& k) {
  const KpkeParams p(k.k = call.param("k", kMinRank, kMaxRank));
  call.output(k.message, {packed_bytes(1)});
  call.input(k.s, {p.vector_bytes()});
  call.input(k.ciphertext, {p.ciphertext_bytes()});
});

}  // namespace
}  // namespace torchpqc

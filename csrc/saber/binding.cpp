#include "encode/selection.h"
#include "runtime/call.h"
#include "saber/kernels.h"

namespace torchpqc {
namespace {

SaberParams take_set(Call& call, int& set) {
  set = call.param("rank", 2, 4) - 2;
  set += 3 * call.flag("sable");
  return kSaberSets[set];
}

// Each row starts with whether the set is Sable's.
IntTable all_params() {
  IntTable table;
  for (const SaberParams& p : kSaberSets) {
    table.push_back({table.size() >= 3, p.l, p.eq, p.ep, p.et, p.mu, p.es});
  }
  return table;
}

const Constants constants{{"saber_params", all_params()}};

const Binding<SaberKeygen> keygen("saber_keygen", [](Call& call, SaberKeygen& k) {
  const SaberParams p = take_set(call, k.set);
  call.output(k.b, {p.vector_bytes(p.ep)});
  call.output(k.s, {p.vector_bytes(p.es)});
  call.input(k.matrix, {p.matrix_bytes()});
  call.input(k.noise, {p.vector_bytes(p.mu)});
});

void take_inputs(Call& call, SaberEncryption& k, SaberParams p) {
  call.input(k.matrix, {p.matrix_bytes()});
  call.input(k.b, {p.vector_bytes(p.ep)});
  call.input(k.message, {packed_bytes(1)});
  call.input(k.noise, {p.vector_bytes(p.mu)});
}

const Binding<SaberEncrypt> encrypt("saber_encrypt", [](Call& call, SaberEncrypt& k) {
  const SaberParams p = take_set(call, k.set);
  call.output(k.result, {p.ciphertext_bytes()});
  take_inputs(call, k, p);
});

const Binding<SaberReencrypt> reencrypt("saber_reencrypt", [](Call& call, SaberReencrypt& k) {
  const SaberParams p = take_set(call, k.set);
  bind(call, k.result, p.ciphertext_bytes());
  take_inputs(call, k, p);
});

const Binding<SaberDecrypt> decrypt("saber_decrypt", [](Call& call, SaberDecrypt& k) {
  const SaberParams p = take_set(call, k.set);
  call.output(k.message, {packed_bytes(1)});
  call.input(k.s, {p.vector_bytes(p.es)});
  call.input(k.ciphertext, {p.ciphertext_bytes()});
});

}  // namespace
}  // namespace torchpqc

#include "frodo/kernels.h"
#include "runtime/call.h"

namespace torchpqc {
namespace {

const Constants constants{{"frodo_finish_max_n", FrodoFinish::kMaxN},
                          {"frodo_finish_max_bytes", FrodoFinish::kMaxBytes}};

const Binding<FrodoFinish> finish("frodo_finish", [](Call& call, FrodoFinish& k) {
  using namespace keccak;
  k.rate = call.param("rate", kShake256Rate, kShake128Rate);
  call.require(k.rate == kShake256Rate || k.rate == kShake128Rate, "no SHAKE has that rate");
  k.n = call.param("n", 1, k.kMaxN), k.bits = call.param("bits", 4, 16);
  k.words_used = (2 * k.n - 1) % (k.rate / 8) + 1;
  k.table = NoiseTable::of(call.list("table", NoiseTable::kMaxThresholds, INT32_MAX));
  const int salt_bytes = call.param("salt_bytes", 0, k.kMaxBytes);
  const int secret_bytes = call.param("secret_bytes", 1, k.kMaxBytes);
  call.output(k.shared_secret, {secret_bytes});
  call.output(k.ciphertext, {k.items() * k.bits + salt_bytes});
  call.input(k.state, {8 * kWords}, 8);
  call.input(k.u, {8 * k.n}, 4);
  call.input(k.v, {8 * k.kItemsOfV}, 4);
  call.input(k.mu, {k.kItemsOfV * call.param("message_bits", 0, 4)});
  call.input(k.salt, {salt_bytes});
  call.input(k.k, {secret_bytes});
});

}  // namespace
}  // namespace torchpqc

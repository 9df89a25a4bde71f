#include <bit>

#include "gf2/kernels.h"
#include "runtime/call.h"
#include "weight/kernels.h"

namespace torchpqc {
namespace {

void take_sizes(Call& call, FixedWeight& k) {
  k.n = call.param("n", 1, kMaxBits);
  k.weight = call.param("weight", 1, k.n < kMaxWeight ? k.n : kMaxWeight);
}

const Constants constants{{"max_weight", kMaxWeight}};

const Binding<SampleWeightPair> key("sample_weight_pair", [](Call& call, SampleWeightPair& k) {
  take_sizes(call, k);
  k.tail = call.param("tail", 0, UINT16_MAX);
  k.limit = (1 << 24) / k.n * k.n;
  k.reciprocal = UINT32_MAX / k.n;
  call.output(k.out, {2, 8 * k.words()}, 8);
  call.input(k.in, {32}, 8);
});

const Binding<SampleWeight> noise("sample_weight", [](Call& call, SampleWeight& k) {
  take_sizes(call, k);
  call.output(k.out, {8 * k.words()}, 8);
  call.input(k.in, {4 * k.weight}, 4);
});

const Binding<SampleError> error("sample_error", [](Call& call, SampleError& k) {
  take_sizes(call, k);
  k.value_mask = std::bit_ceil(uint32_t(k.n)) - 1;
  k.attempt_bytes = k.weight * (std::has_single_bit(uint32_t(k.n)) ? 2 : 4);
  k.attempts = call.param("attempts", 0, kMaxRowBytes);
  call.require(k.attempts || k.weight * k.weight <= 4 * k.n, "attempts would hardly ever succeed");
  call.output(k.out, {8 * k.words()}, 8);
  k.attempts ? call.input(k.in, {k.attempts, k.attempt_bytes}, kUnaligned)
             : call.input(k.in, {32}, 8);
});

}  // namespace
}  // namespace torchpqc

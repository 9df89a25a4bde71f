#include "bytes/kernels.h"
#include "keccak/keccak.h"
#include "keccak/kernels.h"
#include "runtime/call.h"
#include "runtime/system_random.h"

namespace torchpqc {
namespace {

static_assert(Sponge::kMaxParts == Concat::kMaxParts, "Python knows one limit for both");

const Constants constants{{"keccak_state_bytes", 8 * keccak::kWords},
                          {"sha3_512_rate", keccak::kSha3_512Rate},
                          {"shake128_rate", keccak::kShake128Rate},
                          {"shake256_rate", keccak::kShake256Rate}};

// Warps are fastest up to `few_states`, and pairs of threads up to five times as many.
Sponge::Spread spread_for(double states, double few_states) {
  using enum Sponge::Spread;
  return states < few_states ? kWarp : states < 5 * few_states ? kPair : kThread;
}

// With streams=0 a row has one digest, and the output has no dimension for the streams. Then a
// second output may take the last state.
const Binding<Sponge> sponge("sponge", [](Call& call, Sponge& k) {
  using namespace keccak;
  using enum Sponge::Spread;
  k.rate = call.param("rate", kSha3_512Rate, kShake128Rate);
  call.require(k.rate == kSha3_512Rate || k.rate == kShake256Rate || k.rate == kShake128Rate,
               "no SHA-3 function has that rate");
  const auto head = call.list("head", 1, UINT8_MAX), tail = call.list("tail", 8, UINT8_MAX);
  call.require(!tail.empty(), "the tail must end with the first byte of the padding");
  k.head = head.empty() ? 0 : head[0];
  k.tail_at = k.head_bytes = head.size();
  for (size_t i = 0; i < tail.size(); ++i) k.tail |= uint64_t(tail[i]) << 8 * i;
  const int streams = call.param("streams", 0, 256);
  k.streams = streams ? streams : 1;
  k.length = streams ? call.output(k.digests, {k.streams, kAny}, kUnaligned)
                     : call.output(k.digests, {kAny}, kUnaligned);
  const auto usual = spread_for(call.rows() * k.streams, call.param("few_states", 0, kMaxRows));
  k.spread = call.choice<Sponge::Spread>(
      "method", {{"native", usual}, {"thread", kThread}, {"pair", kPair}, {"warp", kWarp}});
  if ((k.keeps_state = !streams && call.outputs() > 1)) {
    call.output(k.last_state, {8 * kWords}, 8), k.spread = kWarp;
  }
  k.parts = call.inputs();
  call.require(k.parts <= Sponge::kMaxParts, "too many operands");
  for (int p = 0; p < k.parts; ++p) {
    k.tail_at += k.part_bytes[p] = call.input(k.part[p], {kAny}, kUnaligned);
  }
  k.message_bytes = k.tail_at + tail.size();
});

// Evenly spaced rows take one launch, which numbers them all, so no number repeats.
const Binding<RandomRows> random_rows("random_rows", [](Call& call, RandomRows& k) {
  k.length = call.output(k.out, {kAny}, kUnaligned);
  call.require(call.rows_are_evenly_spaced(), "the rows must be evenly spaced");
  system_random(k.key, sizeof k.key);
});

}  // namespace
}  // namespace torchpqc

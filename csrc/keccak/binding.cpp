#include "keccak/keccak.h"
#include "keccak/kernels.h"
#include "runtime/call.h"
#include "runtime/system_random.h"

namespace torchpqc {
namespace {

// Parameters: rate, head, bytes in the head, tail, bytes in the tail, streams (0 for one that has
// no dimension of its own in the output), and the Spread.
const Binding<Sponge> sponge("sponge", [](Call& call, Sponge& k) {
  using namespace keccak;
  k.rate = call.param(kSha3_512Rate, kShake128Rate);
  call.require(k.rate == kSha3_512Rate || k.rate == kShake256Rate || k.rate == kShake128Rate,
               "no SHA-3 function has that rate");
  k.head = call.param(0, UINT8_MAX);
  k.tail_at = k.head_bytes = call.param(k.head != 0, 1);
  k.tail = call.param(0, INT64_MAX);
  const int tail_bytes = call.param(1, 8);
  const int streams = call.param(0, 256);
  k.streams = streams ? streams : 1;
  k.spread = Sponge::Spread(call.param(0, int(Sponge::Spread::kPair)));
  k.length = streams ? call.output(k.digests, {k.streams, kAny}, kUnaligned)
                     : call.output(k.digests, {kAny}, kUnaligned);
  k.parts = call.inputs();
  call.require(k.parts <= Sponge::kMaxParts, "too many operands");
  for (int p = 0; p < k.parts; ++p) {
    k.tail_at += k.part_bytes[p] = call.input(k.part[p], {kAny}, kUnaligned);
  }
  k.message_bytes = k.tail_at + tail_bytes;
});

// The output is one list of rows, so that one launch numbers them all and no number repeats.
const Binding<RandomRows> random_rows("random_rows", [](Call& call, RandomRows& k) {
  k.length = call.output(k.out, {kAny}, kUnaligned);
  call.require(call.batch_rank() == 1, "the output must have two dimensions");
  system_random(k.key, sizeof k.key);
});

}  // namespace
}  // namespace torchpqc

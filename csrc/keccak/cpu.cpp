#include "keccak/kernels.h"
#include "keccak/simd.h"

namespace torchpqc {
namespace {

using namespace keccak;

// Writes bytes [at, at + rate) of a job's message, tail included, over a zeroed block.
void read_block(const Sponge& sponge, Job job, int at, uint8_t* block) {
  if (at == 0) block[0] = sponge.head;
  for (int p = 0, start = sponge.head_bytes - at; p < sponge.parts;
       start += sponge.part_bytes[p++]) {
    const int end = start + sponge.part_bytes[p];
    const int from = start > 0 ? start : 0, to = end < sponge.rate ? end : sponge.rate;
    if (from < to) std::memcpy(block + from, sponge.part[p][job.row] + (from - start), to - from);
  }
  const int tail = sponge.tail_at > at ? sponge.tail_at - at : 0;
  if (tail < sponge.rate) {
    store(block + tail, sponge.tail_word(job.stream, at + tail));
    store(block + sponge.rate, uint64_t{0});
  }
}

}  // namespace

template <>
void Sponge::cpu<kIsa>(Range range) const {
  for_each_group(range, streams, [&](const Job* jobs, int count) {
    States states;
    for (int at = 0; at < message_bytes; at += rate) {
      if (at > 0) states.permute();
      Blocks blocks{};
      for (int s = 0; s < count; ++s) read_block(*this, jobs[s], at, blocks.of[s]);
      states.absorb(blocks, rate);
    }
    states.word[rate / 8 - 1] ^= kLastBit;
    uint8_t* to[kStates];
    for (int s = 0; s < count; ++s) to[s] = digests[jobs[s].row] + jobs[s].stream * length;
    squeeze_all(states, rate, to, count, length);
    for (int s = 0; keeps_state && s < count; ++s) {
      for (int i = 0; i < kWords; ++i)
        store(last_state[jobs[s].row] + 8 * i, uint64_t(states.word[i][s]));
    }
  });
}

template <>
void RandomRows::cpu<kIsa>(Range range) const {
  const auto squeeze = [&](const Job* jobs, int count) {
    States states;
    uint8_t* to[kStates];
    for (int i = 0; i < 4; ++i) states.word[i] ^= key[i];
    for (int s = 0; s < count; ++s) states.word[4][s] = jobs[s].row, to[s] = start_of(jobs[s].row);
    states.word[5] ^= kShakePad;
    states.word[kShake256Rate / 8 - 1] ^= kLastBit;
    squeeze_all(states, kShake256Rate, to, count, bytes_of(jobs[0].row));
  };
  const uint32_t end_of_full_streams = range.end >> log_rows();
  for_each_group({streams_before(range.begin), end_of_full_streams}, 1, squeeze);
  for_each_group({end_of_full_streams, streams_before(range.end)}, 1, squeeze);
}

}  // namespace torchpqc

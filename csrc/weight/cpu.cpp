#include "keccak/simd.h"
#include "weight/kernels.h"

namespace torchpqc {
namespace {

using namespace keccak;

constexpr auto mask_if_among = [](uint32_t position, const uint16_t* list, int count) {
  uint32_t borrows = 0;
  for (int i = 0; i < count; ++i) borrows |= (position ^ list[i]) - 1;
  return mask_if_zero(~borrows >> 31);
};

// Every position visits every word.
void scatter(const FixedWeight& k, uint8_t* to, const uint16_t* chosen) {
  uint32_t word_of[kMaxWeight], bit_of[kMaxWeight];
  for (int i = 0; i < k.weight; ++i)
    word_of[i] = chosen[i] >> 5, bit_of[i] = 1u << (chosen[i] & 31);
  U32 word{};
  for (int lane = 0; lane < kLanes<U32>; ++lane) word[lane] = lane;
  for (int left = 8 * k.words(); left > 0; left -= kVectorBytes, to += kVectorBytes) {
    U32 bits{};
    for (int i = 0; i < k.weight; ++i) bits |= U32(word == word_of[i]) & bit_of[i];
    std::memcpy(to, &bits, left < kVectorBytes ? left : kVectorBytes);
    word += kLanes<U32>;
  }
}

}  // namespace

template <>
void SampleWeightPair::cpu<kIsa>(Range range) const {
  for (uint32_t row = range.begin; row < range.end; ++row) {
    States states;  // Only the first is used: scattering takes longer than the few permutations.
    for (int i = 0; i < 4; ++i) states.word[i] ^= load<uint64_t>(in[row] + 8 * i);
    states.word[4] ^= tail;
    states.word[kShake256Rate / 8 - 1] ^= kLastBit;
    int at = kShake256Rate;
    uint16_t chosen[2][kMaxWeight];
    choose(mask_if_among, chosen[0], chosen[1], [&] {
      if (at == kShake256Rate) states.permute(), at = 0;
      const uint8_t byte = states.word[at / 8][0] >> 8 * (at % 8);
      return ++at, byte;
    });
    for (int i = 0; i < 2; ++i) scatter(*this, out[row] + 8 * words() * i, chosen[i]);
  }
}

template <>
void SampleWeight::cpu<kIsa>(Range range) const {
  for (uint32_t row = range.begin; row < range.end; ++row) {
    uint16_t chosen[kMaxWeight];
    for (int i = 0; i < weight; ++i)
      chosen[i] = candidate(reinterpret_cast<const uint32_t*>(in[row]), i);
    for (int i = weight - 2; i >= 0; --i) {
      chosen[i] ^= (chosen[i] ^ i) & mask_if_among(chosen[i], chosen + i + 1, weight - 1 - i);
    }
    scatter(*this, out[row], chosen);
  }
}

template <>
void SampleError::cpu<kIsa>(Range range) const {
  for (uint32_t row = range.begin; row < range.end; ++row) {
    const auto succeeds = [&](const uint8_t* attempt) {
      uint16_t chosen[kMaxWeight + 1];
      if (take_all(attempt, chosen) < weight) return false;
      uint32_t distinct = 0;
      for (int i = 0; i < weight; ++i) distinct += ~mask_if_among(chosen[i], chosen, i) & 1;
      if (!succeeded(distinct)) return false;
      return scatter(*this, out[row], chosen), true;
    };
    bool done = false;
    for (int i = 0; i < attempts && !done; ++i) done = succeeds(in[row] + i * attempt_bytes);
    if (attempts && !done) std::memset(out[row], 0, 8 * words());
    for (uint32_t first = 0; !attempts && !done; first += kStates) {  // An attempt in each lane.
      States states;
      uint8_t streams[kStates][4 * kMaxWeight], *to[kStates];
      for (int s = 0; s < kStates; ++s) {
        spell(in[row], first + s, [&](int i, uint64_t word) { states.word[i][s] = word; });
        to[s] = streams[s];
      }
      states.word[kShake256Rate / 8 - 1] ^= kLastBit;
      squeeze_all(states, kShake256Rate, to, kStates, attempt_bytes);
      for (int s = 0; s < kStates && !done; ++s) done = succeeds(streams[s]);
    }
  }
}

}  // namespace torchpqc

#include "codes/reed_muller.h"
#include "codes/reed_solomon.h"
#include "common/simd.h"

namespace torchpqc {

template <>
__attribute__((flatten)) void ReedSolomon::cpu<kIsa>(Range range) const {
  with_words([&](auto words) {
    for (uint32_t row = range.begin; row < range.end; ++row) {
      decode ? rs_decode<words.value>(*this, row) : rs_encode<words.value>(*this, row);
    }
  });
}

template <>
__attribute__((flatten)) void ReedMuller::cpu<kIsa>(Range range) const {
  for (uint32_t row = range.begin; row < range.end; ++row) {
    for (int i = 0; !decode && i < steps(); ++i) rm_encode(*this, row, i);
    for (int first = 0; decode && first < symbols; first += kLanes<U32>) {
      const int count = symbols - first < kLanes<U32> ? symbols - first : kLanes<U32>;
      const uint8_t* const words = in[row] + 16 * copies * first;
      U32 quarters[4 * kMaxCopies];  // A symbol to each lane.
      for (int i = 0; i < 4 * copies; ++i) quarters[i] = U32{};
      for (int lane = 0; lane < count; ++lane) {
        for (int i = 0; i < 4 * copies; ++i) {
          quarters[i][lane] = load<uint32_t>(words + 4 * (4 * copies * lane + i));
        }
      }
      const auto max_with = [](I32 best, I32 t, int rank) {
        const I32 not_positive = (t - 1) >> 31;
        const I32 lead = best - ((t ^ not_positive) - 2 * not_positive + rank);
        return best - (lead & lead >> 31);
      };
      const I32 bytes = rm_decode<I32, U32>(*this, [&](int i) { return quarters[i]; }, max_with);
      for (int lane = 0; lane < count; ++lane) out[row][first + lane] = bytes[lane];
    }
  }
}

}  // namespace torchpqc

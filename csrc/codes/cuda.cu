// HQC's two codes on a GPU. For Reed-Solomon (reed_solomon.h), one thread encodes or decodes a
// whole row. For Reed-Muller (reed_muller.h), a row has 16 neighbouring threads, which take its
// steps in turn. A step of decoding gives one byte of the message.
#include "codes/reed_muller.h"
#include "codes/reed_solomon.h"
#include "common/launch.cuh"

namespace torchpqc {
namespace {

template <int Words, bool Decode>
__global__ void __launch_bounds__(kBlock) reed_solomon(const __grid_constant__ ReedSolomon k) {
  Decode ? rs_decode<Words>(k, row_of_thread(k)) : rs_encode<Words>(k, row_of_thread(k));
}

constexpr int kLaneShift = 4;  // Sixteen threads to a row leave few idle at HQC's lengths.

template <bool Decode>
__global__ void __launch_bounds__(kBlock) reed_muller(const __grid_constant__ ReedMuller k) {
  const uint32_t row = row_of_thread(k, kLaneShift);
#pragma unroll 1
  for (int i = threadIdx.x % (1 << kLaneShift); i < k.steps(); i += 1 << kLaneShift) {
    if constexpr (Decode) {
      const auto* words = reinterpret_cast<const uint64_t*>(k.in[row]) + 2 * k.copies * i;
      const auto quarter = [&](int j) { return uint32_t(words[j >> 1] >> 32 * (j & 1)); };
      const auto max_with = [](int best, int t, int rank) {
        return __viaddmax_s32(-t, rank + 1, __viaddmax_s32(t, rank, best));
      };
      k.out[row][i] = rm_decode<int32_t, uint32_t>(k, quarter, max_with);
    } else {
      rm_encode(k, row, i);
    }
  }
}

}  // namespace

void ReedSolomon::cuda(Stream stream) const {
  with_words([&](auto words) {
    launch(decode ? reed_solomon<words.value, true> : reed_solomon<words.value, false>, *this,
           stream, {});
  });
}

void ReedMuller::cuda(Stream stream) const {
  launch(decode ? reed_muller<true> : reed_muller<false>, *this, stream,
         {.threads = 1 << kLaneShift});
}

}  // namespace torchpqc

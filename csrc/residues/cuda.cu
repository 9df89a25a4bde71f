#include <algorithm>

#include "common/launch.cuh"
#include "residues/kernels.h"

namespace torchpqc {
namespace {

// A long row is spread over many blocks.
template <class Kernel>
__global__ void __launch_bounds__(kBlock) by_item(const __grid_constant__ Kernel k) {
#pragma unroll 1
  for (int i = blockIdx.y * kBlock + threadIdx.x; i < k.items; i += gridDim.y * kBlock) {
    k.item(blockIdx.x, i);
  }
}

template <class Kernel>
void launch_items(const Kernel& k, Stream stream) {
  constexpr int kBlocksToFill = 8192;
  const int pieces = std::min<int>(k.items / kBlock, kBlocksToFill / k.rows) + 1;
  launch(by_item<Kernel>, k, stream, {.y = pieces, .rows_in_block = 1});
}

struct Presume : Items {
  Rows<bool> out;
  TORCHPQC_DEVICE void item(uint32_t row, int) const { *out[row] = true; }
};

// A block has eight entries, and a warp those of one row of u.
template <int Shift>
__global__ void __launch_bounds__(8 * kWarp) lwe_decrypt(const __grid_constant__ LweDecrypt k) {
  __shared__ uint32_t parts[8];
  const uint32_t row = blockIdx.x;
  const int lane = threadIdx.x % kWarp, warp = threadIdx.x / kWarp;
  const int line = (8 * blockIdx.y >> Shift) + warp;
  const uint8_t *const u = k.u[row], *const s = k.s[row];
  int64_t sums[1 << Shift] = {};
  for (int j = lane; j < k.n; j += kWarp) {
    const int32_t field = packed_field(u, k.u.size, k.modulus.bits, line * k.n + j);
    unrolled<1 << Shift>([&](int i) {
      const uint8_t* const factor = s + 2 * (k.n * i + j);
      sums[i] += int64_t(int16_t(factor[0] | factor[1] << 8)) * field;
    });
  }
  int32_t product = 0;  // Lane i keeps that of the ith row of s.
  unrolled<1 << Shift>([&](int i) {
    const int32_t total = __reduce_add_sync(kWholeWarp, k.modulus.reduce_wide(sums[i]));
    product = lane == i ? total : product;
  });
  if (lane < 1 << Shift) {
    const int place = (warp << Shift) + lane;
    parts[place] = k.round(row, 8 * blockIdx.y + place, product) << place * k.message_bits;
  }
  __syncthreads();
  const uint32_t all = __reduce_xor_sync(kWholeWarp, lane < 8 ? parts[lane] : 0);
  if (threadIdx.x == 0) k.write(row, blockIdx.y, all);
}

}  // namespace

void SampleTable::cuda(Stream stream) const { launch_items(*this, stream); }
void PackNoisy::cuda(Stream stream) const { launch_items(*this, stream); }
void UnpackResidues::cuda(Stream stream) const { launch_items(*this, stream); }

void ResiduesInRange::cuda(Stream stream) const {
  launch_items(Presume{{Batch(*this), 1}, out}, stream);
  launch_items(*this, stream);
}

void LweDecrypt::cuda(Stream stream) const {
  if (entries == 0) return;
  with_constant<0, 3>(secret_shift, [&](auto shift) {
    launch(lwe_decrypt<shift.value>, *this, stream,
           {.y = entries / 8, .block = 8 * kWarp >> shift.value, .rows_in_block = 1});
  });
}

}  // namespace torchpqc

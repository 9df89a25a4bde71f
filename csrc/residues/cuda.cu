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

// A warp for each of eight entries.
__global__ void __launch_bounds__(8 * kWarp) lwe_decrypt(const __grid_constant__ LweDecrypt k) {
  __shared__ uint32_t parts[8];
  const int lane = threadIdx.x % kWarp, warp = threadIdx.x / kWarp, entry = 8 * blockIdx.y + warp;
  const int32_t product = __reduce_add_sync(kWholeWarp, k.terms(blockIdx.x, entry, lane, kWarp));
  if (lane == 0) parts[warp] = k.round(blockIdx.x, entry, product) << warp * k.message_bits;
  __syncthreads();
  const uint32_t all = __reduce_xor_sync(kWholeWarp, lane < 8 ? parts[lane] : 0);
  if (threadIdx.x == 0) k.write(blockIdx.x, blockIdx.y, all);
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
  launch(lwe_decrypt, *this, stream, {.y = entries / 8, .block = 8 * kWarp, .rows_in_block = 1});
}

}  // namespace torchpqc

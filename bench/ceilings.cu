// The peak rates of the units that bound the kernels, each from a loop that does nothing else.
// ceilings.py keeps those of an H200. From the root of a checkout:
//
//   nvcc -std=c++20 -O3 -arch=native -Icsrc bench/ceilings.cu -o build/ceilings && build/ceilings
//
// The row for clmad needs nvcc 13.3 or newer.
#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>

#include "keccak/keccak.cuh"

namespace torchpqc {
namespace {

constexpr int kThreads = 128, kBlocksPerMultiprocessor = 32;
constexpr int kChains = 8;  // Independent sums in a thread, which hide an instruction's latency.
constexpr uint64_t kZeroStatePermuted = 0xf1258f7940e1dde7;  // Its first lane.

__device__ uint32_t thread_number() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void permutations(uint64_t* out, int steps) {
  keccak::ThreadState state{{thread_number()}};
  for (int i = 0; i < steps; ++i) state.permute();
  out[thread_number()] = state.word[0];
}

template <bool kBits>
__global__ void matrix_products(uint64_t* out, int steps) {
  const uint32_t x = thread_number() * 0x9e3779b9, y = ~x * 0x85ebca6b, a[4] = {x, y, x, y};
  uint32_t sums[kChains][4] = {};
  unrolled<kChains>([&](int chain) { sums[chain][0] = chain; });
  for (int i = 0; i < steps; ++i) {
    for (auto& sum : sums) kBits ? ptx::mma_bits(sum, a, y, x) : ptx::mma_u8_s8(sum, a, y, x);
  }
  for (const auto& sum : sums) out[thread_number()] += sum[0] + sum[1] + sum[2] + sum[3];
}

__global__ void carryless_products(uint64_t* out, int steps) {
  const uint64_t factor = ~uint64_t{thread_number()} * 0x9e3779b97f4a7c15;
  uint64_t sums[kChains][2];
  unrolled<kChains>([&](int chain) { sums[chain][0] = sums[chain][1] = factor * (chain + 3); });
  for (int i = 0; i < steps; ++i) {
    for (auto& sum : sums) {
      if constexpr (ptx::kHasClmad) ptx::clmad(sum[0], sum[1], sum[1], factor);
    }
  }
  for (const auto& sum : sums) out[thread_number()] ^= sum[0] ^ sum[1];
}

void require(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
  std::exit(1);
}

// Steps a second, over all threads, from the median of nine runs.
double rate(void (*kernel)(uint64_t*, int), uint64_t* out, int blocks, int steps) {
  cudaEvent_t start, stop;
  require(cudaEventCreate(&start));
  require(cudaEventCreate(&stop));
  std::array<float, 9> milliseconds;
  for (float& time : milliseconds) {
    require(cudaEventRecord(start));
    kernel<<<blocks, kThreads>>>(out, steps);
    require(cudaGetLastError());
    require(cudaEventRecord(stop));
    require(cudaEventSynchronize(stop));
    require(cudaEventElapsedTime(&time, start, stop));
  }
  std::ranges::sort(milliseconds);
  return 1e3 * blocks * kThreads * steps / milliseconds[milliseconds.size() / 2];
}

int measure() {
  cudaDeviceProp card;
  require(cudaGetDeviceProperties(&card, 0));
  const int blocks = card.multiProcessorCount * kBlocksPerMultiprocessor;
  uint64_t *out, first;
  require(cudaMalloc(&out, sizeof *out * blocks * kThreads));
  permutations<<<1, 1>>>(out, 1);
  require(cudaMemcpy(&first, out, sizeof first, cudaMemcpyDeviceToHost));
  if (first != kZeroStatePermuted) return std::fputs("Keccak-f is wrong\n", stderr), 1;

  // A warp's mma has 16 by 8 sums, of 32 bytes or 256 bits. A clmad gives half of a product.
  constexpr double kSums = kChains * 16 * 8 / kWarp;
  std::printf("%s, %d multiprocessors\n", card.name, card.multiProcessorCount);
  std::printf("Keccak     %.3g/s\n", rate(permutations, out, blocks, 200));
  std::printf("int8 mma   %.3g/s\n", kSums * 32 * rate(matrix_products<false>, out, blocks, 4000));
  std::printf("1-bit mma  %.3g/s\n", kSums * 256 * rate(matrix_products<true>, out, blocks, 4000));
  if (ptx::kHasClmad) {
    std::printf("clmad      %.3g/s\n", 2 * kChains * rate(carryless_products, out, blocks, 500));
  }
  return 0;
}

}  // namespace
}  // namespace torchpqc

int main() { return torchpqc::measure(); }

// Stands in for CUDA, so that the project's .cu files compile unchanged as host C++. The threads of
// a block are fibers (fibers.cpp), and blocks run one after another.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>  // This and <string> use the word __noinline__ themselves, so they come first.
#include <source_location>
#include <span>
#include <string>
#include <utility>
#include <vector>

#define __global__
#define __device__
#define __constant__
#define __grid_constant__
#define __shared__ static
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
#define __launch_bounds__(...)
#define __builtin_assume(condition) ((condition) ? void() : __builtin_trap())

// With the alignment that a GPU demands, so that UBSan sees a misaligned access.
struct alignas(8) uint2 {
  uint32_t x, y;
};
struct alignas(16) uint4 {
  uint32_t x, y, z, w;
};
struct alignas(16) int4 {
  int32_t x, y, z, w;
};
struct alignas(16) ulonglong2 {
  uint64_t x, y;
};

struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};
inline dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {

using Site = std::source_location;
using Words = std::array<uint64_t, 6>;

inline bool reversed;  // Whether blocks, warps and lanes take their turns from last to first.
inline std::vector<uintptr_t> launched;  // The addresses of __global__ functions, in this call.

inline int multiprocessors, compute_capability;

inline uint64_t* dynamic_shared;
inline size_t shared_limit = 48 << 10;  // For the next launch.

// For races.cpp. The clock advances at each barrier, and at the start of each block.
inline bool in_kernel;
inline uint32_t now, block_ordered_at, warp_ordered_at[32];
inline std::span<const char> dynamic_bytes;
inline std::vector<std::span<const char>> outputs;

void run_grid(dim3 grid, dim3 block, size_t shared_bytes, const std::function<void()>& kernel);
bool meet_block(Site site, bool vote = false);  // Returns whether any thread voted true.

void order_warp(uint32_t mask, Site site);

// Waits for the whole warp, and returns what each of its lanes brought. It orders no memory.
const Words* meet_warp(uint32_t mask, const Words& words, Site site);

}  // namespace emulator

inline void __syncthreads(emulator::Site site = emulator::Site::current()) {
  emulator::meet_block(site);
}

inline int __syncthreads_or(int vote, emulator::Site site = emulator::Site::current()) {
  return emulator::meet_block(site, vote);
}

inline void __syncwarp(uint32_t mask = ~0u, emulator::Site site = emulator::Site::current()) {
  emulator::order_warp(mask, site);
}

template <class T>
T __shfl_sync(uint32_t mask, T value, int lane, emulator::Site site = emulator::Site::current()) {
  return T(emulator::meet_warp(mask, {uint64_t(value)}, site)[lane & 31][0]);
}

template <class T>
T __shfl_xor_sync(uint32_t mask, T value, int flip,
                  emulator::Site site = emulator::Site::current()) {
  return __shfl_sync(mask, value, threadIdx.x ^ flip, site);
}

inline uint32_t __ballot_sync(uint32_t mask, bool vote,
                              emulator::Site site = emulator::Site::current()) {
  const auto* votes = emulator::meet_warp(mask, {vote}, site);
  uint32_t ballot = 0;
  for (int lane = 0; lane < 32; ++lane) ballot |= votes[lane][0] << lane;
  return ballot;
}

// One instruction each on a GPU, so they must not branch here.
inline uint32_t umin(uint32_t a, uint32_t b) { return b ^ ((a ^ b) & (uint64_t(a) - b) >> 32); }
inline uint32_t umax(uint32_t a, uint32_t b) { return a ^ b ^ umin(a, b); }

inline uint32_t __reduce_min_sync(uint32_t mask, uint32_t x,
                                  emulator::Site site = emulator::Site::current()) {
  const auto* lanes = emulator::meet_warp(mask, {x}, site);
  for (int lane = 0; lane < 32; ++lane) x = umin(x, lanes[lane][0]);
  return x;
}

inline uint32_t __reduce_xor_sync(uint32_t mask, uint32_t x,
                                  emulator::Site site = emulator::Site::current()) {
  const auto* lanes = emulator::meet_warp(mask, {x}, site);
  uint32_t sum = 0;
  for (int lane = 0; lane < 32; ++lane) sum ^= lanes[lane][0];
  return sum;
}

inline uint32_t __reduce_add_sync(uint32_t mask, uint32_t x,
                                  emulator::Site site = emulator::Site::current()) {
  const auto* lanes = emulator::meet_warp(mask, {x}, site);
  uint32_t sum = 0;
  for (int lane = 0; lane < 32; ++lane) sum += lanes[lane][0];
  return sum;
}

__attribute__((no_sanitize("thread"))) inline int atomicAdd(int* to, int x) {
  return (*to += x) - x;
}
inline int __popc(uint32_t x) { return __builtin_popcount(x); }
inline int __ffs(uint32_t x) { return __builtin_ffs(x); }
inline uint32_t __umulhi(uint32_t a, uint32_t b) { return uint64_t(a) * b >> 32; }
inline int32_t __mulhi(int32_t a, int32_t b) { return int64_t(a) * b >> 32; }
inline uint32_t __byte_perm(uint32_t low, uint32_t high, uint32_t selector) {
  uint32_t result = 0;
  for (int i = 0; i < 4; ++i) {
    result |= uint32_t(uint8_t((uint64_t(high) << 32 | low) >> 8 * (selector >> 4 * i & 7)))
              << 8 * i;
  }
  return result;
}
inline uint32_t __brev(uint32_t x) {
  x = (x & 0x55555555) << 1 | (x >> 1 & 0x55555555);
  x = (x & 0x33333333) << 2 | (x >> 2 & 0x33333333);
  return __builtin_bswap32((x & 0x0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f));
}
inline uint32_t __vcmpeq4(uint32_t a, uint32_t b) {
  uint32_t result = 0;
  for (int bit = 0; bit < 32; bit += 8) result |= (((a ^ b) >> bit & 0xff) - 1) >> 24 << bit;
  return result;
}
inline int32_t __viaddmax_s32(int32_t a, int32_t b, int32_t c) {
  return umax((uint32_t(a) + b) ^ 1u << 31, c ^ 1u << 31) ^ 1u << 31;
}
inline uint32_t __viaddmin_u16x2(uint32_t a, uint32_t b, uint32_t c) {
  const auto half = [&](int bit) {
    return umin(uint16_t((a >> bit) + (b >> bit)), uint16_t(c >> bit));
  };
  return half(0) | half(16) << 16;
}
inline int32_t __dp4a(int32_t a, int32_t b, int32_t sum) {
  for (int bit = 0; bit < 32; bit += 8) sum = uint32_t(sum) + int8_t(a >> bit) * int8_t(b >> bit);
  return sum;
}
inline int32_t __dp2a_lo(int32_t halves, int32_t bytes, int32_t sum) {
  return uint32_t(sum) + int16_t(halves) * int8_t(bytes) + (halves >> 16) * int8_t(bytes >> 8);
}
inline uint32_t __funnelshift_l(uint32_t low, uint32_t high, uint32_t shift) {
  return (uint64_t(high) << 32 | low) << (shift & 31) >> 32;
}
inline uint32_t __funnelshift_r(uint32_t low, uint32_t high, uint32_t shift) {
  return (uint64_t(high) << 32 | low) >> (shift & 31);
}

enum cudaError_t {
  cudaSuccess,
  cudaErrorInvalidConfiguration,
  cudaErrorNoKernelImageForDevice,
  cudaErrorInsufficientDriver,
  cudaErrorUnsupportedPtxVersion,
};
using cudaStream_t = void*;

inline const char* cudaGetErrorString(cudaError_t) { return "invalid launch configuration"; }

enum cudaDeviceAttr {
  cudaDevAttrMultiProcessorCount,
  cudaDevAttrComputeCapabilityMajor,
  cudaDevAttrComputeCapabilityMinor,
};

inline cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  const int capability = emulator::compute_capability;
  *value = std::array{emulator::multiprocessors, capability / 10, capability % 10}[attribute];
  return cudaSuccess;
}

enum cudaFuncAttribute { cudaFuncAttributeMaxDynamicSharedMemorySize };

inline cudaError_t cudaFuncSetAttribute(auto, cudaFuncAttribute, int bytes) {
  emulator::shared_limit = bytes;
  return cudaSuccess;
}

template <class Argument>
void call_kernel(void (*kernel)(Argument), void* argument) {
  kernel(*static_cast<Argument*>(argument));
}

template <class Function>
cudaError_t cudaLaunchKernel(Function* kernel, dim3 grid, dim3 block, void** arguments,
                             size_t dynamic_shared_bytes, cudaStream_t) {
  const bool grid_fits = grid.x - 1 < INT32_MAX && grid.y - 1 < 65535 && grid.z - 1 < 65535;
  const bool block_fits = block.x - 1 < 1024 && block.x % 32 == 0 && block.y * block.z == 1;
  const bool shared_fits = dynamic_shared_bytes <= std::exchange(emulator::shared_limit, 48 << 10);
  if (!grid_fits || !block_fits || !shared_fits) return cudaErrorInvalidConfiguration;
  emulator::launched.push_back(uintptr_t(kernel));
  emulator::run_grid(grid, block, dynamic_shared_bytes, [&] { call_kernel(kernel, arguments[0]); });
  return cudaSuccess;
}

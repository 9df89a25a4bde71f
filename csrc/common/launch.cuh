// The one way to start a CUDA kernel, and the pieces that tell a thread which row it has.
#pragma once

#include <cuda_runtime.h>

#include <stdexcept>
#include <string>

#include "common/grid.h"
#include "common/kernel.h"

#define TORCHPQC_DEVICE __device__ __forceinline__

namespace torchpqc {

constexpr int kWarp = 32;
constexpr uint32_t kWholeWarp = 0xffffffff;
constexpr int kBlock = 128;
constexpr int kMaxSharedBytes = 99 << 10;  // What every supported GPU allows a block.

inline void check_cuda(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::string message = std::string("CUDA: ") + cudaGetErrorString(status);
  if (status == cudaErrorNoKernelImageForDevice) {
    message +=
        ". torchpqc needs compute capability 8.0 or more, and a build for this GPU: reinstall it"
        " on this machine, or with this GPU in TORCH_CUDA_ARCH_LIST";
  } else if (status == cudaErrorInsufficientDriver || status == cudaErrorUnsupportedPtxVersion) {
    message +=
        ". The NVIDIA driver is too old for this build of torchpqc: update the driver, or reinstall"
        " torchpqc on this machine with TORCHPQC_NVCC naming an nvcc that the driver supports";
  }
  throw std::runtime_error(message);
}

inline int attribute_of(Stream stream, cudaDeviceAttr attribute) {
  int value;
  check_cuda(cudaDeviceGetAttribute(&value, attribute, stream.device));
  return value;
}

inline int multiprocessors(Stream stream) {
  return attribute_of(stream, cudaDevAttrMultiProcessorCount);
}

// As in 86 for 8.6.
inline int compute_capability(Stream stream) {
  return 10 * attribute_of(stream, cudaDevAttrComputeCapabilityMajor) +
         attribute_of(stream, cudaDevAttrComputeCapabilityMinor);
}

// Enough blocks to give each row `threads` threads, for each of y * z variants of the work.
struct Grid {
  int threads = 1;
  int y = 1, z = 1;
  int block = kBlock;
  int rows_in_block = 0;  // In place of `threads`, where that does not divide a block.
  int shared_bytes = 0;   // For ptx::dynamic_shared().
};

constexpr Grid kWarpPerRow{.threads = kWarp};

// The stream's device must be the current one.
template <class Kernel>
void launch(void (*function)(Kernel), const Kernel& kernel, Stream stream, Grid grid) {
  const int64_t units = int64_t(kernel.rows) * grid.threads;
  const int in_block = grid.rows_in_block ? grid.rows_in_block : grid.block;
  const int64_t blocks = (units + in_block - 1) / in_block;
  void* arguments[] = {const_cast<Kernel*>(&kernel)};
  if (grid.shared_bytes > 48 << 10) {  // Always the same limit, so that threads cannot disagree.
    check_cuda(cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                    kMaxSharedBytes));
  }
  const dim3 size(blocks, grid.y, grid.z);
  if (stream.recorder) {
    return stream.recorder->add({reinterpret_cast<const void*>(function), size.x, size.y, size.z,
                                 unsigned(grid.block), unsigned(grid.shared_bytes)},
                                &kernel, sizeof kernel);
  }
  // nvcc 12.4 cannot deduce the type of the function.
  check_cuda(cudaLaunchKernel<void(Kernel)>(function, size, dim3(grid.block), arguments,
                                            grid.shared_bytes,
                                            static_cast<cudaStream_t>(stream.handle)));
}

// For a kernel whose arguments hold a secret, which a graph would keep after the call.
inline Stream unrecorded(Stream stream) {
  if (stream.recorder && !stream.recorder->is_empty()) {
    throw std::logic_error("a launch that holds a secret must be the first of its plan");
  }
  return {stream.device, stream.handle};
}

// The row of a thread, when each row has 2^shift neighbouring threads. Threads past the end of the
// batch repeat the last row, so that every warp stays whole for its shuffles and barriers.
TORCHPQC_DEVICE uint32_t row_of_thread(const Batch& batch, int shift = 0) {
  const uint32_t row = blockIdx.x * (blockDim.x >> shift) + (threadIdx.x >> shift);
  return row < batch.rows ? row : batch.rows - 1;
}

// The shuffle shows the compiler that all lanes agree, so that they share the work on addresses.
TORCHPQC_DEVICE uint32_t warp_in_block() { return __shfl_sync(kWholeWarp, threadIdx.x / kWarp, 0); }

// The row of a warp in a block of kBlock threads, which may be past the end of the batch.
TORCHPQC_DEVICE uint32_t row_of_warp() { return blockIdx.x * (kBlock / kWarp) + warp_in_block(); }

// The OR of x over each group of 2^shift neighbouring lanes.
TORCHPQC_DEVICE uint32_t or_lanes(uint32_t x, int shift) {
  for (int bit = 0; bit < shift; ++bit) x |= __shfl_xor_sync(kWholeWarp, x, 1 << bit);
  return x;
}

// Byte 0 or 1 of each of four words, as one word.
TORCHPQC_DEVICE uint32_t gather_bytes(const auto* x, int byte) {
  return __byte_perm(__byte_perm(x[0], x[1], 0x5140), __byte_perm(x[2], x[3], 0x5140),
                     byte ? 0x7632 : 0x5410);
}

template <class... Addresses>
TORCHPQC_DEVICE bool all_aligned(uintptr_t alignment, Addresses... addresses) {
  return ((uintptr_t(addresses) | ...) & (alignment - 1)) == 0;
}

}  // namespace torchpqc

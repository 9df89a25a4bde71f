// Launches the GPU kernels for matrices over GF(2): the products of syndrome.cuh, the inversion of
// invert.cuh and the transpose of kernels.h. By default, a product uses the tensor cores if at
// least 16 vectors share one matrix, and otherwise streams the matrix through a warp for every 32
// rows.
#include "common/thread_group.cuh"
#include "matrix/invert.cuh"
#include "matrix/syndrome.cuh"

namespace torchpqc {

void Syndrome::cuda(Stream stream) const {
  constexpr uint32_t kWorthStaging = 16;
  const bool shared = matrix.stride == 0 && group >= kWorthStaging;
  if (method == Method::kBest ? shared : method == Method::kTensor)
    return launch_slabs(*this, stream);
  launch(syndrome_streaming, *this, stream, {.threads = kWarp, .y = (height + 31) / 32});
}

void Transpose::cuda(Stream stream) const { launch_group<1, 256>(*this, stream); }

void Invert::cuda(Stream stream) const {
  launch(invert, *this, stream, {.block = Elimination::kThreads, .rows_in_block = 1});
}

}  // namespace torchpqc

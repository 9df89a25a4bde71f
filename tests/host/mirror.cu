// Reverses rows of 128 bytes through shared memory: a kernel to try the block-wide barrier on.
#include "common/launch.cuh"
#include "runtime/call.h"

namespace torchpqc {
namespace {

struct Mirror : Batch {
  Rows<uint8_t> out;
  Rows<const uint8_t> in;
  int waiting;  // How many threads go to the barrier.
  template <Isa>
  void cpu(Range) const {}
  void cuda(Stream stream) const;
};

__global__ void mirror(const Mirror k) {
  __shared__ uint8_t row[kBlock];
  row[threadIdx.x] = k.in[blockIdx.x][threadIdx.x];
  if (int(threadIdx.x) < k.waiting) __syncthreads();
  k.out[blockIdx.x][threadIdx.x] = row[kBlock - 1 - threadIdx.x];
}

void Mirror::cuda(Stream stream) const { launch(mirror, *this, stream, {.threads = kBlock}); }

const Binding<Mirror> binding("mirror", [](Call& call, Mirror& k) {
  call.output(k.out, {kBlock});
  call.input(k.in, {kBlock});
  k.waiting = call.param("waiting", 0, kBlock);
});

}  // namespace
}  // namespace torchpqc

// Launches the kernels of network.h and sort.h on a GPU. They are written once for both devices, on
// the thread group of common/thread_group.h. This file picks the rows and threads of a block.
#include "common/thread_group.cuh"
#include "permutations/network.h"
#include "permutations/sort.h"

namespace torchpqc {

void Benes::cuda(Stream stream) const { launch_group<4, kWarp>(benes::Network{*this}, stream); }

void Argsort::cuda(Stream stream) const { launch_group<1, 256>(benes::SortKeys{*this}, stream); }

void ControlBits::cuda(Stream stream) const {
  launch_group<1, 256>(benes::Settings{*this}, stream);
}

void SwapPivots::cuda(Stream stream) const { launch_group<4, kWarp>(benes::Swaps{*this}, stream); }

}  // namespace torchpqc

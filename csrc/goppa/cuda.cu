// Launches the kernels of fft.h, decode.h and generate.h on a GPU. They are written once for both
// devices, on the thread group of common/thread_group.h, and each describes its own algorithm. This
// file picks the field, and the rows and threads of a block.
#include "common/thread_group.cuh"
#include "goppa/decode.h"
#include "goppa/fft.h"
#include "goppa/generate.h"

namespace torchpqc {
namespace {

template <template <int> class In, int RowsInBlock, int Threads, class Kernel>
void launch_in_field(const Kernel& k, Stream stream) {
  with_constant<12, 13>(
      k.m, [&](auto m) { launch_group<RowsInBlock, Threads>(In<m.value>{k}, stream); });
}

}  // namespace

void Evaluate::cuda(Stream stream) const {
  launch_in_field<goppa::EvaluateIn, 4, 128>(*this, stream);
}

void PowerSums::cuda(Stream stream) const {
  launch_in_field<goppa::PowerSumsIn, 4, 128>(*this, stream);
}

void Recurrence::cuda(Stream stream) const {
  goppa::with_width(*this, [&](const auto& k) { launch_group<kWarp, kWarp>(k, stream); });
}

void PowerTerms::cuda(Stream stream) const {
  launch_in_field<goppa::PowerTermsIn, 2, 128>(*this, stream);
}

void ParityChecks::cuda(Stream stream) const {
  launch_in_field<goppa::ParityChecksIn, 1, 96>(*this, stream);
}

void SelectIfDecoded::cuda(Stream stream) const {
  launch_group<16, 16 * goppa::Select::kParts>(goppa::Select{*this}, stream);
}

}  // namespace torchpqc

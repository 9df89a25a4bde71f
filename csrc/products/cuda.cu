// Chooses among the GPU kernels for a matrix product, which kernels.h lists.
#include "products/narrow.cuh"
#include "products/resident.cuh"
#include "products/rows.cuh"
#include "products/tiles.cuh"

namespace torchpqc {

void Product::cuda(Stream stream) const {
  switch (source) {
    case Source::kStored:
      if (can_reside(Listed(*this))) return launch_resident(*this, stream);
      if (width <= kNarrow) return launch_narrow(*this, stream);
      return launch_tiles<Source::kStored>(*this, stream);
    case Source::kUniform:
      return launch_tiles<Source::kUniform>(*this, stream);
    case Source::kShake:
      return launch_rows<ShakeRows>(*this, stream);
    default:
      return launch_rows<AesRows>(*this, stream);
  }
}

}  // namespace torchpqc

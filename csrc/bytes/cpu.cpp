#include "bytes/kernels.h"
#include "bytes/simd.h"

namespace torchpqc {

template <>
void Concat::cpu<kIsa>(Range range) const {
  for (uint32_t row = range.begin; row < range.end; ++row) {
    for (int p = 0, at = 0; p < parts; at += part_bytes[p++]) {
      if (part_bytes[p] > 0) std::memcpy(out[row] + at, part[p][row], part_bytes[p]);
    }
  }
}

template <>
void Equal::cpu<kIsa>(Range range) const {
  for (uint32_t row = range.begin; row < range.end; ++row) {
    *out[row] = mask_if_equal(a[row], b[row], bytes) & 1;
  }
}

template <>
void SelectIfEqual::cpu<kIsa>(Range range) const {
  for (uint32_t row = range.begin; row < range.end; ++row) {
    const uint8_t mask = mask_if_equal(a[row], b[row], compared_bytes);
    select(mask, out[row], value[row], otherwise[row], selected_bytes);
  }
}

template <>
void Constant::cpu<kIsa>(Range range) const {
  for (uint32_t row = range.begin; row < range.end && bytes > 0; ++row)
    std::memcpy(out[row], value, bytes);
}

template <>
void Wipe::cpu<kIsa>(Range range) const {
  explicit_bzero(buffer + start_of(range.begin), start_of(range.end) - start_of(range.begin));
}

}  // namespace torchpqc

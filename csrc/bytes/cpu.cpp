#include "bytes/kernels.h"
#include "common/secret.h"
#include "common/simd.h"

namespace torchpqc {
namespace {

// All ones if the strings are equal, else zero.
uint32_t mask_if_equal(const uint8_t* a, const uint8_t* b, int bytes) {
  U32 lanes{};
  uint32_t difference = 0;
  int at = 0;
  for (; at + kVectorBytes <= bytes; at += kVectorBytes)
    lanes |= load<U32>(a + at) ^ load<U32>(b + at);
  for (; at < bytes; ++at) difference |= a[at] ^ b[at];
  for (int i = 0; i < kLanes<U32>; ++i) difference |= lanes[i];
  return mask_if_zero(difference);
}

}  // namespace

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
    const uint8_t *yes = value[row], *no = otherwise[row];
    uint8_t* to = out[row];
    for (int i = 0, n = selected_bytes; i < n; ++i) to[i] = (yes[i] & mask) | (no[i] & ~mask);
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

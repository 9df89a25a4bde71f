// Words of a string of bytes that lies at any address. No access leaves the string.
#pragma once

#include "common/launch.cuh"

namespace torchpqc {
namespace {

// The eight bytes from bit `shift` on, of two words. In: 0 <= shift < 64.
TORCHPQC_DEVICE uint64_t funnel(uint64_t low, uint64_t high, int shift) {
  const uint32_t a = shift < 32 ? low : low >> 32, b = shift < 32 ? low >> 32 : high;
  const uint32_t c = shift < 32 ? high : high >> 32;
  return __funnelshift_r(a, b, shift) | uint64_t(__funnelshift_r(b, c, shift)) << 32;
}

// Eight bytes that have eight more of their string on either side.
TORCHPQC_DEVICE uint64_t read_inside(const uint8_t* bytes) {
  const int skew = uintptr_t(bytes) % 8;
  const auto* words = reinterpret_cast<const uint64_t*>(bytes - skew);
  return funnel(words[0], words[1], 8 * skew);
}

// Bytes [at, at + 8) of a string of `size` bytes, with zeros where they fall outside it.
TORCHPQC_DEVICE uint64_t read_edge(const uint8_t* string, int size, int at) {
  uint64_t word = 0;
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    if (unsigned(at + i) < unsigned(size)) word |= uint64_t(string[at + i]) << 8 * i;
  }
  return word;
}

// The same by the quickest way.
[[maybe_unused]] __device__ __noinline__ uint64_t read_unaligned(const uint8_t* string, int size,
                                                                 int at) {
  if (at <= -8 || at >= size) return 0;
  return at >= 8 && at + 16 <= size ? read_inside(string + at) : read_edge(string, size, at);
}

// Writes those of bytes [at, at + 8) that fall inside the string.
[[maybe_unused]] __device__ __noinline__ void write_unaligned(uint8_t* string, int size, int at,
                                                              uint64_t word) {
  if (at >= 0 && at + 8 <= size && all_aligned(8, string + at)) {
    *reinterpret_cast<uint64_t*>(string + at) = word;
    return;
  }
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    if (unsigned(at + i) < unsigned(size)) string[at + i] = word >> 8 * i;
  }
}

}  // namespace
}  // namespace torchpqc

// How gf2_mul loads its operands. A group of threads works on each batch row, and copies its bit
// vectors from any byte address into shared memory. Aligned words go by asynchronous copies, and
// the ends byte by byte, so that no read leaves the row. Zeros surround each vector, so that it can
// be read at a bit offset with no bounds check.
#pragma once

#include "common/launch.cuh"
#include "common/ptx.cuh"
#include "gf2/kernels.h"

namespace torchpqc {
namespace {

// The threads of a block that work on one batch row. With Unrolled, their number and the counts of
// their loops must be known at compile time.
template <bool Unrolled>
struct RowThreads {
  uint32_t thread;
  int size;
  bool active;  // A block may have threads to spare, which only attend its barriers.

  template <class Body>
  TORCHPQC_DEVICE void for_each(int count, Body body) const {
    if (!active) return;
    __builtin_assume(thread < unsigned(size));
#pragma unroll(Unrolled ? 8 : 1)
    for (int first = 0; first < count; first += size) {
      if (first + size <= count || int(thread) < count - first) body(first + int(thread));
    }
  }
};

// A bit vector as 32-bit halves of words, starting at any bit.
struct Halves {
  const uint32_t* first;
  int shift;

  TORCHPQC_DEVICE uint32_t operator[](int i) const {
    return __funnelshift_r(first[i], first[i + 1], shift);
  }
};

// A vector in shared memory, with its spare bits cleared and at least `margin` words of zeros on
// either side. It keeps its global address modulo 8, so that aligned words stay aligned. It needs
// 2 margin + 1 words more than its n bits.
struct Staged {
  uint64_t* words;
  int margin;
  const uint8_t* source;
  int bytes;

  TORCHPQC_DEVICE Staged(uint64_t* room, int margin, const uint8_t* source, int bytes)
      : words(room + margin), margin(margin), source(source), bytes(bytes) {}

  TORCHPQC_DEVICE int skew() const { return uintptr_t(source) % 8; }
  // At any skew, the words from 1 to just before this one lie inside, and lack the last byte.
  TORCHPQC_DEVICE int last() const { return (bytes - 1) >> 3; }

  // The inner words are there after await_copies.
  TORCHPQC_DEVICE void start_inner_words(const auto& threads, int n) const {
    const auto* aligned = reinterpret_cast<const uint64_t*>(source + 8 - skew());
    threads.for_each(words_for(n) - 2, [&](int i) {
      if (i + 1 < last()) ptx::copy_async(words + 1 + i, aligned + i);
    });
  }

  // The first word and the last two may be partly another row's.
  TORCHPQC_DEVICE void fill_ends(const auto& threads, int n) const {
    if (bytes == 0) return;
    threads.for_each(margin, [&](int i) { words[-1 - i] = words[last() + 2 + i] = 0; });
    threads.for_each(24, [&](int i) {
      if (i < 8 && last() == 0) return;
      const int position = i < 8 ? i : i + 8 * (last() - 1), at = position - skew();
      const uint8_t byte = unsigned(at) < unsigned(bytes) ? source[at] : 0;
      reinterpret_cast<uint8_t*>(words)[position] = at == n / 8 ? byte & ((1 << n % 8) - 1) : byte;
    });
  }

  TORCHPQC_DEVICE Halves from(int bit) const {
    return {reinterpret_cast<uint32_t*>(words) + ((bit + 8 * skew()) >> 5), bit + 8 * skew()};
  }
};

}  // namespace
}  // namespace torchpqc

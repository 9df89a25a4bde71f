#include "common/prefetch.h"
#include "common/thread_group_simd.h"
#include "matrix/kernels.h"

namespace torchpqc {
namespace {

constexpr int kStep = kLanes<U32>;

// Lane i is the sum of the lanes of vector i. Each round folds pairs of vectors into one.
template <int Count = kStep>
U32 fold(const U32* sums, int step = 1) {
  if constexpr (Count == 1) {
    return *sums;
  } else {
    U32 even = fold<Count / 2>(sums, 2 * step), odd = fold<Count / 2>(sums + step, 2 * step);
    exchange<kStep / Count>(even, odd);
    return even ^ odd;
  }
}

// Bit i is the product of row i and a vector. A load may run into the next row, where that is zero.
template <class Read>
__attribute__((flatten)) uint32_t products(const uint8_t* start, Read read, int from, int bytes,
                                           const uint32_t* vector) {
  U32 sums[kStep] = {};
  for (int at = 0; at < bytes; at += kVectorBytes) {
    const U32 x = load<U32>(vector + at / 4);
    // The loads below jump from row to row, which a CPU's own prefetcher follows badly.
    for (int i = 0; i < kStep * kVectorBytes; i += kCacheLineBytes) {
      prefetch_ahead(start + from + kStep * at + i);
    }
    unrolled<kStep>([&](int i) { sums[i] ^= read(from + i * bytes + at) & x; });
  }
  U32 positions{}, bits = -LaneGroup<kStep>::parity(fold(sums));
  for (int i = 0; i < kStep; ++i) positions[i] = 1 << i;
  bits &= positions;
  uint32_t word = 0;
  for (int i = 0; i < kStep; ++i) word |= bits[i];
  return word;
}

}  // namespace

template <>
void Syndrome::cpu<kIsa>(Range range) const {
  const int bytes = row_bytes(), padded = (bytes + kVectorBytes - 1) & -kVectorBytes;
  for (uint32_t row = range.begin; row < range.end; ++row) {
    uint32_t tail[kMaxSide / 32];
    const BitString bits{vector[row], first, width};
    for (int w = 0; w < padded / 4; ++w) tail[w] = bits(32 * w);
    const uint8_t* const start = matrix[row];
    const auto whole = [&](int at) { return load<U32>(start + at); };
    const auto clipped = [&](int at) {
      U32 x{};
      if (at < matrix.size)
        std::memcpy(&x, start + at,
                    at + kVectorBytes < matrix.size ? kVectorBytes : matrix.size - at);
      return x;
    };
    for (int w = 0; 32 * w < height; ++w) {
      uint32_t product = 0;
      for (int i = 0; i < 32; i += kStep) {
        const int from = (32 * w + i) * bytes;
        const bool inside = from + (kStep - 1) * bytes + padded <= matrix.size;
        product |= (inside ? products(start, whole, from, bytes, tail)
                           : products(start, clipped, from, bytes, tail))
                   << i;
      }
      write(row, w, product ^ head(vector[row], w));
    }
  }
}

template <>
void Transpose::cpu<kIsa>(Range range) const {
  run_group(*this, range);
}

template <>
void Invert::cpu<kIsa>(Range range) const {
  const int rows = 32 * panels(), end = (words() + kStep - 1) & -kStep, stride = pitch();
  for (uint32_t row = range.begin; row < range.end; ++row) {
    auto* const all = reinterpret_cast<uint32_t*>(work[row]);
    const auto at = [=](int i, int w) -> uint32_t& { return all[i * stride + w]; };
    for (int i = 0; i < rows; ++i) {
      for (int w = 0; w < stride; ++w) at(i, w) = initial(matrix[row], i, w);
    }
    uint64_t columns = UINT32_MAX;
    uint32_t ok = ~0u, masks[kMaxHeight];
    for (int c = 0; c < rows; ++c) {
      const int p = c / 32;
      if (has_spare() && c == rows - 32) {
        Window window;
        for (int i = 0; i < 32; ++i) window.row[i] = load<uint64_t>(&at(c + i, p));
        columns = window.find_pivots();
        for (int i = 0; i < rows; ++i) at(i, p) = window.gather(at(i, p), at(i, p + 1));
      }
      for (int i = 0; i < rows; ++i) masks[i] = value_barrier(mask_of_bit(at(i, p), c % 32));

      // The pivot's row takes in the first row from there on that has its bit.
      U32 pivot[(2 * kMaxHeight / 32 + 16) / kStep];
      const int begin = p & -kStep;
      for (int w = begin; w < end; w += kStep) pivot[w / kStep] = load<U32>(&at(c, w));
      uint32_t found = masks[c];
      for (int i = c + 1; i < rows; found |= masks[i++]) {
        const U32 mask = U32{} + (masks[i] & ~found);
        for (int w = begin; w < end; w += kStep) pivot[w / kStep] ^= load<U32>(&at(i, w)) & mask;
      }
      ok &= found;
      for (int i = 0; i < rows; ++i) {
        const U32 mask = U32{} + masks[i];
        for (int w = begin; w < end; w += kStep) {
          store(&at(i, w), load<U32>(&at(i, w)) ^ (pivot[w / kStep] & mask));
        }
      }
      for (int w = begin; w < end; w += kStep) store(&at(c, w), pivot[w / kStep]);
    }
    for (int i = 0; i < height; ++i) {
      for (int w = 0; w < panels(); ++w) write(row, i, w, value_barrier(ok), at);
    }
    write_pivots(row, columns, ok);
  }
}

}  // namespace torchpqc

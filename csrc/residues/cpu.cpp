#include "common/simd.h"
#include "residues/kernels.h"

namespace torchpqc {
namespace {

// The kernel is a copy, which no store can change.
template <class Kernel>
__attribute__((flatten)) void each_item(const Kernel k, uint32_t row, int first = 0) {
  for (int i = first; i < k.items; ++i) k.item(row, i);
}

}  // namespace

template <>
void SampleTable::cpu<kIsa>(Range range) const {
  constexpr int kStep = kLanes<U32>;
  typedef uint16_t Halves __attribute__((vector_size(2 * kStep)));
  for (uint32_t row = range.begin; row < range.end; ++row) {
    int at = 0;
    for (; !wide.size && at + 4 * kStep <= count; at += 4 * kStep) {
      const uint8_t* const from = in[row] + word_bytes * at;
      U32 x[4];
      for (int i = 0; i < 4; ++i) {
        x[i] = word_bytes == 4 ? load<U32>(from + 4 * kStep * i)
                               : __builtin_convertvector(load<Halves>(from + 2 * kStep * i), U32);
      }
      draw(x);
      int32_t samples[4 * kStep];
      store(samples, x);
      int8_t* const __restrict to = narrow[row] + at;
      for (int i = 0; i < 4 * kStep; ++i) to[i] = samples[i];
    }
    each_item(*this, row, at / 8);
  }
}

template <>
void PackNoisy::cpu<kIsa>(Range range) const {
  for (uint32_t row = range.begin; row < range.end; ++row) each_item(*this, row);
}

template <>
void UnpackResidues::cpu<kIsa>(Range range) const {
  for (uint32_t row = range.begin; row < range.end; ++row) each_item(*this, row);
}

template <>
void ResiduesInRange::cpu<kIsa>(Range range) const {
  for (uint32_t row = range.begin; row < range.end; ++row) *out[row] = true, each_item(*this, row);
}

template <>
void LweDecrypt::cpu<kIsa>(Range range) const {
  for (uint32_t row = range.begin; row < range.end; ++row) {
    for (int first = 0; first < entries; first += 8) {
      uint32_t parts = 0;
      for (int i = 0; i < 8; ++i) {
        parts |= round(row, first + i, terms(row, first + i, 0, 1)) << i * message_bits;
      }
      write(row, first / 8, parts);
    }
  }
}

}  // namespace torchpqc

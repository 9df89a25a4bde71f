#include "codes/reed_muller.h"
#include "codes/reed_solomon.h"
#include "common/simd.h"

namespace torchpqc {

template <>
__attribute__((flatten)) void ReedSolomon::cpu<kIsa>(Range range) const {
  with_words([&](auto words) {
    for (uint32_t row = range.begin; row < range.end; ++row) {
      decode ? rs_decode<words.value>(*this, row) : rs_encode<words.value>(*this, row);
    }
  });
}

template <>
__attribute__((flatten)) void ReedMuller::cpu<kIsa>(Range range) const {
  for (uint32_t row = range.begin; row < range.end; ++row) {
    for (int i = 0; i < steps(); ++i) decode ? rm_decode(*this, row, i) : rm_encode(*this, row, i);
  }
}

}  // namespace torchpqc

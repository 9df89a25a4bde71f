// Every line of PTX in the project.
#pragma once

#include <cstdint>

namespace torchpqc::ptx {

// Any function of three bits, given by its truth table on a = 0xf0, b = 0xcc, c = 0xaa.
template <int TruthTable>
__device__ __forceinline__ uint32_t lop3(uint32_t a, uint32_t b, uint32_t c) {
  uint32_t result;
  asm("lop3.b32 %0, %1, %2, %3, %4;" : "=r"(result) : "r"(a), "r"(b), "r"(c), "n"(TruthTable));
  return result;
}

}  // namespace torchpqc::ptx

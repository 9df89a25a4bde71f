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

// c += a b on tensor cores, for a 16 x 32 matrix of signed bytes and a 32 x 8 one of unsigned
// bytes. Lane 4g + q has the four bytes from 4q on, then from 16 + 4q on, of rows g and g + 8 of a
// and of column g of b. Of c it has columns 2q and 2q + 1 of those two rows.
__device__ __forceinline__ void mma_s8_u8(uint32_t (&c)[4], const uint32_t (&a)[4], uint32_t b0,
                                          uint32_t b1) {
  asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.u8.s32"
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+r"(c[0]), "+r"(c[1]), "+r"(c[2]), "+r"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

}  // namespace torchpqc::ptx

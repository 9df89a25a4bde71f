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

// Fills each byte of a word with its own top bit.
__device__ __forceinline__ uint32_t signs(uint32_t x) {
  asm("prmt.b32 %0, %0, 0, 0xba98;" : "+r"(x));
  return x;
}

// The same for the four halves of two words, which give a byte each.
__device__ __forceinline__ uint32_t signs_of_halves(uint32_t first, uint32_t second) {
  asm("prmt.b32 %0, %0, %1, 0xfdb9;" : "+r"(first) : "r"(second));
  return first;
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

// The same for the first 16 columns of a and rows of b.
__device__ __forceinline__ void mma_s8_u8(uint32_t (&c)[4], const uint32_t (&a)[2], uint32_t b) {
  asm("mma.sync.aligned.m16n8k16.row.col.s32.s8.u8.s32"
      " {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
      : "+r"(c[0]), "+r"(c[1]), "+r"(c[2]), "+r"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(b));
}

// The same as the first, with the signs on the other side.
__device__ __forceinline__ void mma_u8_s8(uint32_t (&c)[4], const uint32_t (&a)[4], uint32_t b0,
                                          uint32_t b1) {
  asm("mma.sync.aligned.m16n8k32.row.col.s32.u8.s8.s32"
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+r"(c[0]), "+r"(c[1]), "+r"(c[2]), "+r"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

// The same with no signs.
__device__ __forceinline__ void mma_u8_u8(uint32_t (&c)[4], const uint32_t (&a)[4], uint32_t b0,
                                          uint32_t b1) {
  asm("mma.sync.aligned.m16n8k32.row.col.s32.u8.u8.s32"
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+r"(c[0]), "+r"(c[1]), "+r"(c[2]), "+r"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

// The same for 16 x 256 and 256 x 8 bits, with 32 in place of four bytes: c += popcount(a & b).
__device__ __forceinline__ void mma_bits(uint32_t (&c)[4], const uint32_t (&a)[4], uint32_t b0,
                                         uint32_t b1) {
  asm("mma.sync.aligned.m16n8k256.row.col.s32.b1.b1.s32.and.popc"
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+r"(c[0]), "+r"(c[1]), "+r"(c[2]), "+r"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

// Transposes 8 x 8 halves of words. Lane 4g + q has columns 2q and 2q + 1 of row g.
__device__ __forceinline__ uint32_t transpose_halves(uint32_t x) {
  asm("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(x));
  return x;
}

// Arithmetic through the thread's carry flag. Each sets the flag, and with In it first adds the
// flag, or for a difference subtracts it. Nothing else may come between the steps of a chain.
template <bool In>
__device__ __forceinline__ void add_carrying(uint32_t& r, uint32_t x) {
  if constexpr (In) {
    asm volatile("addc.cc.u32 %0, %0, %1;" : "+r"(r) : "r"(x));
  } else {
    asm volatile("add.cc.u32 %0, %0, %1;" : "+r"(r) : "r"(x));
  }
}

template <bool In>
__device__ __forceinline__ void subtract_borrowing(uint32_t& r, uint32_t x) {
  if constexpr (In) {
    asm volatile("subc.cc.u32 %0, %0, %1;" : "+r"(r) : "r"(x));
  } else {
    asm volatile("sub.cc.u32 %0, %0, %1;" : "+r"(r) : "r"(x));
  }
}

// (low, high) += a b. ptxas joins the two halves into one wide multiplication.
template <bool In>
__device__ __forceinline__ void mad_carrying(uint32_t& low, uint32_t& high, uint32_t a,
                                             uint32_t b) {
  if constexpr (In) {
    asm volatile("madc.lo.cc.u32 %0, %2, %3, %0; madc.hi.cc.u32 %1, %2, %3, %1;"
                 : "+r"(low), "+r"(high)
                 : "r"(a), "r"(b));
  } else {
    asm volatile("mad.lo.cc.u32 %0, %2, %3, %0; madc.hi.cc.u32 %1, %2, %3, %1;"
                 : "+r"(low), "+r"(high)
                 : "r"(a), "r"(b));
  }
}

constexpr bool kHasClmad = __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1303;

// Adds the carry-less product of a and b to (low, high). Only where kHasClmad.
__device__ __forceinline__ void clmad(uint64_t& low, uint64_t& high, uint64_t a, uint64_t b) {
  asm("clmad.lo.u64 %0, %1, %2, %0;" : "+l"(low) : "l"(a), "l"(b));
  asm("clmad.hi.u64 %0, %1, %2, %0;" : "+l"(high) : "l"(a), "l"(b));
}

// Starts to copy a word from global to shared memory. It is there after await_copies().
__device__ __forceinline__ void copy_async(uint64_t* to, const uint64_t* from) {
  asm volatile(
      "cp.async.ca.shared.global [%0], [%1], 8;" ::"r"(uint32_t(__cvta_generic_to_shared(to))),
      "l"(from)
      : "memory");
}

__device__ __forceinline__ void await_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

// Starts to bring the 128 bytes around an address into the L2 cache.
__device__ __forceinline__ void prefetch(const void* from) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(from));
}

// The block's Grid::shared_bytes, at a multiple of 16.
__device__ __forceinline__ uint64_t* dynamic_shared() {
  extern __shared__ uint4 memory[];
  return reinterpret_cast<uint64_t*>(memory);
}

}  // namespace torchpqc::ptx

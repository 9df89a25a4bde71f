// Karatsuba for a Toeplitz matrix over GF(2), in which one level is
//   [T1 T0] [V0]   [P0 + P1]        P0 = (T0 + T1) V1
//   [T2 T1] [V1] = [P2 + P1],  for  P1 = T1 (V0 + V1)  and  P2 = (T1 + T2) V0.
// There is no recursion. After all levels, each operand of a part is a sum of blocks, and each part
// adds to some blocks of the result. The digits of the part's number in base 3 say which.
#pragma once

#include "common/launch.cuh"

namespace torchpqc {

// A bit for each block. The diagonals of the matrix count from its upper right corner.
struct Blocks {
  uint32_t diagonals, vector, result;
};

template <int Levels>
struct Split {
  static constexpr int kBlocks = 1 << Levels;
  static constexpr int kParts = 3 * Split<Levels - 1>::kParts;
};

template <>
struct Split<0> {
  static constexpr int kBlocks = 1, kParts = 1;
};

TORCHPQC_SHARED constexpr Blocks blocks_of(int levels, int part) {
  Blocks b{1u << ((1 << levels) - 1), 1, 1};
  for (int half = 1; half < 1 << levels; half *= 2, part /= 3) {
    if (part % 3 == 0) b = {b.diagonals ^ b.diagonals >> half, b.vector << half, b.result};
    if (part % 3 == 1) b = {b.diagonals, b.vector | b.vector << half, b.result | b.result << half};
    if (part % 3 == 2) b = {b.diagonals ^ b.diagonals << half, b.vector, b.result << half};
  }
  return b;
}

// The sum of words[at + i * stride] over the bits i of a constant.
template <class Word, int Size>
TORCHPQC_DEVICE Word sum_of(uint32_t chosen, const Word (&words)[Size], int at = 0,
                            int stride = 1) {
  Word sum = 0;
#pragma unroll
  for (int i = 0; at + i * stride < Size; ++i) {
    if (chosen >> i & 1) sum ^= words[at + i * stride];
  }
  return sum;
}

// Calls body(part, its blocks), with both constant.
template <int Levels, class Body>
TORCHPQC_DEVICE void for_each_part(Body body) {
  unrolled<Split<Levels>::kParts>([&](auto part) {
    constexpr Blocks kOfPart = blocks_of(Levels, decltype(part)::value);
    body(part, kOfPart);
  });
}

}  // namespace torchpqc

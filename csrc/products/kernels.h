// A thin matrix of small entries times a wide one modulo q, which is stored or comes from a seed.
#pragma once

#include "common/secret.h"
#include "common/strings.h"
#include "residues/modulus.h"

namespace torchpqc {

enum class Source { kStored, kUniform, kShake, kAes };  // The last two are FrodoKEM's.

// small [lines, depth] times [depth, width]. Transposed, [width, depth] times the transpose of
// small. Without lines, the result is FrodoKEM's matrix itself.
struct Product : Batch {
  static constexpr int kGrain = 1;
  static constexpr int kRun = 64;  // The entries of a row that one uniform stream gives.
  Rows<int32_t> out;
  Rows<const int8_t> small;
  Rows<const int32_t> stored;
  Strings<const uint8_t> seed;
  Source source;
  Modulus modulus;
  int lines, depth, width;
  bool transposed;
  uint32_t least_rest[3];  // 2^96 mod q^5
  TORCHPQC_BACKENDS

  TORCHPQC_SHARED int32_t& result(int32_t* row, int line, int column) const {
    return row[transposed ? column * lines + line : line * width + column];
  }

  // An entry of a stored matrix. Its edges repeat, so that loads need not wait for a branch.
  TORCHPQC_SHARED int32_t entry(const int32_t* matrix, int k, int column) const {
    k = k < depth ? k : depth - 1, column = column < width ? column : width - 1;
    return modulus.reduce(matrix[transposed ? column * depth + k : k * width + column]);
  }

  TORCHPQC_SHARED uint64_t seed_word(uint32_t row, int i) const {
    const uint64_t high = read_word(seed[row], seed.size, 8 * i + 4);
    return declassify(high << 32 | read_word(seed[row], seed.size, 8 * i),
                      "the seed of the matrix is part of the public key");
  }
};

}  // namespace torchpqc

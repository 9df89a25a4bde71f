// Secret permutations of 2^m places, for m from 10 to 13. A place is a number of two bytes.
#pragma once

#include "common/strings.h"

namespace torchpqc {

struct OnPlaces : Batch {
  Strings<uint8_t> out;
  Strings<const uint8_t> in;
  int m;
};

// Sends `count` bits, followed by zeros, through a Beneš network.
struct Benes : OnPlaces {
  Strings<const uint8_t> control;
  int count;
  bool inverse;
  TORCHPQC_BACKENDS
};

// The places of 32-bit keys in increasing order, and whether no two keys are equal.
struct Argsort : OnPlaces {
  static constexpr int kGrain = 8;
  Strings<uint8_t> distinct;
  TORCHPQC_BACKENDS
};

// The setting of the network that Classic McEliece stores for a permutation.
struct ControlBits : OnPlaces {
  static constexpr int kGrain = 8;
  TORCHPQC_BACKENDS
};

// Of 64 places, swaps the jth with the one at the jth set bit of `pivots`, for j from 0 to 31.
struct SwapPivots : OnPlaces {
  Strings<const uint8_t> pivots;
  TORCHPQC_BACKENDS
};

}  // namespace torchpqc

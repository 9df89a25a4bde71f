// Binary Goppa codes over GF(2^m), for m of 12 or 13. An element is two bytes, of which the low m
// bits count. A monic polynomial is stored without its leading 1.
#pragma once

#include "common/strings.h"

namespace torchpqc {

// The highest degree of a code, which is half the coefficients that the FFT takes.
TORCHPQC_SHARED constexpr int max_errors(int m) { return 1 << (m - 6); }

struct OverField : Batch {
  Strings<uint8_t> out;
  int m;
};

// A polynomial at every element.
struct Evaluate : OverField {
  // m planes of f(x), m planes of 1 / f(x)^2 for a monic f, or a plane of f(x) = 0 for a monic f.
  enum class Result { kValues, kWeights, kRoots } result;
  Strings<const uint8_t> coefficients;
  TORCHPQC_BACKENDS
};

// Element i is the sum of value(x) x^i, over the x that the mask has. An empty mask has all.
struct PowerSums : OverField {
  Strings<const uint8_t> values, mask;
  TORCHPQC_BACKENDS
};

// The monic polynomial of degree t that Berlekamp-Massey finds for 2t elements.
struct Recurrence : OverField {
  Strings<const uint8_t> sequence;
  TORCHPQC_BACKENDS
};

// The constant terms of the first 2t powers of beta, modulo y^t + constant + the y^i for each bit i
// of taps.
struct PowerTerms : OverField {
  Strings<const uint8_t> beta;
  uint32_t taps, constant;
  int top_tap;
  TORCHPQC_BACKENDS
};

// Row i m + b has bit b of x^i / g(x), for the x at each of the places of the FFT.
struct ParityChecks : OverField {
  Strings<const uint8_t> g, places;
  int row_bytes;
  TORCHPQC_BACKENDS
};

// (1, error) if the error has the weight and the syndromes are equal, and else (0, fallback).
struct SelectIfDecoded : Batch {
  Strings<uint8_t> flag, out;
  Strings<const uint8_t> error, syndrome, expected, fallback;
  int weight;
  TORCHPQC_BACKENDS
};

}  // namespace torchpqc

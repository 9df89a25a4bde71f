// The arguments of the authenticated ciphers, which simd.h and ciphers.cuh implement.
#pragma once

#include "common/kernel.h"
#include "common/secret.h"

namespace torchpqc {

// Sixteen bytes as little-endian words: a block of AES, and of either authenticator.
struct alignas(16) Piece {
  uint32_t word[4];
};

// Seals or opens each row with ChaCha20-Poly1305 (RFC 8439) or AES-GCM (NIST SP 800-38D).
//
// A sealed row is the ciphertext, its tag, and zeros if the row's own length is less than
// `text_bytes`. Opening authenticates all of a row before it decrypts any, and then does the same
// work whatever the verdict: a mask turns the plaintext of a row that failed into zeros.
struct Aead : Batch {
  static constexpr int kGrain = 1;
  static constexpr int kNonceBytes = 12, kTagBytes = 16;
  // A GPU may cut a long row into a segment for each so many bytes, and give each a warp.
  static constexpr int kMinSegmentBytes = 16 << 10;
  // A GPU's work area has a slot for the authenticator's keys, one for each possible segment's sum
  // if there can be several, and then the round keys of AES.
  static constexpr int kSlotBytes = 32, kRoundKeyBytes = 15 * sizeof(Piece);

  enum class Cipher { kChaCha20Poly1305, kAesGcm } cipher;
  bool opens, has_lengths;
  Strings<uint8_t> out;
  Rows<bool> ok;  // If it opens.
  Rows<uint8_t> work;
  Strings<const uint8_t> key, nonce, in, aad;
  Rows<const int64_t> lengths;
  int text_bytes, max_segments, round_keys_at;
  TORCHPQC_BACKENDS

  // The bytes of a row's plaintext, or -1 if they do not fit the row.
  TORCHPQC_SHARED int length_of(uint32_t row) const {
    if (!has_lengths) return text_bytes;
    const uint64_t length = declassify(*lengths[row], "no cipher hides the length of a message");
    return length <= uint64_t(text_bytes) ? int(length) : -1;
  }
};

// The lengths for an Aead whose rows have `size` bytes: those given, or else that size. One that
// does not fit becomes -1, and so does that of a row with a false verdict.
struct RowLengths : Batch {
  Rows<int64_t> out;
  Rows<bool> ok;
  Strings<const uint8_t> given;  // Eight bytes in little-endian order, or none.
  Rows<const bool> verdicts;
  int size, verdict_count;
  TORCHPQC_BACKENDS

  TORCHPQC_SHARED void compute(uint32_t row) const {
    uint64_t length = given.size ? 0 : size;
    for (int i = 0; i < given.size; ++i) length |= uint64_t(given[row][i]) << 8 * i;
    uint64_t valid = ~(length | (size - length)) >> 63;
    const auto* bytes = reinterpret_cast<const uint8_t*>(verdicts[row]);
    for (int i = 0; i < verdict_count; ++i) valid &= bytes[i];
    *out[row] = length | (valid - 1), *ok[row] = valid;
  }
};

// All ones if two tags are equal, else zero.
TORCHPQC_SHARED uint32_t mask_if_equal(const Piece& a, const Piece& b) {
  uint32_t difference = 0;
  for (int i = 0; i < 4; ++i) difference |= a.word[i] ^ b.word[i];
  return mask_if_zero(difference);
}

TORCHPQC_SHARED uint32_t byte_swapped(uint32_t x) {
  return x << 24 | (x & 0xff00) << 8 | (x >> 8 & 0xff00) | x >> 24;
}

// Both authenticators evaluate a polynomial. Their Value has `+`, and a Sum that takes several
// products and is reduced once.
template <class Value>
TORCHPQC_SHARED Value times(const Value& a, const Value& b) {
  typename Value::Sum sum{};
  sum.add(a, b);
  return sum.reduced();
}

// a x^exponent, in a time that depends on the exponent.
template <class Value>
TORCHPQC_SHARED Value times_power(Value a, Value x, int exponent) {
  TORCHPQC_ROLLED
  for (; exponent; x = times(x, x)) {
    if (exponent & 1) a = times(a, x);
    if (!(exponent >>= 1)) break;
  }
  return a;
}

// Four steps of Horner's rule at once. Power i is x^(i + 1).
template <class Value>
TORCHPQC_SHARED Value four_steps(const Value& start, const Value (&terms)[4],
                                 const Value (&powers)[4]) {
  typename Value::Sum sum{};
  TORCHPQC_UNROLLED
  for (int i = 0; i < 3; ++i) sum.add(terms[i], powers[2 - i]);
  sum.add(start, powers[3]);
  return sum.reduced() + terms[3];
}

// The powers for `four_steps`, of x^(2^shift).
template <class Value>
TORCHPQC_SHARED void four_powers(Value (&powers)[4], Value x, int shift) {
  TORCHPQC_ROLLED
  for (int i = 0; i < shift; ++i) x = times(x, x);
  powers[0] = x;
  TORCHPQC_UNROLLED
  for (int i = 1; i < 4; ++i) powers[i] = times(powers[i - 1], x);
}

}  // namespace torchpqc

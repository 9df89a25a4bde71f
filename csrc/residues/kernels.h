// Noise, and residues as LWE schemes send them: each in the bits of q - 1, most significant first.
// A message has 0 to 4 bits for each residue, least significant first.
//
// An item is eight samples or fields of a row, and so fills whole bytes.
#pragma once

#include "common/secret.h"
#include "common/strings.h"
#include "residues/modulus.h"

namespace torchpqc {

struct Items : Batch {
  static constexpr int kGrain = 4;
  int items;
};

// Field i of a string, which may be q or more.
TORCHPQC_SHARED int32_t packed_field(const uint8_t* string, int size, int bits, int i) {
  const int at = (i >> 3) * bits + ((i & 7) * bits >> 3), skipped = (i & 7) * bits & 7;
  const auto byte = [&](int j) { return uint32_t(string[at + j < size ? at + j : at]); };
  return (byte(0) << 16 | byte(1) << 8 | byte(2)) >> (24 - skipped - bits) & low_ones(bits);
}

// A random word gives a sign by its lowest bit, and a magnitude: how many thresholds lie below the
// rest.
struct NoiseTable {
  static constexpr int kMaxThresholds = 32;
  int thresholds;
  uint32_t threshold[kMaxThresholds];  // Padded with ones that no word passes.

  static NoiseTable of(const auto& list) {
    NoiseTable table{int(list.size())};
    for (int i = 0; i < kMaxThresholds; ++i) {
      table.threshold[i] = i < table.thresholds ? list[i] : INT32_MAX;
    }
    return table;
  }

  template <class Word, int Count>
  TORCHPQC_SHARED void draw(Word (&x)[Count]) const {
    Word magnitude[Count] = {};
    for (int j = 0; j < thresholds; j += 2) {
      unrolled<2 * Count>(
          [&](int i) { magnitude[i / 2] += (threshold[j + i % 2] - (x[i / 2] >> 1)) >> 31; });
    }
    unrolled<Count>([&](int i) { x[i] = (magnitude[i] ^ -(x[i] & 1)) + (x[i] & 1); });
  }
};

struct SampleTable : Items {
  Strings<uint8_t> wide;  // Samples of two bytes, or else
  Rows<int8_t> narrow;
  Strings<const uint8_t> in;
  int word_bytes, count;
  NoiseTable table;
  TORCHPQC_BACKENDS

  TORCHPQC_SHARED void item(uint32_t row, int i) const {
    const uint8_t* const from = in[row];
    uint32_t x[8];
    if (word_bytes == 4) {
      unrolled<8>([&](int j) { x[j] = read_word(from, in.size, 32 * i + 4 * j); });
    } else {
      unrolled<4>([&](int j) {
        const uint32_t pair = read_word(from, in.size, 16 * i + 4 * j);
        x[2 * j] = pair & 0xffff, x[2 * j + 1] = pair >> 16;
      });
    }
    table.draw(x);
    if (wide.size) {
      unrolled<4>([&](int j) {
        write_word(wide[row], wide.size, 16 * i + 4 * j, (x[2 * j] & 0xffff) | x[2 * j + 1] << 16);
      });
    } else {
      unrolled<2>([&](int j) {
        uint32_t bytes = 0;
        unrolled<4>([&](int b) { bytes |= (x[4 * j + b] & 0xff) << 8 * b; });
        write_word(reinterpret_cast<uint8_t*>(narrow[row]), count, 8 * i + 4 * j, bytes);
      });
    }
  }
};

// values + noise + message floor(q / 2^message_bits).
struct PackNoisy : Items {
  Strings<uint8_t> out;
  Rows<const int32_t> values;
  Rows<const int8_t> noise;
  Strings<const uint8_t> message;
  Modulus modulus;
  int count, message_bits;
  TORCHPQC_BACKENDS

  // The message's bits for item i, and more.
  TORCHPQC_SHARED uint32_t message_parts(uint32_t row, int i) const {
    return read_word(message[row], message.size, i * message_bits);
  }

  TORCHPQC_SHARED int32_t encoded(uint32_t parts, int j) const {
    return (parts >> j * message_bits & low_ones(message_bits)) * (modulus.q >> message_bits);
  }
};

struct UnpackResidues : Items {
  Rows<int32_t> out;
  Strings<const uint8_t> in;
  Modulus modulus;
  TORCHPQC_BACKENDS
};

// Whether all fields lie below q.
struct ResiduesInRange : Items {
  Rows<bool> out;
  Strings<const uint8_t> in;
  Modulus modulus;
  TORCHPQC_BACKENDS
};

// Rounds v - u s^T to a message. Entry i is of row i / 2^secret_shift of u, and of the row of s
// that the rest of i names. The entries of s are signed and have two bytes.
struct LweDecrypt : Batch {
  static constexpr int kGrain = 1;
  Strings<uint8_t> out;
  Strings<const uint8_t> s, u, v;
  Modulus modulus;
  int n, secret_shift, entries, message_bits;
  TORCHPQC_BACKENDS

  // Counts the midpoints between messages that v - product has reached.
  TORCHPQC_SHARED uint32_t round(uint32_t row, int i, int32_t product) const {
    const int32_t x = modulus.reduce(packed_field(v[row], v.size, modulus.bits, i) - product);
    uint32_t part = 0;
    for (int odd = 1; odd < 2 << message_bits; odd += 2) {
      part += uint32_t(odd * modulus.q - 1 - (x << (message_bits + 1))) >> 31;
    }
    return part & low_ones(message_bits);
  }

  // Eight entries fill whole bytes.
  TORCHPQC_SHARED void write(uint32_t row, int eighth, uint32_t parts) const {
    write_word(out[row] + eighth * message_bits, message_bits, 0, parts);
  }
};

}  // namespace torchpqc

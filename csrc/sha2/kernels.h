// The arguments of the one kernel behind SHA-256, SHA-384, SHA-512, HMAC and HKDF-Expand. The
// algorithms are in sha2.h, which both devices share. The blocks of one message depend on each
// other, so rows run in parallel: one in each thread of a GPU, or in each lane of a CPU's vector.
//
// A message has at most four parts of 256 MiB. So message_bytes <= 2^30, and an int holds it
// together with the padding and with what HKDF adds. Its length in bits is computed in 64 bits.
#pragma once

#include "common/kernel.h"

namespace torchpqc {

// SHA-2 (FIPS 180-4) of the joined parts, their HMAC (RFC 2104) under a key, or HKDF-Expand
// (RFC 5869) with the parts as its info. The size of the digest picks the hash.
struct Sha2 : Batch {
  static constexpr int kMaxParts = 4;
  enum class Use { kHash, kHmac, kExpand } use;
  Strings<uint8_t> out;
  Strings<const uint8_t> key, part[kMaxParts];
  int parts, message_bytes, digest_bytes;
  // Both tables hold 64-bit words. SHA-256's constants are the upper halves of SHA-512's.
  Table<uint64_t, 80> round_constants;
  Table<uint64_t, 8> initial_state;
  TORCHPQC_BACKENDS
};

}  // namespace torchpqc

#pragma once

#include "common/kernel.h"

namespace torchpqc {

// Hashes each row `streams` times. The message is the head, the parts and the tail; stream s adds s
// to the tail's first byte. The tail ends with the byte that holds the domain bits and starts the
// padding.
struct Sponge : Batch {
  static constexpr int kMaxParts = 4;
  Rows<uint8_t> digests;     // [streams, length]
  Rows<uint8_t> last_state;  // If `keeps_state`, which on a GPU only a warp can do.
  bool keeps_state;
  Rows<const uint8_t> part[kMaxParts];
  int part_bytes[kMaxParts];
  int parts, streams, length, rate;
  uint8_t head, head_bytes;  // One byte or none.
  uint64_t tail;
  int tail_at, message_bytes;                          // Where the tail starts and ends.
  enum class Spread { kThread, kWarp, kPair } spread;  // What a state gets on a GPU.
  TORCHPQC_BACKENDS

  // The tail's part of the eight bytes of the message that start at `at`.
  TORCHPQC_SHARED uint64_t tail_word(int stream, int at) const {
    const int shift = tail_at - at;
    if (shift <= -8 || shift >= 8) return 0;
    return shift >= 0 ? (tail + stream) << 8 * shift : (tail + stream) >> -8 * shift;
  }
};

// Stream i is SHAKE256(key || i), with i as eight little-endian bytes. The streams fill the rows in
// order. Where short rows lie end to end, one permutation has enough bytes for two or four of them.
struct RandomRows : Batch {
  static constexpr int kGrain = 4 * Batch::kGrain;
  Rows<uint8_t> out;
  int length;
  uint64_t key[4];
  TORCHPQC_BACKENDS

  // A stream fills 2^log_rows rows, or those that are left.
  TORCHPQC_SHARED int log_rows() const {
    return out.stride != length || length > 64 ? 0 : length > 32 ? 1 : 2;
  }
  TORCHPQC_SHARED uint32_t streams_before(uint32_t row) const {
    return (row + (1 << log_rows()) - 1) >> log_rows();
  }
  TORCHPQC_SHARED uint8_t* start_of(uint32_t stream) const { return out[stream << log_rows()]; }
  TORCHPQC_SHARED int bytes_of(uint32_t stream) const {
    const uint32_t left = rows - (stream << log_rows());
    return left >> log_rows() ? length << log_rows() : length * left;
  }
};

}  // namespace torchpqc

// Rows of plain bytes, at any address.
#pragma once

#include "common/kernel.h"

namespace torchpqc {

struct Concat : Batch {
  static constexpr int kMaxParts = 4;
  Rows<uint8_t> out;
  Rows<const uint8_t> part[kMaxParts];
  int part_bytes[kMaxParts];
  int parts, bytes;
  TORCHPQC_BACKENDS
};

struct Equal : Batch {
  Rows<bool> out;
  Rows<const uint8_t> a, b;
  int bytes;
  TORCHPQC_BACKENDS
};

// Reads all of a, b and both choices, whatever they hold. The verdict never reaches memory.
struct SelectIfEqual : Batch {
  Rows<uint8_t> out;
  Rows<const uint8_t> a, b, value, otherwise;
  int compared_bytes, selected_bytes;
  TORCHPQC_BACKENDS
};

// Zeroes whole buffers. A "row" is one share of the work: `share[i]` bytes of each buffer i.
struct Wipe : Batch {
  static constexpr int kMaxBuffers = 16;
  char* buffer[kMaxBuffers];
  int64_t bytes[kMaxBuffers], share[kMaxBuffers];
  int buffers;
  TORCHPQC_BACKENDS

  TORCHPQC_SHARED int64_t boundary(int i, uint32_t row) const {
    return row * share[i] < bytes[i] ? row * share[i] : bytes[i];
  }
};

}  // namespace torchpqc

// For CPU code that reads a long stretch of memory once.
#pragma once

#include <cstddef>

#include "common/base.h"

namespace torchpqc {

constexpr size_t kCacheLineBytes = 64;
// The hardware's own prefetcher stops at the end of each page, so this reaches past the next one.
constexpr size_t kPrefetchDistance = 8 << 10;

// Asks for a later cache line, in the second-level cache. That address need not be mapped.
TORCHPQC_SHARED void prefetch_ahead(const void* data) {
  const uintptr_t ahead = reinterpret_cast<uintptr_t>(data) + kPrefetchDistance;
  __builtin_prefetch(reinterpret_cast<const void*>(ahead), 0, 2);
}

}  // namespace torchpqc

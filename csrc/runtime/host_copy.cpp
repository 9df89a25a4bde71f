#include "runtime/host_copy.h"

#include <algorithm>
#include <cstring>

#include "common/prefetch.h"
#include "runtime/call.h"

#ifdef __x86_64__
#include <emmintrin.h>
#endif

namespace torchpqc {
namespace {

constexpr size_t kBlockBytes = 256 << 10;  // Worth waking a thread for.

// Calls body(begin, end) for a range of the bytes on each thread.
template <class Body>
void for_each_part(size_t bytes, Body body) {
  parallel_for((bytes + kBlockBytes - 1) / kBlockBytes, [&](int64_t begin, int64_t end) {
    body(begin * kBlockBytes, std::min(end * kBlockBytes, bytes));
  });
}

// A plain store first reads its cache line from memory. A non-temporal store of a whole line does
// not, which saves a third of a copy's traffic.
void copy_non_temporal(char* to, const char* from, size_t bytes) {
  size_t done = 0;
#ifdef __x86_64__
  done = std::min(-reinterpret_cast<uintptr_t>(to) % kCacheLineBytes, bytes);
  std::memcpy(to, from, done);
  for (; done + kCacheLineBytes <= bytes; done += kCacheLineBytes) {
    prefetch_ahead(from + done);
    for (size_t at = done; at < done + kCacheLineBytes; at += sizeof(__m128i)) {
      _mm_stream_si128(reinterpret_cast<__m128i*>(to + at),
                       _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + at)));
    }
  }
  _mm_sfence();  // Other threads, and a GPU, must find the stores complete.
#endif
  std::memcpy(to + done, from + done, bytes - done);
}

}  // namespace

void copy_past_caches(std::span<char> target, std::span<const char> source) {
  Call::require(target.size() == source.size(), "a copy needs two operands of one size");
  for_each_part(target.size(), [&](size_t begin, size_t end) {
    copy_non_temporal(target.data() + begin, source.data() + begin, end - begin);
  });
}

void join_rows(char* target, std::span<const char* const> rows, size_t row_bytes) {
  for_each_part(rows.size() * row_bytes, [&](size_t at, size_t end) {
    for (size_t row = at / row_bytes, skipped = at % row_bytes; at < end; ++row, skipped = 0) {
      const size_t bytes = std::min(row_bytes - skipped, end - at);
      std::memcpy(target + at, rows[row] + skipped, bytes);
      at += bytes;
    }
  });
}

}  // namespace torchpqc

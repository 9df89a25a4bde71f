// Large copies within host memory, on all CPU threads.
#pragma once

#include <span>

namespace torchpqc {

// For a target that the CPU will not read soon. The two must have the same size, and not overlap.
void copy_past_caches(std::span<char> target, std::span<const char> source);

// Lays rows of `row_bytes` end to end.
void join_rows(char* target, std::span<const char* const> rows, size_t row_bytes);

}  // namespace torchpqc

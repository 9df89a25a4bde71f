// How gf2_mul divides a block's threads and shared memory among its rows.
#pragma once

#include <algorithm>

#include "gf2/parts.cuh"

namespace torchpqc {
namespace {

constexpr int round_up(int x, int step) { return (x + step - 1) / step * step; }

// Sizes are in 64-bit words.
struct Layout {
  int n, m, t_pitch, margin, staged_words, row_words;
  int row_threads, rows_in_block;
  // floor(2^20 / row_threads) + 1. Times row_threads, it exceeds 2^20 by e <= row_threads <= 2^8.
  // A thread's index t is below 2^8, so t e < 2^20 and (t threads_reciprocal) >> 20 is exactly
  // floor(t / row_threads). That product is below 2^28.
  uint32_t threads_reciprocal;
};

template <class Engine, int Levels>
constexpr Layout layout_for(int n) {
  constexpr int kParts = Split<Levels>::kParts;
  Layout l{n};
  // The kernel moves the product up by at most 3 bytes to align it. One more word comes before the
  // product, for the carry into its first word. Each of the 2^Levels blocks then gets whole tiles.
  const int words = round_up(words_for(n + 8 * 3) + 1, kTile << Levels);
  l.m = words >> Levels;
  l.t_pitch = l.m + round_up(l.m, 16);  // So that neighbouring threads never share a bank.
  l.margin = words - words_for(n) + 2;
  l.staged_words = words_for(n) + 2 * l.margin + 1;
  l.row_words = round_up(kParts * (l.t_pitch + l.m) + l.staged_words +
                             std::max(kParts * (l.m + 1), 2 * l.staged_words),
                         2);
  l.row_threads = Engine::row_threads(kParts, l.m);
  l.threads_reciprocal = (1 << 20) / l.row_threads + 1;
  l.rows_in_block = std::max(std::min(kBlock / l.row_threads, (56 << 10) / 8 / l.row_words), 1);
  return l;
}

}  // namespace
}  // namespace torchpqc

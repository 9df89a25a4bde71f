// The team of team.h on a CPU.
#pragma once

#include "common/simd.h"
#include "common/stack.h"
#include "common/team.h"

namespace torchpqc {
namespace {

template <class T>
constexpr T kHostConstant{};

template <int Lanes>
struct VectorOf {
  typedef uint32_t Type __attribute__((vector_size(4 * Lanes)));
};

template <int Lanes>
struct LaneTeam {
  using Word = VectorOf<Lanes>::Type;

  template <class T>
  struct Row {
    T* bytes[Lanes];
    int size;

    __attribute__((noinline)) Word read(int at) const {
      Word word{};
      for (int i = 0; i < Lanes; ++i) word[i] = read_word(bytes[i], size, at);
      return word;
    }
    __attribute__((noinline)) void write(int at, Word word) const {
      for (int i = 0; i < Lanes; ++i) write_word(bytes[i], size, at, word[i]);
    }
    Word operator[](int at) const {
      Word word{};
      for (int i = 0; i < Lanes; ++i) word[i] = load<uint32_t>(bytes[i] + 4 * at);
      return word;
    }
  };

  Range rows;
  Word* words;

  Word& operator[](int i) const { return words[i]; }

  template <class F>
  __attribute__((noinline, flatten)) void each(int count, F f) const {
    for (int i = 0; i < count; ++i) f(i);
  }

  // Lanes past the end of the batch repeat the last row.
  template <class T>
  __attribute__((noinline)) Row<T> open(const Strings<T>& strings) const {
    Row<T> row{{}, strings.size};
    for (uint32_t i = 0, at = rows.begin; i < Lanes; ++i, at += at + 1 < rows.end) {
      row.bytes[i] = strings[at];
    }
    return row;
  }

  template <class T>
  static const T& constant() {
    return kHostConstant<T>;
  }

  static Word opaque(Word x) { return in_register(x); }
  static Word ones(Word x) {
    x -= x >> 1 & 0x55555555;
    x = (x & 0x33333333) + (x >> 2 & 0x33333333);
    x = (x + (x >> 4)) & 0x0f0f0f0f;
    x += x >> 8;
    return (x + (x >> 16)) & 63;
  }
  static Word parity(Word x) {
    for (int shift = 16; shift > 0; shift /= 2) x ^= x >> shift;
    return x & 1;
  }
  static Word least(Word a, Word b) { return a < b ? a : b; }
  static Word most(Word a, Word b) { return a < b ? b : a; }
};

// In a frame of its own, so that whatever it spills lies below the workspace.
template <class Kernel, class Team>
__attribute__((noinline, flatten)) void run_rows(const Kernel& k, Team team) {
  k.run(team);
}

// The workspace is on the stack, below what Call wipes. A kernel with a large one sets a small
// grain, which also limits the lanes.
template <class Kernel>
void run_team(const Kernel& k, Range range) {
  constexpr int kRows = Kernel::kGrain < kLanes<U32> ? Kernel::kGrain : kLanes<U32>;
  using Team = LaneTeam<kRows>;
  const size_t bytes = k.words() * sizeof(typename Team::Word);
  auto* const words = static_cast<Team::Word*>(__builtin_alloca_with_align(bytes + 1, 512));
  for (; range.begin < range.end; range.begin += kRows) run_rows(k, Team{range, words});
  wipe_stack();
  explicit_bzero(words, bytes);
}

}  // namespace
}  // namespace torchpqc

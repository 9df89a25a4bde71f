// HQC's product in GF(2)[x] / (x^n - 1) on a GPU. It is the Toeplitz matrix-vector product of
// kernels.h, which Karatsuba's method (split.cuh) cuts into 1, 3 or 9 parts of m words each.
//
// A thread block takes one or more batch rows. Each row has a group of neighbouring threads, and a
// region of shared memory. The group runs four steps, with a barrier between them:
//   1. It copies a, b and the addend into shared memory (staged.cuh).
//   2. `split` sums blocks of a into each part's vector, and blocks of b into its diagonals.
//   3. An engine of parts.cuh multiplies the parts. That file says which thread has which words.
//   4. `join` sums the parts' results into the product, which goes straight to global memory.
// In steps 2 and 4, a thread takes the same 32-bit position of every block and every part, and its
// neighbour takes the next position. All sums are XORs, so nothing can overflow.
#include "gf2/layout.cuh"
#include "gf2/parts.cuh"
#include "gf2/staged.cuh"

namespace torchpqc {
namespace {

constexpr int kMaxThreads = 256;  // A row of kMaxBits has at most 234 tiles, and a thread for each.

// The lengths of HQC's three sets. By default each has a kernel with its layout compiled in, which
// saves a third of the instructions other than clmad.
constexpr int kHqc1 = 17669, kHqc3 = 35851, kHqc5 = 57637;
constexpr int kAnyLength = 0;

template <class Engine, int Levels, int Length>
constexpr Layout kLayout = layout_for<Engine, Levels>(Length);

struct Product : Gf2Mul {
  Layout layout;
};

// Splitting and joining only add, so they work on halves of words, which shift in one instruction.
TORCHPQC_DEVICE uint32_t* halves(uint64_t* words) { return reinterpret_cast<uint32_t*>(words); }

// The diagonals start a word early, and so does the result, to catch the carry into its first.
template <int Levels>
TORCHPQC_DEVICE void split(const auto& threads, const Parts& p, Halves a, const Staged& b, int n) {
  constexpr int kBlocks = Split<Levels>::kBlocks;
  const Halves above = b.from(0), below = b.from(n);
  threads.for_each(4 * p.m, [&](int x) {
    uint32_t diagonals[2 * kBlocks - 1];
#pragma unroll
    for (int i = 0; i < 2 * kBlocks - 1; ++i) {
      const int at = x + 2 * (i - kBlocks) * p.m - 2;
      diagonals[i] = (i < kBlocks - 1 || (i <= kBlocks && at < 0) ? below : above)[at];
    }
    for_each_part<Levels>([&](int part, Blocks blocks) {
      halves(p.t + part * p.t_pitch)[x] = sum_of(blocks.diagonals, diagonals);
    });
  });
  threads.for_each(2 * p.m, [&](int x) {
    uint32_t vector[kBlocks];
#pragma unroll
    for (int i = 0; i < kBlocks; ++i) vector[i] = a[x + 2 * i * p.m];
    for_each_part<Levels>([&](int part, Blocks blocks) {
      halves(p.v + part * p.m)[x] = sum_of(blocks.vector, vector);
    });
  });
}

// Calls emit(i, half i of the product), for i from -2 on.
template <int Levels, class Emit>
TORCHPQC_DEVICE void join(const auto& threads, const Parts& p, Emit emit) {
  constexpr int kBlocks = Split<Levels>::kBlocks;
  threads.for_each(2 * p.m, [&](int x) {
    uint32_t sums[kBlocks + 1] = {};
    const auto add = [&](int at, uint32_t* to) {
      for_each_part<Levels>([&](int part, Blocks blocks) {
        const uint32_t half = halves(p.results + part * (p.m + 1))[at];
#pragma unroll
        for (int i = 0; i < kBlocks; ++i) {
          if (blocks.result >> i & 1) to[i] ^= half;
        }
      });
    };
    add(x, sums);
    if (x < 2) add(2 * p.m + x, sums + 1);  // What each block carries into the next.
#pragma unroll
    for (int i = 0; i < kBlocks; ++i) emit(x + 2 * i * p.m - 2, sums[i]);
  });
}

// Writes those bytes of a half that lie inside the output, without the bits from n on. The half
// starts at byte `at`.
__device__ __noinline__ void write_edge(uint8_t* out, int bytes, int n, int at, uint32_t half) {
  half &= bits_below(n, 8 * at);
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    if (unsigned(at + i) < unsigned(bytes)) out[at + i] = half >> 8 * i;
  }
}

// Levels counts the levels of Karatsuba that pass through shared memory. The engine may add one.
// Length is n if that is compiled in, or else kAnyLength.
template <class Engine, int Levels, int Length>
__global__ void __launch_bounds__(kMaxThreads, 1) gf2_mul(const __grid_constant__ Product k) {
  constexpr int kParts = Split<Levels>::kParts;
  constexpr Layout kCompiled = kLayout<Engine, Levels, Length>;
  const Layout l = Length == kAnyLength ? k.layout : kCompiled;
  const int slot = threadIdx.x * l.threads_reciprocal >> 20;
  const uint32_t wanted = blockIdx.x * l.rows_in_block + slot;
  const RowThreads<Length != kAnyLength> threads{threadIdx.x - slot * l.row_threads, l.row_threads,
                                                 slot < l.rows_in_block && wanted < k.rows};
  const uint32_t row = threads.active ? wanted : 0;
  uint8_t* const out = k.out[row];
  const int skew = uintptr_t(out) % 4;  // Moving a up by as much aligns the product's halves.

  // The factors are staged where the parts' results will go.
  uint64_t* const t = ptx::dynamic_shared() + (threads.active ? slot * l.row_words : 0);
  uint64_t *const v = t + kParts * l.t_pitch, *const staged = v + kParts * l.m;
  const Parts parts{t, v, staged + l.staged_words, kParts, l.m, l.t_pitch};
  const int bytes = (l.n + 7) / 8;
  const Staged addend(staged, 1, k.addend[row], k.addend_bytes);
  const Staged a(parts.results, l.margin, k.a[row], bytes);
  const Staged b(parts.results + l.staged_words, l.margin, k.b[row], bytes);
  const Staged operands[] = {a, b, addend};
  // All asynchronous copies start first, because fill_ends waits for its own loads.
  unrolled<3>([&](int i) { operands[i].start_inner_words(threads, l.n); });
  unrolled<3>([&](int i) { operands[i].fill_ends(threads, l.n); });
  ptx::await_copies();
  __syncthreads();
  split<Levels>(threads, parts, a.from(-8 * skew), b, l.n);
  __syncthreads();
  Engine::multiply(parts, threads);
  __syncthreads();
  const Halves added = addend.from(-8 * skew);
  const uint32_t inner_end = k.out_bytes > 4 ? k.out_bytes - 4 : 0;
  join<Levels>(threads, parts, [&](int i, uint32_t half) {
    const int at = 4 * i - skew;
    const auto sum = [&] { return k.addend_bytes ? half ^ added[i] : half; };
    if (unsigned(at) < inner_end) {
      *reinterpret_cast<uint32_t*>(out + at) = sum();
    } else if (i >= 0 && at < k.out_bytes) {
      write_edge(out, k.out_bytes, l.n, at, sum());
    }
  });
}

template <class Engine, int Levels, int Length = kAnyLength>
void launch_product(const Gf2Mul& k, Stream stream) {
  const Layout l = layout_for<Engine, Levels>(k.n);
  launch(gf2_mul<Engine, Levels, Length>, Product{k, l}, stream,
         {.block = round_up(l.rows_in_block * l.row_threads, kWarp),
          .rows_in_block = l.rows_in_block,
          .shared_bytes = 8 * l.row_words * l.rows_in_block});
}

// Only the choice for 9.0 is measured. clmad is reported to be about 15 times slower on cards with
// few FP64 units, which leaves it behind the 1-bit tensor cores of 8.6 to 8.9. From 10.0 on there
// are no such cores, and ptxas puts many 8-bit products in the place of each of theirs.
Gf2Method best_method(Stream stream) {
  const int card = compute_capability(stream);
  const bool fast_clmad = ptx::kHasClmad && (card == 80 || card == 90);
  return card < 100 && !fast_clmad ? Gf2Method::kTensor : Gf2Method::kThreeLevels;
}

// A row of more than eight vectors gets a warp, and any other row gets one thread.
TORCHPQC_SHARED int lane_shift(const SpareBitsClear& k) { return k.vectors > 8 ? 5 : 0; }

__global__ void __launch_bounds__(kBlock) spare_bits_clear(const SpareBitsClear k) {
  const int shift = lane_shift(k);
  const uint32_t row = row_of_thread(k, shift);
  *k.out[row] = k.clear(or_lanes(k.ends(row, threadIdx.x & ((1 << shift) - 1), 1 << shift), shift));
}

}  // namespace

void Gf2Mul::cuda(Stream stream) const {
  using Multiplier = std::conditional_t<ptx::kHasClmad, Clmad, Software>;
  switch (method == Gf2Method::kBest ? best_method(stream) : method) {
    case Gf2Method::kSchoolbook:
      return launch_product<ByThreads<Multiplier, 0>, 0>(*this, stream);
    case Gf2Method::kOneLevel:
      return launch_product<ByThreads<Multiplier, 1>, 0>(*this, stream);
    case Gf2Method::kTwoLevels:
      return launch_product<ByThreads<Multiplier, 1>, 1>(*this, stream);
    case Gf2Method::kThreeLevels:
      if (method == Gf2Method::kBest && (n == kHqc1 || n == kHqc3 || n == kHqc5)) {
        using Engine = ByThreads<Multiplier, 1, 7>;  // HQC-1 has seven steps.
        return with_choice<kHqc1, kHqc3, kHqc5>(
            n, [&](auto length) { launch_product<Engine, 2, length.value>(*this, stream); });
      }
      return launch_product<ByThreads<Multiplier, 1>, 2>(*this, stream);
    case Gf2Method::kSoftware:
      return launch_product<ByThreads<Software, 1>, 2>(*this, stream);
    default:
      return launch_product<ByWarps, 2>(*this, stream);
  }
}

void SpareBitsClear::cuda(Stream stream) const {
  launch(spare_bits_clear, *this, stream, {.threads = 1 << lane_shift(*this)});
}

}  // namespace torchpqc

// ML-KEM's samplers on a GPU. SampleNTT (FIPS 203, Algorithm 7) is rejection sampling from SHAKE128
// of a public seed, so its time may vary. Each polynomial of the matrix gets a thread, or in a
// small batch a warp. SamplePolyCBD (Algorithm 8) gives each polynomial a warp, with eight
// neighbouring coefficients in each lane.
#include "encode/warp.cuh"
#include "keccak/warp.cuh"
#include "sample/binomial.cuh"

namespace torchpqc {
namespace {

using namespace keccak;

constexpr int kCandidates = kShake128Rate * 8 / 12;  // In a block of SHAKE128.

// Word i of the one block that the entry at (blockIdx.z, blockIdx.y) absorbs.
TORCHPQC_DEVICE uint64_t first_block(const SampleUniform& k, const uint8_t* seed, int i) {
  if (i < 4) return k.public_seed(reinterpret_cast<const uint64_t*>(seed)[i]);
  if (i == 4) return k.position(blockIdx.z, blockIdx.y) | kShakePad << 16;
  return i == kShake128Rate / 8 - 1 ? kLastBit : 0;
}

TORCHPQC_DEVICE int16_t* entry(const SampleUniform& k, uint32_t row) {
  return k.out[row] + (blockIdx.z * k.k + blockIdx.y) * kN;
}

// Squeezes until a polynomial that has `filled` coefficients is complete.
TORCHPQC_DEVICE void complete_vartime(WarpState& state, int16_t* poly, int filled) {
  while (filled < kN) {
    state.permute();
#pragma unroll
    for (int first = 0; first < kCandidates; first += kWarp) {
      const int candidate = first + state.lane, word = 12 * candidate / 64,
                bit = 12 * candidate % 64;
      const uint64_t low = state.from(state.word, word), high = state.from(state.word, word + 1);
      const int x = (low >> bit | high << 1 << (63 - bit)) & 0xfff;
      const bool good = candidate < kCandidates && x < kQ;
      const uint32_t accepted = __ballot_sync(kWholeWarp, good);
      const int at = filled + __popc(accepted & ((1u << state.lane) - 1));
      if (good && at < kN) poly[at] = x;
      filled += __popc(accepted);
    }
  }
}

__global__ void __launch_bounds__(kBlock) uniform_by_warp_vartime(const SampleUniform k) {
  const uint32_t row = row_of_thread(k, 5);
  WarpState state;
  state.word = first_block(k, k.seed[row], state.lane);
  complete_vartime(state, entry(k, row), 0);
}

// Each thread collects a polynomial in shared memory, which limits the size of a block.
constexpr int kUniformBlock = 64;

__global__ void __launch_bounds__(kUniformBlock) uniform_by_thread_vartime(const SampleUniform k) {
  constexpr int kSlack = 8;  // Candidates between two checks for a full polynomial.
  __shared__ uint4 collected[kUniformBlock][(kN + kSlack) / 8];
  __shared__ uint64_t handed_over[kUniformBlock / kWarp][kWarp];
  const int lane = threadIdx.x % kWarp, first_thread = threadIdx.x - lane;
  const auto poly_of = [&](int thread) { return reinterpret_cast<int16_t*>(collected[thread]); };
  const uint32_t row = row_of_thread(k);

  ThreadState state;
  const uint8_t* seed = k.seed[row];
#pragma unroll
  for (int i = 0; i < kWords; ++i) state.word[i] = first_block(k, seed, i);
  char* const bytes = reinterpret_cast<char*>(collected);
  const int begin = threadIdx.x * sizeof collected[0], end = begin + 2 * kN;
  int at = begin;
#pragma unroll 1
  for (int block = 0; block < 3; ++block) {
    state.permute();
#pragma unroll
    for (int i = 0; i < kCandidates; ++i) {
      const auto half = [&](int n) { return uint32_t(state.word[n / 2] >> 32 * (n % 2)); };
      // A pair of candidates has three bytes. Repeating the middle one puts them at the word's
      // ends.
      const int first = 3 * (i / 2);
      const uint32_t pair =
          __byte_perm(half(first / 4), half(first / 4 + 1), 0x2110 + first % 4 * 0x1111);
      const int x = i % 2 ? pair >> 20 : pair & 0xfff;
      *reinterpret_cast<int16_t*>(bytes + at) = x;
      if (x < kQ) at += 2;
      if (i % kSlack == kSlack - 1 && at > end) at = end;
    }
  }

  // Three blocks fall short for one polynomial in 120. The warp finishes those together, in a
  // sixth of the instructions that another permutation in every thread would take.
  for (uint32_t rest = __ballot_sync(kWholeWarp, at < end); rest != 0; rest &= rest - 1) {
    const int owner = __ffs(rest) - 1;
    uint64_t* words = handed_over[threadIdx.x / kWarp];
    if (lane == owner) {
#pragma unroll
      for (int i = 0; i < kWords; ++i) words[i] = state.word[i];
    }
    __syncwarp();
    WarpState shared;
    shared.word = lane < kWords ? words[lane] : 0;
    const int filled = __shfl_sync(kWholeWarp, (at - begin) / 2, owner);
    complete_vartime(shared, poly_of(first_thread + owner), filled);
    __syncwarp();
  }
  __syncwarp();

  const uint64_t mine = reinterpret_cast<uint64_t>(entry(k, row));
#pragma unroll 8
  for (int owner = 0; owner < kWarp; ++owner) {
    auto* to = reinterpret_cast<uint4*>(__shfl_sync(kWholeWarp, mine, owner));
    to[lane] = collected[first_thread + owner][lane];
  }
}

template <int Eta>
__global__ void __launch_bounds__(kBlock) sample_binomial(const SampleBinomial k) {
  const Warp warp;
  if (warp.row >= k.rows) return;
  warp.store(k.out[warp.row], binomial(warp.fields<2 * Eta>(k.in[warp.row])));
}

}  // namespace

void SampleUniform::cuda(Stream stream) const {
  if (warp_per_state) {
    launch(uniform_by_warp_vartime, *this, stream, {.threads = kWarp, .y = k, .z = k});
  } else {
    launch(uniform_by_thread_vartime, *this, stream, {.y = k, .z = k, .block = kUniformBlock});
  }
}

void SampleBinomial::cuda(Stream stream) const {
  with_constant<1, kMaxEta>(
      eta, [&](auto e) { launch(sample_binomial<e.value>, *this, stream, kWarpPerRow); });
}

}  // namespace torchpqc

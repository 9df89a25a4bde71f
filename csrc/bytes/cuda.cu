// Concatenating, comparing, selecting, filling and wiping rows of bytes on a GPU.
//
// A row gets a group of 2 to 32 neighbouring lanes, by its length. The lanes take the row's pieces
// in turn, so that their accesses coalesce. A piece has 16 bytes if the size and the addresses
// allow that, and otherwise one byte, or eight in a comparison. A whole block takes a row in
// `constant` and `wipe`, and in a comparison of 64 KiB or more.
//
// Comparing and selecting are the last step of the Fujisaki-Okamoto transform with implicit
// rejection, so neither may reveal the outcome. Each lane ORs together the XORs of its pieces, the
// group ORs its lanes, and the result becomes a mask. No branch or address depends on the bytes.
#include "bytes/kernels.h"
#include "common/launch.cuh"
#include "common/secret.h"
#include "common/unaligned.cuh"

namespace torchpqc {
namespace {

// A row gets 2^shift lanes: enough that each has a few 16-byte pieces, and a warp at most.
TORCHPQC_SHARED int lane_shift(int bytes) {
  int shift = 1;
  while (shift < 5 && 128 << shift <= bytes) ++shift;
  return shift;
}

// Calls body(piece, at) for each of this lane's pieces of `bytes` bytes. `piece` is zero, and its
// type gives the width: a vector if the size and the addresses allow, else a byte.
template <class Body, class... Addresses>
TORCHPQC_DEVICE void for_each_piece(int shift, int bytes, Body body, Addresses... addresses) {
  const int lane = threadIdx.x & ((1 << shift) - 1);
  if (all_aligned(16, bytes, addresses...)) {
#pragma unroll 1
    for (int at = 16 * lane; at < bytes; at += 16 << shift) body(uint4{}, at);
  } else {
#pragma unroll 1
    for (int at = lane; at < bytes; at += 1 << shift) body(uint8_t{}, at);
  }
}

template <class Piece>
TORCHPQC_DEVICE Piece read(Piece, const uint8_t* from) {
  return *reinterpret_cast<const Piece*>(from);
}

template <class Piece>
TORCHPQC_DEVICE void write(uint8_t* to, Piece piece) {
  *reinterpret_cast<Piece*>(to) = piece;
}

TORCHPQC_DEVICE uint32_t differing_bits(uint4 a, uint4 b) {
  return (a.x ^ b.x) | (a.y ^ b.y) | (a.z ^ b.z) | (a.w ^ b.w);
}

template <class Word>
TORCHPQC_DEVICE Word choose(uint32_t mask, Word yes, Word no) {
  return (yes & mask) | (no & ~mask);
}
TORCHPQC_DEVICE uint4 choose(uint32_t mask, uint4 yes, uint4 no) {
  return {choose(mask, yes.x, no.x), choose(mask, yes.y, no.y), choose(mask, yes.z, no.z),
          choose(mask, yes.w, no.w)};
}

// Rows this long get a whole block for a comparison.
constexpr int kLongRow = 1 << 16, kLongShift = 10;

// Returns all ones in every lane of the row if the strings are equal, and otherwise zero.
TORCHPQC_DEVICE uint32_t mask_if_equal(int shift, const uint8_t* a, const uint8_t* b, int bytes) {
  uint32_t difference = 0;
  const int lane = threadIdx.x & ((1 << shift) - 1);
  if (all_aligned(16, bytes, a, b)) {
#pragma unroll 4
    for (int at = 16 * lane; at < bytes; at += 16 << shift) {
      difference |= differing_bits(read(uint4{}, a + at), read(uint4{}, b + at));
    }
  } else {
    // The first word and the last two need care, and the loads of all others can overlap.
    uint64_t bits = 0;
#pragma unroll 4
    for (int at = 8 + 8 * lane; at + 16 <= bytes; at += 8 << shift) {
      bits |= read_inside(a + at) ^ read_inside(b + at);
    }
#pragma unroll 1
    for (int end = lane; end < 3; end += 1 << shift) {
      const int at = end == 0 ? 0 : bytes - 8 * end;
      bits |= read_edge(a, bytes, at) ^ read_edge(b, bytes, at);
    }
    difference = uint32_t(bits) | uint32_t(bits >> 32);
  }
  if (shift == kLongShift) {
    __shared__ uint32_t of_warps[kWarp];
    difference = or_lanes(difference, 5);
    if (lane % kWarp == 0) of_warps[lane / kWarp] = difference;
    __syncthreads();
    difference = of_warps[lane % kWarp], shift = 5;
  }
  return mask_if_zero(or_lanes(difference, shift));
}

__global__ void __launch_bounds__(kBlock) concat(const __grid_constant__ Concat k) {
  const int shift = lane_shift(k.bytes);
  const uint32_t row = row_of_thread(k, shift);
  uint8_t* to = k.out[row];
  for (int p = 0; p < k.parts; to += k.part_bytes[p++]) {
    const uint8_t* from = k.part[p][row];
    const auto copy = [&](auto piece, int at) { write(to + at, read(piece, from + at)); };
    for_each_piece(shift, k.part_bytes[p], copy, to, from);
  }
}

TORCHPQC_SHARED int comparing_shift(int bytes) {
  return bytes >= kLongRow ? kLongShift : lane_shift(bytes);
}

Grid comparing_grid(int bytes) {
  const int threads = 1 << comparing_shift(bytes);
  return {.threads = threads, .block = threads > kBlock ? threads : kBlock};
}

__global__ void __launch_bounds__(1 << kLongShift) equal(const Equal k) {
  const int shift = comparing_shift(k.bytes);
  const uint32_t row = row_of_thread(k, shift);
  *k.out[row] = mask_if_equal(shift, k.a[row], k.b[row], k.bytes) & 1;
}

__global__ void __launch_bounds__(1 << kLongShift) select_if_equal(const SelectIfEqual k) {
  const int shift = comparing_shift(k.compared_bytes);
  const uint32_t row = row_of_thread(k, shift);
  const uint32_t mask = mask_if_equal(shift, k.a[row], k.b[row], k.compared_bytes);
  const uint8_t *yes = k.value[row], *no = k.otherwise[row];
  uint8_t* to = k.out[row];
  const auto select = [&](auto piece, int at) {
    write(to + at, choose(mask, read(piece, yes + at), read(piece, no + at)));
  };
  for_each_piece(shift, k.selected_bytes, select, to, yes, no);
}

__global__ void __launch_bounds__(kBlock) constant(const __grid_constant__ Constant k) {
  for (int at = threadIdx.x; at < k.bytes; at += kBlock) k.out[blockIdx.x][at] = k.value[at];
}

__global__ void __launch_bounds__(kBlock) wipe(const Wipe k) {
  const int64_t begin = k.start_of(blockIdx.x);
  const int bytes = k.start_of(blockIdx.x + 1) - begin;
  uint8_t* to = reinterpret_cast<uint8_t*>(k.buffer) + begin;
  for_each_piece(7, bytes, [&](auto zeros, int at) { write(to + at, zeros); }, to);
}
static_assert(kBlock == 1 << 7);

}  // namespace

void Concat::cuda(Stream stream) const {
  launch(concat, *this, stream, {.threads = 1 << lane_shift(bytes)});
}
void Equal::cuda(Stream stream) const { launch(equal, *this, stream, comparing_grid(bytes)); }
void SelectIfEqual::cuda(Stream stream) const {
  launch(select_if_equal, *this, stream, comparing_grid(compared_bytes));
}
void Constant::cuda(Stream stream) const { launch(constant, *this, stream, {.threads = kBlock}); }
void Wipe::cuda(Stream stream) const { launch(wipe, *this, stream, {.threads = kBlock}); }

}  // namespace torchpqc

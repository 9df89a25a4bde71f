// The steps of FrodoKEM and plain LWE that work on single residues, on a GPU: sampling noise from a
// cumulative table, packing, unpacking, the range check and decryption. kernels.h has the formats.
//
// Except in lwe_decrypt, a warp takes 32 neighbouring items of a row at a time, and each lane has
// one item: eight samples or fields. In a small batch, several warps divide a long row.
//
// A field has at most 17 bits, since q <= 65,537. A packed row has at most 2^23 items of that many
// bytes, so its offsets stay below 2^28.
#include <algorithm>
#include <cstring>

#include "common/launch.cuh"
#include "common/ptx.cuh"
#include "residues/kernels.h"

namespace torchpqc {
namespace {

// Reads Count words from any address.
template <int Count>
TORCHPQC_DEVICE void read_words(const void* from, uint32_t (&x)[Count]) {
  using Vector = std::conditional_t<Count == 2, uint2, uint4>;
  if (all_aligned(sizeof(Vector), from)) {
    constexpr int kVectors = 4 * Count / sizeof(Vector);
    Vector vectors[kVectors];
    unrolled<kVectors>([&](int i) { vectors[i] = static_cast<const Vector*>(from)[i]; });
    memcpy(x, vectors, sizeof x);
  } else {
    unrolled<Count>(
        [&](int i) { x[i] = read_word(static_cast<const uint8_t*>(from), sizeof x, 4 * i); });
  }
}

// Reads the eight fields of item i. They fill at most 17 bytes and start at most 3 bytes into an
// aligned word, so five words hold them. Out: 0 <= field < 2^bits < 2q.
TORCHPQC_DEVICE void read_item(const uint8_t* string, int size, int bits, int i,
                               int32_t (&fields)[8]) {
  const int skew = uintptr_t(string + i * bits) % 4, at = i * bits - skew;
  uint32_t x[6] = {};
  if (at >= 0 && at + 20 <= size) {
    unrolled<5>([&](int j) { x[j] = reinterpret_cast<const uint32_t*>(string + at)[j]; });
  } else {
    unrolled<5>([&](int j) { x[j] = read_word(string, size, at + 4 * j); });
  }
  const auto drop = [&](int count) {
    unrolled<5>([&](int j) { x[j] = __funnelshift_l(x[j + 1], x[j], count); });
  };
  unrolled<5>([&](int j) { x[j] = __byte_perm(x[j], 0, 0x0123); });
  drop(8 * skew);
  unrolled<8>([&](int j) { fields[j] = x[0] >> (32 - bits), drop(bits); });
}

// For each threshold t, 2^15 - 1 - t in both halves of a word, or 0 if that would be negative.
struct SampleWithOffsets : SampleTable {
  Table<uint32_t, NoiseTable::kMaxThresholds> offsets;
};

// Draws eight samples from the 16-bit halves of four words, and returns them as signed bytes.
// A half's rest, which is its upper 15 bits, and an offset are both below 2^15. Their sum thus
// stays within the half, and sets its top bit exactly if the rest exceeds the threshold. Each such
// bit adds 255 to its byte, and the inverse of 255 modulo 2^32 turns those sums into counts. There
// are at most 32 thresholds, so neither a count nor subtracting it from 0x80 carries into the next
// byte.
TORCHPQC_DEVICE uint2 draw_from_halves(const SampleWithOffsets& k, const uint32_t (&x)[4]) {
  constexpr uint32_t kOnes = 0x01010101, kTops = 0x80 * kOnes, kInverseOf255 = -kOnes;
  uint32_t rests[4], samples[2] = {};
  unrolled<4>([&](int i) { rests[i] = x[i] >> 1 & 0x7fff7fff; });
#pragma unroll
  for (int j = 0; j < NoiseTable::kMaxThresholds; ++j) {
    if (j % 2 == 0 && j >= k.table.thresholds) break;
    const uint32_t offset = k.offsets.at[j];
    unrolled<2>([&](int i) {
      samples[i] += ptx::signs_of_halves(rests[2 * i] + offset, rests[2 * i + 1] + offset);
    });
  }
  unrolled<2>([&](int i) {
    samples[i] *= kInverseOf255;
    const uint32_t negative = (__byte_perm(x[2 * i], x[2 * i + 1], 0x6420) & kOnes) * 0xff;
    samples[i] ^= (samples[i] ^ (kTops - samples[i]) ^ kTops) & negative;
  });
  return {samples[0], samples[1]};
}

// Every do_item does item i of a row. All lanes call it, also those past the last item.

TORCHPQC_DEVICE void do_item(const SampleWithOffsets& k, uint32_t row, int i) {
  if (k.wide.size || 8 * i + 8 > k.count || !all_aligned(8, k.narrow[row])) {
    if (i < k.items) k.item(row, i);
  } else if (k.word_bytes == 2) {
    uint32_t x[4];
    read_words(k.in[row] + 16 * i, x);
    reinterpret_cast<uint2*>(k.narrow[row])[i] = draw_from_halves(k, x);
  } else {
    uint32_t x[8];
    read_words(k.in[row] + 32 * i, x);
    k.table.draw(x);
    reinterpret_cast<uint2*>(k.narrow[row])[i] = {gather_bytes(x, 0), gather_bytes(x + 4, 0)};
  }
}

// The bytes pass through shared memory, so that the warp can write whole words.
// If q is a power of two, it divides 2^32, and the sum may wrap. Otherwise the value is first
// shrunk to [0, 3q / 2). The noise is an int8 and the message's term is below q, so the sum lies
// in [-128, 2^18).
TORCHPQC_DEVICE void do_item(const PackNoisy& k, uint32_t row, int i) {
  constexpr int kMaxBits = 17;
  __shared__ uint32_t tiles[kBlock / kWarp][kMaxBits * kWarp / 4];
  uint32_t* const tile = tiles[threadIdx.x / kWarp];
  const int lane = threadIdx.x % kWarp, bits = k.modulus.bits, mine = umin(i, k.items - 1);
  uint32_t x[8], noise[2], stream[5] = {};
  read_words(k.values[row] + 8 * mine, x);
  read_words(k.noise[row] + 8 * mine, noise);
  if (!k.modulus.wraps()) unrolled<8>([&](int j) { x[j] = k.modulus.shrink(x[j]); });
  unrolled<8>([&](int j) { x[j] += int8_t(noise[j / 4] >> 8 * (j % 4)); });
  if (k.message_bits) {
    const uint32_t parts = k.message_parts(row, mine);
    unrolled<8>([&](int j) { x[j] += k.encoded(parts, j); });
  }
  if (!k.modulus.wraps()) unrolled<8>([&](int j) { x[j] = k.modulus.reduce(x[j]); });
  unrolled<8>([&](int j) {  // The last field goes in first, from the top.
    unrolled<4>(
        [&](int w) { stream[4 - w] = __funnelshift_r(stream[4 - w], stream[3 - w], bits); });
    stream[0] = __funnelshift_r(stream[0], x[7 - j], bits);
  });
  uint8_t* const bytes = reinterpret_cast<uint8_t*>(tile) + bits * lane;
  unrolled<kMaxBits>([&](int j) {
    if (j < bits) bytes[j] = stream[j / 4] >> (24 - j % 4 * 8);
  });
  __syncwarp();
  const int first = (i - lane) * bits;
  uint8_t* const to = k.out[row] + first;
  if (i - lane + kWarp <= k.items && all_aligned(4, to)) {
    unrolled<(kMaxBits + 3) / 4>([&](int j) {
      const int w = kWarp * j + lane;
      if (w < 8 * bits) reinterpret_cast<uint32_t*>(to)[w] = tile[w];
    });
  } else {
#pragma unroll 1
    for (int w = lane; w < 8 * bits; w += kWarp) write_word(to, k.out.size - first, 4 * w, tile[w]);
  }
  __syncwarp();
}

TORCHPQC_DEVICE void do_item(const UnpackResidues& k, uint32_t row, int i) {
  if (i >= k.items) return;
  int32_t x[8];
  read_item(k.in[row], k.in.size, k.modulus.bits, i, x);
  unrolled<8>([&](int j) { x[j] = k.modulus.lift(x[j] - k.modulus.q); });
  int32_t* const to = k.out[row] + 8 * i;
  if (all_aligned(16, to)) {
    unrolled<2>([&](int j) {
      reinterpret_cast<int4*>(to)[j] = {x[4 * j], x[4 * j + 1], x[4 * j + 2], x[4 * j + 3]};
    });
  } else {
    unrolled<8>([&](int j) { to[j] = x[j]; });
  }
}

// A range check starts from a true verdict, which any faulty item clears.
struct SetTrue : Items {
  Rows<bool> out;
};

TORCHPQC_DEVICE void do_item(const SetTrue& k, uint32_t row, int i) {
  if (i == 0) *k.out[row] = true;
}

TORCHPQC_DEVICE void do_item(const ResiduesInRange& k, uint32_t row, int i) {
  int32_t fields[8], margins = 0;
  read_item(k.in[row], k.in.size, k.modulus.bits, umin(i, k.items - 1), fields);
  unrolled<8>([&](int j) { margins |= k.modulus.q - 1 - fields[j]; });
  if (declassify(margins >> 31, "public keys and ciphertexts are public")) *k.out[row] = false;
}

// The gridDim.y warps of a row take turns at it, 32 items at a time.
template <class Kernel>
__global__ void __launch_bounds__(kBlock) by_item(const __grid_constant__ Kernel k) {
  const uint32_t row = row_of_warp();
  if (row >= k.rows) return;
#pragma unroll 1
  for (int first = blockIdx.y * kWarp; first < k.items; first += gridDim.y * kWarp) {
    do_item(k, row, first + threadIdx.x % kWarp);
  }
}

template <class Kernel>
void launch_items(const Kernel& k, Stream stream) {
  const int pieces = std::min<int>((k.items - 1) / kWarp, kEnoughWarps / k.rows) + 1;
  launch(by_item<Kernel>, k, stream, {.threads = kWarp, .y = pieces});
}

// A block has eight rows of u, and each warp multiplies one of them by all 2^Shift rows of s.
// Lane l sums the terms of items l, l + 32 and so on, and the warp then adds up its lanes.
//
// If q is a power of two, it divides 2^16, so a lane's sum may wrap and its low 16 bits suffice.
// Otherwise a term is below 2^15 * 2^17 in absolute value. A lane has at most 2^12 terms, since
// n <= 2^17, so its sum stays below 2^44, which reduce_wide accepts. Either way a lane contributes
// at most 2^16 to the warp's total, which is at most 2^21.
template <int Shift, bool Wraps>
__global__ void __launch_bounds__(8 * kWarp, 1) lwe_decrypt(const __grid_constant__ LweDecrypt k) {
  __shared__ uint32_t parts[8 << Shift];
  const uint32_t row = blockIdx.x;
  const int lane = threadIdx.x % kWarp, warp = threadIdx.x / kWarp;
  const int u_row = umin(8 * blockIdx.y + warp, (k.entries >> Shift) - 1);
  const uint8_t *const u = k.u[row], *const s = k.s[row];
  using Sum = std::conditional_t<Wraps, uint32_t, int64_t>;
  Sum sums[1 << Shift] = {};
#pragma unroll 1
  for (int item = lane; item < k.n / 8; item += kWarp) {
    int32_t fields[8];
    read_item(u, k.u.size, k.modulus.bits, u_row * (k.n / 8) + item, fields);
    unrolled<1 << Shift>([&](int i) {
      uint32_t pairs[4];
      read_words(s + 2 * (k.n * i + 8 * item), pairs);
      unrolled<4>([&](int j) {
        sums[i] += Sum(int16_t(pairs[j])) * fields[2 * j];
        sums[i] += Sum(int32_t(pairs[j]) >> 16) * fields[2 * j + 1];
      });
    });
  }
  int32_t product = 0;  // Lane i keeps the product with row i of s.
  unrolled<1 << Shift>([&](int i) {
    const uint32_t mine = Wraps ? sums[i] & 0xffff : k.modulus.reduce_wide(sums[i]);
    const int32_t total = __reduce_add_sync(kWholeWarp, mine);
    product = lane == i ? total : product;
  });
  if (lane < 1 << Shift) {
    const int position = (warp << Shift) + lane;
    parts[position] = k.round(row, (u_row << Shift) + lane, product)
                      << position % 8 * k.message_bits;
  }
  __syncthreads();
  const int eighth = (blockIdx.y << Shift) + warp;
  if (warp >= 1 << Shift || 8 * eighth >= k.entries) return;
  const uint32_t all = __reduce_xor_sync(kWholeWarp, lane < 8 ? parts[8 * warp + lane] : 0);
  if (lane == 0) k.write(row, eighth, all);
}

}  // namespace

void SampleTable::cuda(Stream stream) const {
  const auto offset = [&](int j) {
    return (0x7fff - std::min(table.threshold[j], 0x7fffu)) * 0x10001;
  };
  launch_items(SampleWithOffsets{*this, tabulate<uint32_t, NoiseTable::kMaxThresholds>(offset)},
               stream);
}

void PackNoisy::cuda(Stream stream) const { launch_items(*this, stream); }
void UnpackResidues::cuda(Stream stream) const { launch_items(*this, stream); }

void ResiduesInRange::cuda(Stream stream) const {
  launch_items(SetTrue{{Batch(*this), 1}, out}, stream);
  launch_items(*this, stream);
}

void LweDecrypt::cuda(Stream stream) const {
  if (entries == 0) return;
  with_constant<0, 3>(secret_shift, [&](auto shift) {
    launch(modulus.wraps() ? lwe_decrypt<shift.value, true> : lwe_decrypt<shift.value, false>,
           *this, stream,
           {.y = ((entries >> shift.value) + 7) / 8, .block = 8 * kWarp, .rows_in_block = 1});
  });
}

}  // namespace torchpqc

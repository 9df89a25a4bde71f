// What each wrapper of csrc/common/ptx.cuh means, in plain C++. It comes first on the include path.
#pragma once

#include <cuda_runtime.h>
#include <wmmintrin.h>

#include <utility>
#include <vector>

namespace torchpqc::ptx {

template <int TruthTable>
inline uint32_t lop3(uint32_t a, uint32_t b, uint32_t c) {
  uint32_t result = 0;
#pragma GCC unroll 8
  for (int i = 0; i < 8; ++i) {
    if (TruthTable >> i & 1) result |= (i & 4 ? a : ~a) & (i & 2 ? b : ~b) & (i & 1 ? c : ~c);
  }
  return result;
}

inline uint32_t signs(uint32_t x) { return (x >> 7 & 0x01010101) * 255; }

inline uint32_t signs_of_halves(uint32_t first, uint32_t second) {
  return signs(__byte_perm(first, second, 0x7531));
}

// Adds the products of a's rows and b's columns, over the eight words of each. It touches nothing
// of the kernel's but registers, and sanitizers would make it many times slower.
template <class A, class B>
__attribute__((no_sanitize("address", "undefined", "thread"), noinline)) void mma(
    uint32_t (&c)[4], const uint64_t (*lanes)[6], int g, int q) {
  constexpr bool kBits = std::is_same_v<A, bool>;
  for (int i = 0; i < 4; ++i) {
    int sum = 0;
#pragma GCC unroll 8
    for (int k = 0; k < 8; ++k) {
      const uint32_t x = lanes[4 * g + k % 4][k / 4 * 2 + i / 2];
      const uint32_t y = lanes[4 * (2 * q + i % 2) + k % 4][4 + k / 4];
      if (kBits) sum += __builtin_popcount(x & y);
#pragma GCC unroll 4
      for (int bit = 0; bit < 32 * !kBits; bit += 8) sum += A(x >> bit) * B(y >> bit);
    }
    c[i] += sum;
  }
}

template <class A, class B>
void mma(uint32_t (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1, emulator::Site site) {
  const auto* lanes = emulator::meet_warp(~0u, {a[0], a[1], a[2], a[3], b0, b1}, site);
  mma<A, B>(c, reinterpret_cast<const uint64_t (*)[6]>(lanes), threadIdx.x % 32 / 4,
            threadIdx.x % 4);
}

inline void mma_s8_u8(uint32_t (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1,
                      emulator::Site site = emulator::Site::current()) {
  mma<int8_t, uint8_t>(c, a, b0, b1, site);
}

inline void mma_s8_u8(uint32_t (&c)[4], const uint32_t (&a)[2], uint32_t b,
                      emulator::Site site = emulator::Site::current()) {
  mma_s8_u8(c, {a[0], a[1], 0, 0}, b, 0, site);
}

inline void mma_u8_s8(uint32_t (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1,
                      emulator::Site site = emulator::Site::current()) {
  mma<uint8_t, int8_t>(c, a, b0, b1, site);
}

inline void mma_u8_u8(uint32_t (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1,
                      emulator::Site site = emulator::Site::current()) {
  mma<uint8_t, uint8_t>(c, a, b0, b1, site);
}

inline void mma_bits(uint32_t (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1,
                     emulator::Site site = emulator::Site::current()) {
  mma<bool, bool>(c, a, b0, b1, site);
}

inline uint32_t transpose_halves(uint32_t x, emulator::Site site = emulator::Site::current()) {
  const auto* lanes = emulator::meet_warp(~0u, {x}, site);
  const int g = threadIdx.x % 32 / 4, q = threadIdx.x % 4;
  const auto at = [&](int row) { return uint16_t(lanes[4 * row + g / 2][0] >> 16 * (g % 2)); };
  return at(2 * q) | uint32_t(at(2 * q + 1)) << 16;
}

// No barrier comes within a chain, so all fibers can share one flag. Being thread_local keeps it
// out of what races.cpp takes for shared memory.
inline thread_local uint32_t carry_flag;

template <bool In>
inline void add_carrying(uint32_t& r, uint32_t x) {
  const uint64_t sum = uint64_t(r) + x + (In ? carry_flag : 0);
  r = sum, carry_flag = sum >> 32;
}

template <bool In>
inline void subtract_borrowing(uint32_t& r, uint32_t x) {
  const uint64_t difference = uint64_t(r) - x - (In ? carry_flag : 0);
  r = difference, carry_flag = difference >> 63;
}

template <bool In>
inline void mad_carrying(uint32_t& low, uint32_t& high, uint32_t a, uint32_t b) {
  const uint64_t product = uint64_t(a) * b;
  add_carrying<In>(low, product);
  add_carrying<true>(high, product >> 32);
}

constexpr bool kHasClmad = true;

inline void clmad(uint64_t& low, uint64_t& high, uint64_t a, uint64_t b) {
  const __m128i product = _mm_clmulepi64_si128(_mm_cvtsi64_si128(a), _mm_cvtsi64_si128(b), 0);
  low ^= product[0], high ^= product[1];
}

// Copies land as late as they may.
inline std::vector<std::pair<uint64_t*, const uint64_t*>> pending_copies[1024];

inline void copy_async(uint64_t* to, const uint64_t* from) {
  pending_copies[threadIdx.x].emplace_back(to, from);
}

inline void await_copies() {
  for (const auto& [to, from] : std::exchange(pending_copies[threadIdx.x], {})) *to = *from;
}

// It reads, so that an address outside a row is found.
inline void prefetch(const void* from) {
  [[maybe_unused]] char x = *static_cast<const volatile char*>(from);
}

inline uint64_t* dynamic_shared() { return emulator::dynamic_shared; }

}  // namespace torchpqc::ptx

// ML-KEM's encodings as ops of their own on a GPU: ByteEncode and ByteDecode (FIPS 203, Algorithms
// 5 and 6), Compress and Decompress (section 4.2.1), and the modulus check (section 7.2). Unlike
// ByteDecode, unpacking does not reduce 12-bit values modulo q.
//
// A warp has one row. Lane l holds coefficients 8l to 8l + 7 of a polynomial, which at D bits each
// are bytes D l to D l + D - 1 of its encoding. warp.cuh moves those bytes, and modular.cuh has the
// arithmetic with its bounds. D is a template argument, so that the fields' positions are
// constants.
#include "encode/modular.cuh"

namespace torchpqc {
namespace {

template <int D>
__global__ void __launch_bounds__(kBlock) pack_polys(const Pack k) {
  const Warp warp;
  if (warp.row >= k.rows) return;
  warp.pack<D>(k.out[warp.row], low_bits<D>(warp.load(k.in[warp.row])));
}

template <int D>
__global__ void __launch_bounds__(kBlock) unpack_polys(const Unpack k) {
  const Warp warp;
  if (warp.row >= k.rows) return;
  warp.store(k.out[warp.row], warp.unpack<D>(k.in[warp.row]));
}

template <int D>
__global__ void __launch_bounds__(kBlock) compress_polys(const Compress k) {
  const Warp warp;
  if (warp.row >= k.rows) return;
  const Poly f = warp.load(k.in[warp.row]);
  warp.store(k.out[warp.row],
             k.inverse ? decompress<D>(low_bits<D>(f)) : low_bits<D>(compress<D>(f).unmasked()));
}

__global__ void __launch_bounds__(kBlock) is_reduced(const IsReduced k) {
  const Warp warp;
  if (warp.row >= k.rows) return;
  const uint8_t* bytes = k.in[warp.row];
  uint32_t room = 0;  // For 0 <= x < 2^12, q - 1 - x has its top bit set exactly if x >= q.
#pragma unroll 3
  for (int j = 0; j < k.polys; ++j) {
    const Poly f = warp.unpack<12>(bytes + j * packed_bytes(12));
#pragma unroll
    for (const int32_t x : f.c) room |= kQ - 1 - x;
  }
  const uint32_t faults = __reduce_add_sync(kWholeWarp, room >> 31);
  // At most 32 lanes report a fault, so subtracting 1 sets the top bit only if none does.
  if (warp.lane == 0) *k.out[warp.row] = (faults - 1) >> 31;
}

}  // namespace

void Pack::cuda(Stream stream) const {
  with_constant<1, kMaxPackedBits>(
      bits, [&](auto d) { launch(pack_polys<d.value>, *this, stream, kWarpPerRow); });
}

void Unpack::cuda(Stream stream) const {
  with_constant<1, kMaxPackedBits>(
      bits, [&](auto d) { launch(unpack_polys<d.value>, *this, stream, kWarpPerRow); });
}

void Compress::cuda(Stream stream) const {
  with_constant<1, kMaxCompressedBits>(
      bits, [&](auto d) { launch(compress_polys<d.value>, *this, stream, kWarpPerRow); });
}

void IsReduced::cuda(Stream stream) const { launch(is_reduced, *this, stream, kWarpPerRow); }

}  // namespace torchpqc

#include "encode/encode.cuh"

namespace torchpqc {
namespace {

template <int D>
__global__ void __launch_bounds__(kBlock) pack_polys(const Pack k) {
  const Team team(k);
  pack<D>(team, k.out[team.row], low_bits<D>(team.load(k.in[team.row])));
}

template <int D>
__global__ void __launch_bounds__(kBlock) unpack_polys(const Unpack k) {
  const Team team(k);
  team.store(k.out[team.row], unpack<D>(team, k.in[team.row]));
}

template <int D>
__global__ void __launch_bounds__(kBlock) compress_polys(const Compress k) {
  const Team team(k);
  const Poly f = team.load(k.in[team.row]);
  team.store(k.out[team.row],
             k.inverse ? decompress<D>(low_bits<D>(f)) : compress<D>(canonical(f)));
}

__global__ void __launch_bounds__(kBlock) is_reduced(const IsReduced k) {
  const Team team(k);
  const uint8_t* bytes = k.in[team.row];
  uint32_t room = 0;  // Gets its top bit from a value of q or more.
  for (int j = 0; j < k.polys; ++j) {
    const Poly f = unpack<12>(team, bytes + j * packed_bytes(12));
#pragma unroll
    for (const int32_t x : f.c) room |= kQ - 1 - x;
  }
  room = or_lanes(room, 4);
  if (team.lane == 0) *k.out[team.row] = 1 - (room >> 31);
}

}  // namespace

void Pack::cuda(Stream stream) const {
  with_constant<1, kMaxPackedBits>(
      bits, [&](auto d) { launch(pack_polys<d.value>, *this, stream, kTeamPerRow); });
}

void Unpack::cuda(Stream stream) const {
  with_constant<1, kMaxPackedBits>(
      bits, [&](auto d) { launch(unpack_polys<d.value>, *this, stream, kTeamPerRow); });
}

void Compress::cuda(Stream stream) const {
  with_constant<1, kMaxCompressedBits>(
      bits, [&](auto d) { launch(compress_polys<d.value>, *this, stream, kTeamPerRow); });
}

void IsReduced::cuda(Stream stream) const { launch(is_reduced, *this, stream, kTeamPerRow); }

}  // namespace torchpqc

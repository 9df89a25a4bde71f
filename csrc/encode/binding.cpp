#include "encode/kernels.h"
#include "runtime/call.h"

namespace torchpqc {
namespace {

const Constants constants{{"max_packed_bits", kMaxPackedBits},
                          {"max_compressed_bits", kMaxCompressedBits}};

const Binding<Pack> pack("pack", [](Call& call, Pack& k) {
  k.bits = call.param("bits", 1, kMaxPackedBits);
  call.output(k.out, {packed_bytes(k.bits)});
  call.input(k.in, {kN});
});

const Binding<Unpack> unpack("unpack", [](Call& call, Unpack& k) {
  k.bits = call.param("bits", 1, kMaxPackedBits);
  call.output(k.out, {kN});
  call.input(k.in, {packed_bytes(k.bits)});
});

const Binding<Compress> compress("compress", [](Call& call, Compress& k) {
  k.bits = call.param("bits", 1, kMaxCompressedBits);
  k.inverse = call.flag("inverse");
  call.output(k.out, {kN});
  call.input(k.in, {kN});
});

const Binding<IsReduced> is_reduced("is_reduced", [](Call& call, IsReduced& k) {
  call.output(k.out, {}, kUnaligned);
  const int bytes = call.input(k.in, {kAny});
  call.require(bytes % packed_bytes(12) == 0, "a row must hold whole polynomials");
  k.polys = bytes / packed_bytes(12);
});

}  // namespace
}  // namespace torchpqc

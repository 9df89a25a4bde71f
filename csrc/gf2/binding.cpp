#include "gf2/kernels.h"
#include "runtime/call.h"

namespace torchpqc {
namespace {

const Binding<Gf2Mul> gf2_mul("gf2_mul", [](Call& call, Gf2Mul& k) {
  k.n = call.param(1, kMaxBits);
  k.method = Gf2Method(call.param(0, int(Gf2Method::kBest)));
  k.out_bytes = call.output(k.out, {kAny}, kUnaligned);
  call.require(k.out_bytes <= k.bytes(), "the output is longer than a product");
  call.input(k.a, {k.bytes()}, kUnaligned);
  call.input(k.b, {k.bytes()}, kUnaligned);
  if (call.inputs() > 2) call.input(k.addend, {k.addend_bytes = k.out_bytes}, kUnaligned);
});

const Binding<SpareBitsClear> spare_bits("spare_bits_clear", [](Call& call, SpareBitsClear& k) {
  k.n = call.param(1, kMaxBits);
  call.output(k.out, {}, kUnaligned);
  k.row_bytes = call.input(k.in, {kAny}, kUnaligned);
  call.require(k.row_bytes % ((k.n + 7) / 8) == 0, "a row must hold whole vectors");
});

}  // namespace
}  // namespace torchpqc

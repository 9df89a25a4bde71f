#include "runtime/call.h"
#include "toeplitz/kernels.h"

namespace torchpqc {
namespace {

const Binding<Tmvp> tmvp("tmvp", [](Call& call, Tmvp& k) {
  k.bits = call.param(1, 16);
  k.transposed = call.param(0, 1);
  k.method = TmvpMethod(call.param(0, int(TmvpMethod::kDp2a)));
  k.height = call.output(k.out, {kAny, kN});
  k.terms = k.transposed ? call.input(k.matrix, {kAny, k.height, kN})
                         : call.input(k.matrix, {k.height, kAny, kN});
  call.input(k.vector, {k.terms, kN});
});

const Binding<Affine> affine("affine", [](Call& call, Affine& k) {
  call.output(k.out, {kN});
  call.input(k.a, {kN});
  call.input(k.b, {kN});
  k.scale = call.param(0, UINT16_MAX);
  k.offset = call.param(0, UINT16_MAX);
  k.bits = call.param(1, 16);
  k.drop = call.param(0, k.bits - 1);
});

}  // namespace
}  // namespace torchpqc

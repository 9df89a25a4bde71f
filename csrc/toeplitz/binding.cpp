#include "runtime/call.h"
#include "toeplitz/kernels.h"

namespace torchpqc {
namespace {

const Constants constants{{"tmvp_small_bits", kSmallBits}};

const Binding<Tmvp> tmvp("tmvp", [](Call& call, Tmvp& k) {
  using enum TmvpMethod;
  k.bits = call.param("bits", 1, 16);
  k.transposed = call.flag("transposed");
  k.method = call.choice<TmvpMethod>("method", {{"native", kTensorSchoolbook},
                                                {"tensor_schoolbook", kTensorSchoolbook},
                                                {"tensor_tmvp", kTensorTmvp},
                                                {"core_tmvp", kCoreTmvp},
                                                {"dp2a", kDp2a}});
  k.height = call.output(k.out, {kAny, kN});
  k.terms = k.transposed ? call.input(k.matrix, {kAny, k.height, kN})
                         : call.input(k.matrix, {k.height, kAny, kN});
  call.input(k.vector, {k.terms, kN});
});

const Binding<Affine> affine("affine", [](Call& call, Affine& k) {
  call.output(k.out, {kN});
  call.input(k.a, {kN});
  call.input(k.b, {kN});
  k.scale = call.param("scale", 0, UINT16_MAX);
  k.offset = call.param("offset", 0, UINT16_MAX);
  k.bits = call.param("bits", 1, 16);
  k.drop = call.param("drop", 0, k.bits - 1);
});

}  // namespace
}  // namespace torchpqc

#include "poly/kernels.h"
#include "runtime/call.h"

namespace torchpqc {
namespace {

const Constants constants{{"poly_n", kN}};

const Binding<Ntt> ntt("ntt", [](Call& call, Ntt& k) {
  call.output(k.out, {kN});
  call.input(k.in, {kN});
  k.inverse = call.flag("inverse");
});

const Binding<NttDot> ntt_dot("ntt_dot", [](Call& call, NttDot& k) {
  call.output(k.out, {kN});
  if (call.flag("vectors")) {
    k.terms = call.input(k.a, {kAny, kN});
    call.input(k.b, {k.terms, kN});
  } else {
    k.terms = 1;
    call.input(k.a, {kN});
    call.input(k.b, {kN});
  }
});

const Binding<PolyAdd> poly_add("poly_add", [](Call& call, PolyAdd& k) {
  call.output(k.out, {kN});
  call.input(k.a, {kN});
  call.input(k.b, {kN});
  k.sign = call.param("sign", -1, 1);
});

}  // namespace
}  // namespace torchpqc

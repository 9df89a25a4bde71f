#include "poly/kernels.h"
#include "runtime/call.h"

namespace torchpqc {
namespace {

const Binding<Ntt> ntt("ntt", [](Call& call, Ntt& k) {
  call.output(k.out, {kN});
  call.input(k.in, {kN});
  k.inverse = call.param(0, 1);
});

// The parameter says whether a row is a vector or a single polynomial.
const Binding<NttDot> ntt_dot("ntt_dot", [](Call& call, NttDot& k) {
  call.output(k.out, {kN});
  if (call.param(0, 1)) {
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
  k.sign = call.param(-1, 1);
});

}  // namespace
}  // namespace torchpqc

#include "permutations/kernels.h"
#include "runtime/call.h"

namespace torchpqc {
namespace {

int control_bytes(int m) { return (2 * m - 1) << (m - 4); }

const Binding<Benes> benes("benes", [](Call& call, Benes& k) {
  k.m = call.param(10, 13);
  k.inverse = call.param(0, 1);
  k.count = call.param(0, 1 << k.m);
  call.output(k.out, {call.param(0, 1 << (k.m - 3))});
  call.input(k.in, {(k.count + 7) / 8});
  call.input(k.control, {control_bytes(k.m)}, 4);
});

const Binding<Argsort> argsort("argsort", [](Call& call, Argsort& k) {
  k.m = call.param(10, 13);
  call.output(k.out, {2 << k.m});
  call.output(k.distinct, {1});
  call.input(k.in, {4 << k.m});
});

const Binding<ControlBits> control_bits("control_bits", [](Call& call, ControlBits& k) {
  k.m = call.param(10, 13);
  call.output(k.out, {control_bytes(k.m)});
  call.input(k.in, {2 << k.m});
});

const Binding<SwapPivots> swap_pivots("swap_pivots", [](Call& call, SwapPivots& k) {
  call.output(k.out, {128});
  call.input(k.in, {128});
  call.input(k.pivots, {8});
});

}  // namespace
}  // namespace torchpqc

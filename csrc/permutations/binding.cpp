#include "permutations/kernels.h"
#include "runtime/call.h"

namespace torchpqc {
namespace {

constexpr int kMinM = 10, kMaxM = 13;  // A permutation has 2^m positions.

int control_bytes(int m) { return (2 * m - 1) << (m - 4); }

const Constants constants{{"permutation_min_m", kMinM}, {"permutation_max_m", kMaxM}};

const Binding<Benes> benes("benes", [](Call& call, Benes& k) {
  k.m = call.param("m", kMinM, kMaxM);
  k.inverse = call.flag("inverse");
  k.count = call.param("count", 0, 1 << k.m);
  call.output(k.out, {call.param("length", 0, 1 << (k.m - 3))});
  call.input(k.in, {(k.count + 7) / 8});
  call.input(k.control, {control_bytes(k.m)}, 4);
});

const Binding<Argsort> argsort("argsort", [](Call& call, Argsort& k) {
  k.m = call.param("m", kMinM, kMaxM);
  call.output(k.out, {2 << k.m});
  call.output(k.distinct, {1});
  call.input(k.in, {4 << k.m});
});

const Binding<ControlBits> control_bits("control_bits", [](Call& call, ControlBits& k) {
  k.m = call.param("m", kMinM, kMaxM);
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

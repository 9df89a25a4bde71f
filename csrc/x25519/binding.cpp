#include "runtime/call.h"
#include "x25519/table.h"

namespace torchpqc {
namespace {

constexpr int kWordAligned = 4;

const Constants constants{{"x25519_work_bytes", X25519::kWorkBytes}};

CurveMethod take_method(Call& call) {
  using enum CurveMethod;
  return call.choice<CurveMethod>("method",
                                  {{"native", kBest}, {"thread", kThread}, {"warp", kWarp}});
}

const Binding<X25519> x25519("x25519", [](Call& call, X25519& k) {
  k.method = take_method(call);
  k.fixed_base = call.flag("fixed_base");
  k.host_table = &x25519_table::kTable;
  call.output(k.out, {kCurveBytes}, kWordAligned);
  call.output(k.work, {X25519::kWorkBytes}, kWordAligned);
  call.input(k.scalar, {kCurveBytes}, kWordAligned);
  if (!k.fixed_base) call.input(k.point, {kCurveBytes}, kWordAligned);
});

const Binding<HasLargeOrder> order("has_large_order", [](Call& call, HasLargeOrder& k) {
  call.output(k.out, {}, kUnaligned);
  call.input(k.point, {kCurveBytes}, kWordAligned);
});

const Binding<FieldStep> field("x25519_field_step", [](Call& call, FieldStep& k) {
  using enum FieldStep::Operation;
  k.method = take_method(call);
  k.operation = call.choice<FieldStep::Operation>("operation", {{"encode", kEncode},
                                                                {"add", kAdd},
                                                                {"subtract", kSubtract},
                                                                {"multiply", kMultiply},
                                                                {"square", kSquare},
                                                                {"scale", kScale},
                                                                {"chain", kChain}});
  call.output(k.out, {kCurveBytes}, kWordAligned);
  call.input(k.a, {FieldStep::kLimbs}, kWordAligned);
  call.input(k.b, {FieldStep::kLimbs}, kWordAligned);
});

}  // namespace
}  // namespace torchpqc

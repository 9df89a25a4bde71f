#include <bit>

#include "matrix/kernels.h"
#include "runtime/call.h"

namespace torchpqc {
namespace {

const Constants constants{{"matrix_max_side", kMaxSide},
                          {"inverse_max_height", Invert::kMaxHeight}};

const Binding<Syndrome> syndrome("syndrome", [](Call& call, Syndrome& k) {
  using enum Syndrome::Method;
  k.height = call.param("height", 1, kMaxSide), k.width = call.param("width", 1, kMaxSide);
  k.first = call.flag("systematic") * k.height;
  k.method = call.choice<Syndrome::Method>(
      "method", {{"native", kBest}, {"streaming", kStreaming}, {"tensor_bits", kTensor}});
  call.output(k.out, {(k.height + 7) / 8});
  call.input(k.matrix, {k.height, k.row_bytes()});
  call.input(k.vector, {(k.first + k.width + 7) / 8});
});

const Binding<Transpose> transpose("gf2_transpose", [](Call& call, Transpose& k) {
  k.height = call.param("height", 1, kMaxSide), k.width = call.param("width", 1, kMaxSide);
  k.band_bits = std::bit_width(uint32_t(k.height - 1) / 32);
  call.output(k.out, {k.width, (k.height + 7) / 8});
  call.input(k.matrix, {k.height, k.row_bytes()});
});

const Binding<Invert> invert("gf2_inverse", [](Call& call, Invert& k) {
  k.height = call.param("height", 1, Invert::kMaxHeight);
  k.width = k.height + 32 * call.param("spare", 0, k.height >= 32);
  call.output(k.out, {k.height, (k.height + 7) / 8});
  call.output(k.pivots, {8});
  call.output(k.work, {32 * k.panels() * 4 * k.pitch()}, kVectorAligned);
  call.input(k.matrix, {k.height, k.row_bytes()});
});

}  // namespace
}  // namespace torchpqc

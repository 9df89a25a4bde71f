#include <algorithm>

#include "bytes/kernels.h"
#include "runtime/call.h"

namespace torchpqc {
namespace {

const Constants constants{{"max_parts", Concat::kMaxParts},
                          {"max_constant_bytes", Constant::kMaxBytes}};

const Binding<Concat> concat("concat", [](Call& call, Concat& k) {
  k.bytes = call.output(k.out, {kAny}, kUnaligned);
  k.parts = call.inputs();
  call.require(k.parts <= Concat::kMaxParts, "too many operands");
  int total = 0;
  for (int p = 0; p < k.parts; ++p) {
    total += k.part_bytes[p] = call.input(k.part[p], {kAny}, kUnaligned);
  }
  call.require(total == k.bytes, "the parts do not fill the output");
});

const Binding<Equal> equal("equal", [](Call& call, Equal& k) {
  call.output(k.out, {}, kUnaligned);
  k.bytes = call.input(k.a, {kAny}, kUnaligned);
  call.input(k.b, {k.bytes}, kUnaligned);
});

const Binding<SelectIfEqual> select_if_equal("select_if_equal", [](Call& call, SelectIfEqual& k) {
  k.selected_bytes = call.output(k.out, {kAny}, kUnaligned);
  k.compared_bytes = call.input(k.a, {kAny}, kUnaligned);
  call.input(k.b, {k.compared_bytes}, kUnaligned);
  call.input(k.value, {k.selected_bytes}, kUnaligned);
  call.input(k.otherwise, {k.selected_bytes}, kUnaligned);
});

const Binding<Constant> constant("constant", [](Call& call, Constant& k) {
  const auto bytes = call.list("bytes", Constant::kMaxBytes, UINT8_MAX);
  std::ranges::copy(bytes, k.value);
  call.output(k.out, {k.bytes = int(bytes.size())}, kUnaligned);
});

const Binding<Wipe> wipe("wipe", [](Call& call, Wipe& k) {
  const std::span<char> buffer = call.buffer();
  k.buffer = buffer.data(), k.bytes = buffer.size();
  call.set_rows((k.bytes + Wipe::kRowBytes - 1) / Wipe::kRowBytes);
});

}  // namespace
}  // namespace torchpqc

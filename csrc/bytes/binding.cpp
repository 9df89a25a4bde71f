#include "bytes/kernels.h"
#include "runtime/call.h"

namespace torchpqc {
namespace {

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

const Binding<Wipe> wipe("wipe", [](Call& call, Wipe& k) {
  constexpr int64_t kBytesPerRow = 16 << 10, kStep = 512;  // A step is one store of a warp.
  k.buffers = call.outputs();
  call.require(k.buffers <= Wipe::kMaxBuffers, "too many operands");
  int64_t total = 0;
  for (int i = 0; i < k.buffers; ++i) {
    const std::span<char> buffer = call.buffer();
    k.buffer[i] = buffer.data();
    total += k.bytes[i] = buffer.size();
  }
  const int64_t rows = total / kBytesPerRow + 1;
  for (int i = 0; i < k.buffers; ++i) k.share[i] = (k.bytes[i] / rows / kStep + 1) * kStep;
  call.set_rows(rows);
});

}  // namespace
}  // namespace torchpqc

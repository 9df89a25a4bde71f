#include "codes/kernels.h"
#include "runtime/call.h"

namespace torchpqc {
namespace {

void fill_constants(Call& call, ReedSolomon& k, uint8_t alpha) {
  const auto times = [&](uint8_t a, uint8_t b) { return gf256_multiply(a, b, k.modulus); };
  uint8_t powers[256] = {1};
  for (int i = 1; i < 256; ++i) {
    powers[i] = times(powers[i - 1], alpha);
    call.require((powers[i] == 1) == (i == 255), "the element does not generate a field");
  }
  uint8_t generator[sizeof k.generator + 1] = {1};
  for (int i = 1; i <= 2 * k.errors; ++i) {
    for (int j = i; j > 0; --j) generator[j] ^= times(generator[j - 1], powers[i]);
  }
  memcpy(&k.generator, generator + 1, sizeof k.generator);
  memcpy(&k.roots, powers + 1, sizeof k.roots);
  for (int j = kMaxMessage - 1; j >= 0; --j)
    k.points = k.points.pushed(powers[255 - 2 * k.errors - j]);
  memset(&k.kept, 0xff, k.errors + 1);
}

const Constants constants{{"rs_max_message_bytes", kMaxMessage},
                          {"rs_max_errors", kMaxErrors},
                          {"rm_max_copies", kMaxCopies}};

const Binding<ReedSolomon> reed_solomon("reed_solomon", [](Call& call, ReedSolomon& k) {
  k.decode = call.flag("decode");
  k.message_bytes = call.param("message_bytes", 1, kMaxMessage);
  k.errors = call.param("errors", 1, kMaxErrors);
  k.modulus = call.param("modulus", 256, 511) - 256;
  fill_constants(call, k, call.param("alpha", 2, 255));
  const int word_bytes = k.message_bytes + 2 * k.errors;
  call.output(k.out, {k.decode ? k.message_bytes : word_bytes}, kUnaligned);
  call.input(k.in, {k.decode ? word_bytes : k.message_bytes}, kUnaligned);
});

const Binding<ReedMuller> reed_muller("reed_muller", [](Call& call, ReedMuller& k) {
  k.decode = call.flag("decode");
  k.copies = call.param("copies", 1, kMaxCopies);
  k.reciprocal = uint64_t(UINT32_MAX / k.copies) + 1;
  k.flip = call.param("flip", 0, 127);
  if (k.decode) {
    k.symbols = call.output(k.out, {kAny}, kUnaligned);
    call.input(k.in, {int64_t(16) * k.copies * k.symbols}, 8);
  } else {
    const int bytes = call.output(k.out, {kAny}, 8);
    k.symbols = call.input(k.in, {kAny}, kUnaligned);
    call.require(bytes == int64_t(16) * k.copies * k.symbols, "the words do not fill the output");
    call.input(k.error, {bytes}, 8);
  }
});

}  // namespace
}  // namespace torchpqc

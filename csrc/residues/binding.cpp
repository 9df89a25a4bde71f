#include "residues/kernels.h"
#include "runtime/call.h"

namespace torchpqc {
namespace {

constexpr int kMaxFields = 1 << 26;

Modulus take_modulus(Call& call) { return Modulus::of(call.param(2, Modulus::kMax)); }

// A multiple of eight, so that fields fill whole bytes.
int take_count(Call& call, int most = kMaxFields) { return 8 * call.param(0, most / 8); }

const Binding<SampleTable> sample("sample_table", [](Call& call, SampleTable& k) {
  k.word_bytes = 2 * call.param(1, 2);
  k.count = call.param(0, kMaxRowBytes), k.items = (k.count + 7) / 8;
  call.param(0, 1) ? call.output(k.wide, {2 * k.count})
                   : call.output(k.narrow, {k.count}, kUnaligned);
  k.thresholds = call.param(0, SampleTable::kMaxThresholds);
  for (int i = 0; i < SampleTable::kMaxThresholds; ++i) {
    k.threshold[i] = i < k.thresholds ? call.param(0, INT32_MAX) : INT32_MAX;
  }
  call.input(k.in, {k.word_bytes * k.count});
});

const Binding<PackNoisy> pack("pack_noisy", [](Call& call, PackNoisy& k) {
  k.modulus = take_modulus(call), k.count = take_count(call), k.message_bits = call.param(0, 4);
  k.items = k.count / 8;
  call.output(k.out, {k.items * k.modulus.bits});
  call.input(k.values, {k.count}, 4);
  call.input(k.noise, {k.count}, kUnaligned);
  call.input(k.message, {k.items * k.message_bits});
});

const Binding<UnpackResidues> unpack("unpack_residues", [](Call& call, UnpackResidues& k) {
  k.modulus = take_modulus(call), k.items = take_count(call) / 8;
  call.output(k.out, {8 * k.items}, 4);
  call.input(k.in, {k.items * k.modulus.bits});
});

const Binding<ResiduesInRange> range("residues_in_range", [](Call& call, ResiduesInRange& k) {
  k.modulus = take_modulus(call), k.items = take_count(call) / 8;
  call.output(k.out, {}, kUnaligned);
  call.input(k.in, {k.items * k.modulus.bits});
});

const Binding<LweDecrypt> decrypt("lwe_decrypt", [](Call& call, LweDecrypt& k) {
  k.modulus = take_modulus(call), k.n = take_count(call, 1 << 17);
  k.secret_shift = call.param(0, 3), k.entries = take_count(call, 512);
  k.message_bits = call.param(1, 4);
  call.output(k.out, {k.entries / 8 * k.message_bits});
  call.input(k.s, {2 * k.n << k.secret_shift});
  call.input(k.u, {(k.entries >> k.secret_shift) * (k.n / 8) * k.modulus.bits});
  call.input(k.v, {k.entries / 8 * k.modulus.bits});
});

}  // namespace
}  // namespace torchpqc

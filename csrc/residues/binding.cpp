#include "residues/kernels.h"
#include "runtime/call.h"

namespace torchpqc {
namespace {

constexpr int kMaxFields = 1 << 26, kMaxMessageBits = 4;
constexpr int kMaxDimension = 1 << 17, kMaxEntries = 512;  // In a decryption.

Modulus take_modulus(Call& call) { return Modulus::of(call.param("q", 2, Modulus::kMax)); }

// A multiple of eight, so that fields fill whole bytes.
int take_count(Call& call, std::string_view name, int max = kMaxFields) {
  const int count = call.param(name, 0, max);
  call.require(count % 8 == 0, "residues come in multiples of eight");
  return count;
}

const Constants constants{{"max_modulus", Modulus::kMax},
                          {"max_residues", kMaxFields},
                          {"max_thresholds", NoiseTable::kMaxThresholds},
                          {"max_message_bits", kMaxMessageBits},
                          {"lwe_max_n", kMaxDimension},
                          {"lwe_max_entries", kMaxEntries}};

const Binding<SampleTable> sample("sample_table", [](Call& call, SampleTable& k) {
  k.word_bytes = call.param("word_bytes", 2, 4);
  call.require(k.word_bytes != 3, "a word has two bytes or four");
  k.count = call.param("count", 0, kMaxRowBytes), k.items = (k.count + 7) / 8;
  call.flag("as_bytes") ? call.output(k.wide, {2 * k.count})
                        : call.output(k.narrow, {k.count}, kUnaligned);
  k.table = NoiseTable::of(call.list("table", NoiseTable::kMaxThresholds, INT32_MAX));
  call.input(k.in, {k.word_bytes * k.count});
});

const Binding<PackNoisy> pack("pack_noisy", [](Call& call, PackNoisy& k) {
  k.modulus = take_modulus(call), k.count = take_count(call, "count"),
  k.message_bits = call.param("message_bits", 0, kMaxMessageBits);
  k.items = k.count / 8;
  call.output(k.out, {k.items * k.modulus.bits});
  call.input(k.values, {k.count}, 4);
  call.input(k.noise, {k.count}, kUnaligned);
  call.input(k.message, {k.items * k.message_bits});
});

const Binding<UnpackResidues> unpack("unpack_residues", [](Call& call, UnpackResidues& k) {
  k.modulus = take_modulus(call), k.items = take_count(call, "count") / 8;
  call.output(k.out, {8 * k.items}, 4);
  call.input(k.in, {k.items * k.modulus.bits});
});

const Binding<ResiduesInRange> range("residues_in_range", [](Call& call, ResiduesInRange& k) {
  k.modulus = take_modulus(call), k.items = take_count(call, "count") / 8;
  call.output(k.out, {}, kUnaligned);
  call.input(k.in, {k.items * k.modulus.bits});
});

const Binding<LweDecrypt> decrypt("lwe_decrypt", [](Call& call, LweDecrypt& k) {
  k.modulus = take_modulus(call), k.n = take_count(call, "n", kMaxDimension);
  k.secret_shift = call.param("secret_shift", 0, 3),
  k.entries = take_count(call, "entries", kMaxEntries);
  k.message_bits = call.param("message_bits", 1, kMaxMessageBits);
  call.output(k.out, {k.entries / 8 * k.message_bits});
  call.input(k.s, {2 * k.n << k.secret_shift});
  call.input(k.u, {(k.entries >> k.secret_shift) * (k.n / 8) * k.modulus.bits});
  call.input(k.v, {k.entries / 8 * k.modulus.bits});
});

}  // namespace
}  // namespace torchpqc

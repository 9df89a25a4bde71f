#include "encode/kernels.h"
#include "runtime/call.h"
#include "sample/kernels.h"

namespace torchpqc {
namespace {

const Binding<SampleUniform> uniform("sample_uniform", [](Call& call, SampleUniform& k) {
  k.k = call.param(1, kMaxMatrixSide);
  k.transposed = call.param(0, 1);
  k.warp_per_state = call.param(0, 1);
  call.output(k.out, {k.k, k.k, kN});
  call.input(k.seed, {32});
});

const Binding<SampleBinomial> binomial("sample_binomial", [](Call& call, SampleBinomial& k) {
  k.eta = call.param(1, kMaxEta);
  call.output(k.out, {kN});
  call.input(k.in, {packed_bytes(2 * k.eta)});
});

}  // namespace
}  // namespace torchpqc

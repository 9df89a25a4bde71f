#include "encode/kernels.h"
#include "runtime/call.h"
#include "sample/kernels.h"

namespace torchpqc {
namespace {

const Constants constants{{"max_eta", kMaxEta}, {"max_matrix_side", kMaxMatrixSide}};

const Binding<SampleUniform> uniform("sample_uniform", [](Call& call, SampleUniform& k) {
  k.k = call.param("k", 1, kMaxMatrixSide);
  k.transposed = call.flag("transposed");
  call.output(k.out, {k.k, k.k, kN});
  // On an H200, warps are faster up to between 3,450 and 4,600 states.
  const bool few = call.rows() * k.k * k.k < 2 * call.param("few_states", 0, kMaxRows);
  k.warp_per_state =
      call.choice<bool>("method", {{"native", few}, {"thread", false}, {"warp", true}});
  call.input(k.seed, {32});
});

const Binding<SampleBinomial> binomial("sample_binomial", [](Call& call, SampleBinomial& k) {
  k.eta = call.param("eta", 1, kMaxEta);
  call.output(k.out, {kN});
  call.input(k.in, {packed_bytes(2 * k.eta)});
});

}  // namespace
}  // namespace torchpqc

// torchpqc._C: facts about the build and the CPU. Importing it registers the kernels with torch.
#include <pybind11/pybind11.h>

#include "runtime/call.h"

namespace py = pybind11;
using torchpqc::Isa;

PYBIND11_MODULE(_C, m) {
  m.attr("compiler") = __VERSION__;
  m.attr("nvcc") = TORCHPQC_NVCC_VERSION;
  m.attr("cuda_architectures") = TORCHPQC_ARCHITECTURES;

  py::dict instruction_sets;  // Those that this CPU has, best first.
  for (const auto& [name, isa] : {std::pair{"avx512", Isa::kAvx512}, std::pair{"avx2", Isa::kAvx2},
                                  std::pair{"portable", Isa::kPortable}}) {
    if (torchpqc::cpu_supports(isa)) instruction_sets[name] = int(isa);
  }
  m.attr("instruction_sets") = instruction_sets;

  py::list kernels;
  for (const auto& entry : torchpqc::kernels()) kernels.append(entry.first);
  m.attr("kernels") = kernels;
}

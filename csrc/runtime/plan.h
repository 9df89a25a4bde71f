// A recorded run of kernels, so that a whole composition costs the host one call.
#pragma once

#include "runtime/call.h"

namespace torchpqc {

// Runs a plan, which torchpqc/ops/_plans.py writes: whether it has several streams, [buffer of
// verdicts], [mark after which they are complete], then its steps. A list is its length and then
// its items. A step is: stream, [mark to await], 1 + the mark to set afterwards or 0, kernel (its
// place in kernels()), Isa, [parameter], [output], [input]. An operand is: buffer, offset in bytes,
// Dtype, [size], [stride]. One that leaves its buffer is refused.
//
// Returns whether all verdicts are known to be true. Only a plan on several streams reads them.
bool replay(std::span<const int64_t> plan, const std::vector<Operand>& buffers,
            std::optional<Stream> stream);

}  // namespace torchpqc

// Binds a Selection, for the kernels that re-encrypt.
#pragma once

#include "encode/kernels.h"
#include "runtime/call.h"

namespace torchpqc {

// Takes the only output and the first three inputs.
inline void bind(Call& call, Selection& selection, int ciphertext_bytes) {
  call.output(selection.out, {Selection::kBytes}, kUnaligned);
  call.input(selection.ciphertext, {ciphertext_bytes});
  call.input(selection.value, {Selection::kBytes}, kUnaligned);
  call.input(selection.otherwise, {Selection::kBytes}, kUnaligned);
}

}  // namespace torchpqc

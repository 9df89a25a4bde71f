#pragma once

namespace torchpqc {

// Overwrites the stack that functions just called from the same frame have left their secrets in.
void wipe_stack();

}  // namespace torchpqc

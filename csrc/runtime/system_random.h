#pragma once

#include <cstddef>

namespace torchpqc {

// Fills data from the operating system's generator, or throws. It keeps no state.
void system_random(void* data, size_t bytes);

}  // namespace torchpqc

#include "runtime/stack.h"

#include <string.h>

void torchpqc::wipe_stack() {
  char frames[32 << 10];  // Twice the largest frame that the build lets a CPU kernel have.
  explicit_bzero(frames, sizeof frames);
}

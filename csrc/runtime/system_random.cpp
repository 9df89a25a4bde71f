#include "runtime/system_random.h"

#include <unistd.h>

#include <cerrno>
#include <system_error>

void torchpqc::system_random(void* data, size_t bytes) {
  if (getentropy(data, bytes) != 0) {
    throw std::system_error(errno, std::generic_category(), "the system gave no random bytes");
  }
}

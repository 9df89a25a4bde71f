#pragma once

#include <cstddef>

namespace torchpqc {

// CPU memory for what is too large for a thread's stack, at a multiple of 64. It comes from whoever
// links the kernels, and is not wiped.
class Borrowed {
 public:
  explicit Borrowed(size_t bytes);
  Borrowed(const Borrowed&) = delete;
  ~Borrowed();

  void* data;

 private:
  void* owner_;
};

}  // namespace torchpqc

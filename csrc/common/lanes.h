// Side streams, on which the independent steps of a plan run beside each other.
#pragma once

#include <mutex>

#include "common/kernel.h"

namespace torchpqc {

// A scope. Lane 0 is the caller's stream. The others start after what it held when the scope
// began, and it waits for them when the scope ends, so that the caller sees a single stream.
class Lanes {
 public:
  static constexpr int kMost = 4, kMostMarks = 64;

  explicit Lanes(Stream main);
  ~Lanes();

  Stream stream(int lane);
  void mark(int lane, int mark);  // Stands for all that the lane has been given so far.
  void await(int lane, int mark);

 private:
  struct Kit;
  static Kit& kit_of(Stream main);

  Kit& kit_;
  std::scoped_lock<std::mutex> lock_;
  bool started_[kMost] = {true};
};

}  // namespace torchpqc

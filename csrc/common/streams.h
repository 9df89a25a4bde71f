// Side streams, on which the independent steps of a plan run beside each other.
#pragma once

#include <mutex>

#include "common/kernel.h"

namespace torchpqc {

// A scope. Stream 0 is the caller's. The others start after what it held when the scope
// began, and it waits for them when the scope ends, so that the caller sees a single stream.
class Streams {
 public:
  static constexpr int kMost = 4, kMostMarks = 64;

  explicit Streams(Stream main);
  ~Streams();

  Stream at(int place);
  void mark(int place, int mark);  // Stands for all that the stream has been given so far.
  void await(int place, int mark);

 private:
  struct Kit;
  static Kit& kit_of(Stream main);

  Kit& kit_;
  std::scoped_lock<std::mutex> lock_;
  bool started_[kMost] = {true};
};

}  // namespace torchpqc

// Side streams, on which the independent steps of a plan run beside each other.
#pragma once

#include <mutex>
#include <span>

#include "common/kernel.h"

namespace torchpqc {

// A scope. Stream 0 is the caller's. The others start after what it held when the scope
// began, and it waits for them when the scope ends, so that the caller sees a single stream.
class Streams {
 public:
  static constexpr int kMax = 4, kMaxMarks = 64;
  static constexpr int kFetching = kMax;  // One more, which can only await marks and fetch.

  explicit Streams(Stream main);
  ~Streams();

  Stream at(int place);
  void mark(int place, int mark);  // Stands for all that the stream has been given so far.
  void await(int place, int mark);

  void join();  // Ends the scope early, so that other threads need not wait during a fetch.
  void fetch(std::span<const char> from, void* to_host);  // Returns when the bytes have arrived.

 private:
  struct Kit;
  static Kit& kit_of(Stream main);

  Kit& kit_;
  std::unique_lock<std::mutex> lock_;
  bool started_[kMax] = {true};
};

}  // namespace torchpqc

// Side streams and events, with which the independent steps of a plan run beside each other.
#pragma once

#include <memory>
#include <span>

#include "common/kernel.h"

namespace torchpqc {

// Makes a GPU current for torchpqc's own CUDA runtime. It leaves the thread's context alone if that
// is on this GPU already, since it may be a green context.
void use_device(int device);

bool is_capturing(Stream stream);

// A scope. Stream 0 is the caller's, and the others start after all that it held when the scope
// began. The caller must have stream 0 await their work and then call finish(). If the scope ends
// without that, as on an error, stream 0 waits for all of them.
class Streams {
 public:
  static constexpr int kMax = 4;

  explicit Streams(Stream main);
  ~Streams();

  Stream at(int index);
  void record(int index, int event);
  void await(int index, int event);
  void synchronize(int event);  // The host waits.
  void finish() { finished_ = true; }

  // Pinned memory that kernels may write. The caller synchronizes with them before finish().
  std::span<char> host_memory();
  // Copies bytes that are complete already, without waiting for the other streams.
  void fetch(std::span<const char> from, void* to_host);

 private:
  struct Pool;

  std::unique_ptr<Pool> pool_;
  bool started_[kMax] = {true};
  bool was_idle_, finished_ = false, lent_host_memory_ = false;
};

}  // namespace torchpqc

#include <map>

#include "common/launch.cuh"
#include "runtime/streams.h"

namespace torchpqc {

// Each of the caller's streams has its own, since a side stream stays in any capture that it joins.
struct Streams::Kit {
  std::mutex mutex;
  const int device;
  cudaStream_t streams[kFetching + 1];
  cudaEvent_t boundary, marks[kMaxMarks];

  explicit Kit(Stream main) : device(main.device) {
    streams[0] = static_cast<cudaStream_t>(main.handle);
    cudaStreamCaptureStatus capture;
    check_cuda(cudaStreamIsCapturing(streams[0], &capture));
    int priority = 0;  // A capture may not allow the question.
    if (capture == cudaStreamCaptureStatusNone)
      check_cuda(cudaStreamGetPriority(streams[0], &priority));
    for (int place = 1; place <= kFetching; ++place) {
      check_cuda(cudaStreamCreateWithPriority(&streams[place], cudaStreamNonBlocking, priority));
    }
    check_cuda(cudaEventCreateWithFlags(&boundary, cudaEventDisableTiming));
    for (cudaEvent_t& event : marks) {
      check_cuda(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    }
  }
};

Streams::Kit& Streams::kit_of(Stream main) {
  static std::mutex mutex;
  static auto& kits = *new std::map<std::pair<int, void*>, Kit>;  // Other threads may outlive main.
  const std::scoped_lock lock(mutex);
  check_cuda(cudaSetDevice(main.device));
  return kits.try_emplace({main.device, main.handle}, main).first->second;
}

Streams::Streams(Stream main) : kit_(kit_of(main)), lock_(kit_.mutex) {
  check_cuda(cudaEventRecord(kit_.boundary, kit_.streams[0]));
}

Streams::~Streams() {
  if (lock_) join();
}

// These calls fail only where the context or the capture is lost, which the next launch reports.
void Streams::join() {
  for (int place = 1; place < kMax; ++place) {
    if (!started_[place]) continue;
    cudaEventRecord(kit_.boundary, kit_.streams[place]);
    cudaStreamWaitEvent(kit_.streams[0], kit_.boundary);
  }
  lock_.unlock();
}

Stream Streams::at(int place) {
  if (!std::exchange(started_[place], true)) {
    check_cuda(cudaStreamWaitEvent(kit_.streams[place], kit_.boundary));
  }
  return {kit_.device, kit_.streams[place]};
}

void Streams::mark(int place, int mark) {
  check_cuda(cudaEventRecord(kit_.marks[mark], kit_.streams[place]));
}

void Streams::await(int place, int mark) {
  check_cuda(cudaStreamWaitEvent(kit_.streams[place], kit_.marks[mark]));
}

void Streams::fetch(std::span<const char> from, void* to_host) {
  const cudaStream_t stream = kit_.streams[kFetching];
  check_cuda(cudaMemcpyAsync(to_host, from.data(), from.size(), cudaMemcpyDeviceToHost, stream));
  check_cuda(cudaStreamSynchronize(stream));
}

}  // namespace torchpqc

#include <map>

#include "common/lanes.h"
#include "common/launch.cuh"

namespace torchpqc {

// Each of the caller's streams has its own, since a side stream stays in any capture that it joins.
struct Lanes::Kit {
  std::mutex mutex;
  const int device;
  cudaStream_t streams[kMost];
  cudaEvent_t boundary, marks[kMostMarks];

  explicit Kit(Stream main) : device(main.device) {
    streams[0] = static_cast<cudaStream_t>(main.handle);
    cudaStreamCaptureStatus capture;
    check_cuda(cudaStreamIsCapturing(streams[0], &capture));
    int priority = 0;  // A capture may not allow the question.
    if (capture == cudaStreamCaptureStatusNone)
      check_cuda(cudaStreamGetPriority(streams[0], &priority));
    for (int lane = 1; lane < kMost; ++lane) {
      check_cuda(cudaStreamCreateWithPriority(&streams[lane], cudaStreamNonBlocking, priority));
    }
    check_cuda(cudaEventCreateWithFlags(&boundary, cudaEventDisableTiming));
    for (cudaEvent_t& event : marks) {
      check_cuda(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    }
  }
};

Lanes::Kit& Lanes::kit_of(Stream main) {
  static std::mutex mutex;
  static auto& kits = *new std::map<std::pair<int, void*>, Kit>;  // Other threads may outlive main.
  const std::scoped_lock lock(mutex);
  check_cuda(cudaSetDevice(main.device));
  return kits.try_emplace({main.device, main.handle}, main).first->second;
}

Lanes::Lanes(Stream main) : kit_(kit_of(main)), lock_(kit_.mutex) {
  check_cuda(cudaEventRecord(kit_.boundary, kit_.streams[0]));
}

// These calls fail only where the context or the capture is lost, which the next launch reports.
Lanes::~Lanes() {
  for (int lane = 1; lane < kMost; ++lane) {
    if (!started_[lane]) continue;
    cudaEventRecord(kit_.boundary, kit_.streams[lane]);
    cudaStreamWaitEvent(kit_.streams[0], kit_.boundary);
  }
}

Stream Lanes::stream(int lane) {
  if (!std::exchange(started_[lane], true)) {
    check_cuda(cudaStreamWaitEvent(kit_.streams[lane], kit_.boundary));
  }
  return {kit_.device, kit_.streams[lane]};
}

void Lanes::mark(int lane, int mark) {
  check_cuda(cudaEventRecord(kit_.marks[mark], kit_.streams[lane]));
}

void Lanes::await(int lane, int mark) {
  check_cuda(cudaStreamWaitEvent(kit_.streams[lane], kit_.marks[mark]));
}

}  // namespace torchpqc

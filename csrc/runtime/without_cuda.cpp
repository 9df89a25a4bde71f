// Stands in for streams.cu in a build for the CPU alone, where every use of a GPU is refused.
#ifndef TORCHPQC_CUDA
#include "runtime/call.h"
#include "runtime/streams.h"

namespace torchpqc {

struct Streams::Pool {};

void use_device(int) { Call::refuse_cuda(); }
bool is_capturing(Stream) { Call::refuse_cuda(); }
Streams::Streams(Stream) { Call::refuse_cuda(); }
Streams::~Streams() = default;
Stream Streams::at(int) { Call::refuse_cuda(); }
void Streams::record(int, int) { Call::refuse_cuda(); }
void Streams::await(int, int) { Call::refuse_cuda(); }
void Streams::synchronize(int) { Call::refuse_cuda(); }
std::span<char> Streams::host_memory() { Call::refuse_cuda(); }
void Streams::fetch(std::span<const char>, void*) { Call::refuse_cuda(); }

}  // namespace torchpqc
#endif

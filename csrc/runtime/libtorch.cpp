// What torchpqc takes from LibTorch: its current stream, its CPU threads and its allocator. This is
// the only file that includes a torch header, and it uses the stable ABI alone, so one binary
// serves every torch from 2.10 on.
#include "runtime/libtorch.h"

#include <torch/csrc/stable/accelerator.h>
#include <torch/csrc/stable/ops.h>

#include "common/memory.h"
#include "runtime/call.h"
#include "runtime/streams.h"

// Weak, so that the binary also loads beside a CPU-only torch.
extern "C" __attribute__((weak)) AOTITorchError aoti_torch_get_current_cuda_stream(int32_t, void**);

namespace torchpqc {

OnDevice::OnDevice(int device) {
  if (device < 0) return;
  STD_TORCH_CHECK(aoti_torch_get_current_cuda_stream, "this torch has no CUDA streams");
  guard_ = std::make_shared<torch::stable::accelerator::DeviceGuard>(device);
  use_device(device);
  stream = Stream{device, nullptr};
  TORCH_ERROR_CODE_CHECK(aoti_torch_get_current_cuda_stream(device, &stream->handle));
}

void parallel_for(int64_t count, const std::function<void(int64_t, int64_t)>& body) {
  torch::stable::parallel_for(0, count, 1, body);
}

Borrowed::Borrowed(size_t bytes) {
  const int64_t size = bytes, stride = 1;
  AtenTensorHandle tensor;
  TORCH_ERROR_CODE_CHECK(aoti_torch_empty_strided(1, &size, &stride, aoti_torch_dtype_uint8(),
                                                  aoti_torch_device_type_cpu(), 0, &tensor));
  owner_ = tensor;
  aoti_torch_get_data_ptr(tensor, &data);
}

Borrowed::~Borrowed() { aoti_torch_delete_tensor_object(static_cast<AtenTensorHandle>(owner_)); }

}  // namespace torchpqc

// The kernels as torch sees them. This is the only file that includes a torch header, and it uses
// the stable ABI alone, so one binary serves every torch from 2.10 on.
#include <torch/csrc/stable/accelerator.h>
#include <torch/csrc/stable/library.h>
#include <torch/csrc/stable/ops.h>
#include <torch/csrc/stable/tensor.h>

#include "common/memory.h"
#include "runtime/plan.h"

// Weak, so that the binary also loads beside a CPU-only torch.
extern "C" __attribute__((weak)) AOTITorchError aoti_torch_get_current_cuda_stream(int32_t, void**);

namespace torchpqc {
namespace {

using torch::stable::Tensor;

Dtype dtype_of(const Tensor& tensor) {
  int32_t code;
  TORCH_ERROR_CODE_CHECK(aoti_torch_get_dtype(tensor.get(), &code));
  if (code == aoti_torch_dtype_uint8()) return Dtype::kUint8;
  if (code == aoti_torch_dtype_int16()) return Dtype::kInt16;
  if (code == aoti_torch_dtype_int8()) return Dtype::kInt8;
  if (code == aoti_torch_dtype_int32()) return Dtype::kInt32;
  return code == aoti_torch_dtype_bool() ? Dtype::kBool : Dtype::kOther;
}

std::vector<Operand> describe(const std::vector<Tensor>& tensors, const Tensor& first) {
  std::vector<Operand> operands;
  operands.reserve(tensors.size());
  for (const Tensor& tensor : tensors) {
    Call::require(tensor.is_cuda() == first.is_cuda() &&
                      (tensor.is_cpu() || tensor.get_device_index() == first.get_device_index()),
                  "the operands are on different devices");
    const auto sizes = tensor.sizes(), strides = tensor.strides();
    operands.push_back({static_cast<char*>(tensor.data_ptr()),
                        dtype_of(tensor),
                        int64_t(tensor.element_size()),
                        {sizes.data(), sizes.size()},
                        {strides.data(), strides.size()}});
  }
  return operands;
}

// Makes a tensor's GPU the current one for a while, and finds its current stream.
struct OnDevice {
  std::optional<torch::stable::accelerator::DeviceGuard> guard;
  std::optional<Stream> stream;

  explicit OnDevice(const Tensor& tensor) {
    if (!tensor.is_cuda()) return;
    stream = Stream{tensor.get_device_index(), nullptr};
    guard.emplace(stream->device);
    STD_TORCH_CHECK(aoti_torch_get_current_cuda_stream, "this torch has no CUDA streams");
    TORCH_ERROR_CODE_CHECK(aoti_torch_get_current_cuda_stream(stream->device, &stream->handle));
  }
};

// Runs the kernel at a place in kernels(), and returns what Call::run does. It takes no name, since
// the stable ABI leaks a copy of every string that it passes.
int64_t launch(int64_t place, std::vector<Tensor> outputs, std::vector<Tensor> inputs,
               std::vector<int64_t> params, int64_t isa) {
  const auto& [name, kernel] = kernel_at(place);
  try {
    Call::require(!outputs.empty(), "too few operands");
    const Tensor& first = outputs.front();
    const OnDevice device(first);
    const Target target{static_cast<Isa>(isa), device.stream};
    Call call(describe(outputs, first), describe(inputs, first), std::move(params), target);
    return kernel(call);
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(name + ": " + error.what());
  }
}

bool run_plan(Tensor plan, std::vector<Tensor> buffers) {
  Call::require(plan.is_cpu() && plan.scalar_type() == torch::headeronly::ScalarType::Long &&
                    plan.is_contiguous(),
                "a plan is a contiguous int64 tensor on the CPU");
  Call::require(!buffers.empty(), "a plan needs buffers");
  const OnDevice device(buffers.front());
  return replay({static_cast<const int64_t*>(plan.data_ptr()), size_t(plan.numel())},
                describe(buffers, buffers.front()), device.stream);
}

void implement(torch::stable::detail::StableLibrary& m) {
  m.impl("_launch", TORCH_BOX(&launch));
  m.impl("_replay", TORCH_BOX(&run_plan));
}

}  // namespace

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

STABLE_TORCH_LIBRARY_FRAGMENT(torchpqc, m) {
  m.def("_launch(int kernel, Tensor(a!)[] outputs, Tensor[] inputs, int[] params, int isa) -> int");
  m.def("_replay(Tensor plan, Tensor(a!)[] buffers) -> bool");
}
STABLE_TORCH_LIBRARY_IMPL(torchpqc, CPU, m) { implement(m); }
STABLE_TORCH_LIBRARY_IMPL(torchpqc, CUDA, m) { implement(m); }

}  // namespace torchpqc

// torchpqc._C, which torchpqc/_C.pyi describes: the door from Python to the kernels.
#include "runtime/host_copy.h"
#include "runtime/libtorch.h"
#include "runtime/plan.h"
#include "runtime/python.h"
#include "runtime/streams.h"

namespace torchpqc {
namespace {

int64_t run_kernel(const std::string& kernel, const Operands& operands, size_t outputs,
                   std::span<const Param> params, Target target) {
  Call::require(outputs > 0, "too few operands");
  Call call(operands.list().first(outputs), operands.list().subspan(outputs), params, target);
  return kernel_named(kernel)(call);
}

// Puts the kernel's name in front of what its binding refuses.
template <class Body>
int64_t naming(const std::string& kernel, Body body) {
  try {
    return body();
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(kernel + ": " + error.what());
  }
}

int64_t launch(const std::string& kernel, const py::sequence& outputs, const py::sequence& inputs,
               const py::dict& named, int isa) {
  return naming(kernel, [&] {
    Operands operands;
    for (const py::object tensor : outputs) operands.add(tensor);
    const size_t written = operands.list().size();
    for (const py::object tensor : inputs) operands.add(tensor);
    const auto params = to_params(named);
    const py::gil_scoped_release released;
    const OnDevice device(operands.device());
    return run_kernel(kernel, operands, written, params, {Isa(isa), device.stream});
  });
}

int64_t dry_run(const std::string& kernel, const py::sequence& outputs, const py::sequence& inputs,
                const py::dict& named) {
  return naming(kernel, [&] {
    Operands operands;
    for (const py::object layout : outputs) operands.add_layout(layout);
    const size_t written = operands.list().size();
    for (const py::object layout : inputs) operands.add_layout(layout);
    return run_kernel(kernel, operands, written, to_params(named),
                      {Isa::kPortable, {}, Target::Mode::kDryRun});
  });
}

View make_view(int buffer, int64_t offset, py::handle dtype, py::handle shape, py::handle strides) {
  const auto [code, element_bytes] = to_dtype(dtype);
  return {buffer, offset, code, element_bytes, to_numbers(shape), to_numbers(strides)};
}

Step make_step(Step::Kind kind, std::string kernel, int isa, const py::dict& params,
               std::vector<View> outputs, std::vector<View> inputs, int stream,
               std::vector<int> waits) {
  return {kind, kernel, Isa(isa), to_params(params), outputs, inputs, stream, waits};
}

Operands plan_operands(py::handle arena, const py::sequence& arguments) {
  Operands tensors;
  tensors.add(arena);
  for (const py::object tensor : arguments) tensors.add(tensor);
  return tensors;
}

void check_signals() {
  const py::gil_scoped_acquire acquired;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

bool run_plan(const Plan& plan, py::handle arena, const py::sequence& arguments, py::handle batch,
              py::handle keys, int64_t max_rows, int64_t max_keys, bool new_keys, bool last,
              py::handle run_step) {
  const Operands tensors = plan_operands(arena, arguments);
  const Chunk chunk{to_numbers(batch), to_numbers(keys), max_rows, max_keys, new_keys, last};

  Host host;
  host.run_step = [&](int step, std::span<const Operand> operands, std::span<const int> owners) {
    const py::gil_scoped_acquire acquired;
    py::list views;
    for (size_t i = 0; i < operands.size(); ++i) {
      const auto& [data, dtype, _, sizes, strides] = operands[i];
      views.append(py::make_tuple(owners[i] < 0 ? arena : py::object(arguments[owners[i]]),
                                  data - tensors.list()[owners[i] + 1].data,
                                  std::vector(sizes.begin(), sizes.end()),
                                  std::vector(strides.begin(), strides.end())));
    }
    run_step(step, views);
  };
  host.check_signals = check_signals;

  const py::gil_scoped_release released;
  const OnDevice device(tensors.device());
  return plan.run(tensors.list()[0], tensors.list().subspan(1), chunk, device.stream, host);
}

bool run_tiles(const Plan& plan, py::handle arena, const py::sequence& arguments, py::handle batch,
               py::handle keys, int64_t dim, int64_t max_size, int64_t threads) {
  const Operands tensors = plan_operands(arena, arguments);
  Call::require(tensors.device() < 0, "only a CPU runs a plan in tiles");
  const auto batch_sizes = to_numbers(batch), key_sizes = to_numbers(keys);
  const py::gil_scoped_release released;
  return plan.run_tiles(tensors.list()[0], tensors.list().subspan(1), batch_sizes, key_sizes,
                        {dim, max_size, threads}, {nullptr, check_signals});
}

std::span<char> host_bytes(py::handle tensor) {
  Operands operands;
  operands.add(tensor);
  Call::require(operands.device() < 0, "an operand is not in host memory");
  return bytes_of(operands.list()[0]);
}

void copy_on_host(py::handle target, py::handle source) {
  const std::span<char> to = host_bytes(target), from = host_bytes(source);
  const py::gil_scoped_release released;
  copy_past_caches(to, from);
}

void join_bytes(py::handle target, const py::list& rows) {
  const std::span<char> to = host_bytes(target);
  const ByteStrings strings(rows);
  Call::require(strings.list().size() * strings.length() == to.size(),
                "the rows do not fill the target");
  const py::gil_scoped_release released;
  join_rows(to.data(), strings.list(), strings.length());
}

// Python runs a signal's handler on entering any Python function, and after any call. So a wipe
// that is written in Python can be skipped, and one that is a single call of C++ cannot.
class Cleanup {
 public:
  void callback(py::object function, py::args args) { callbacks_.emplace_back(function, args); }

  void close() {
    std::exception_ptr first_error;
    while (!callbacks_.empty()) {
      const auto [function, args] = std::move(callbacks_.back());
      callbacks_.pop_back();
      try {
        function(*args);
      } catch (const py::error_already_set&) {
        if (!first_error) first_error = std::current_exception();
      }
    }
    if (first_error) std::rethrow_exception(first_error);
  }

 private:
  std::vector<std::pair<py::object, py::args>> callbacks_;
};

void zero(const py::iterable& tensors) {
  Cleanup cleanup;
  for (const py::handle tensor : tensors) cleanup.callback(tensor.attr("zero_"), {});
  cleanup.close();
}

// Returns when a lock is free. An interrupt does not end the wait, and is raised after it.
void wait_for(py::handle lock) {
  std::exception_ptr interrupt;
  const py::object acquire = lock.attr("acquire"), release = lock.attr("release");
  for (bool held = false; !held;) {
    try {
      held = acquire().cast<bool>();
    } catch (const py::error_already_set&) {
      interrupt = std::current_exception();
    }
  }
  release();
  if (interrupt) std::rethrow_exception(interrupt);
}

void define_facts(py::module_& m) {
  m.attr("compiler") = __VERSION__;
  m.attr("nvcc") = TORCHPQC_NVCC_VERSION;
  m.attr("cuda_architectures") = TORCHPQC_ARCHITECTURES;
  m.attr("constants") = constants();

  py::dict instruction_sets;  // Those that this CPU has, best first.
  for (const auto& [name, isa] : {std::pair{"avx512", Isa::kAvx512}, std::pair{"avx2", Isa::kAvx2},
                                  std::pair{"portable", Isa::kPortable}}) {
    if (cpu_supports(isa)) instruction_sets[name] = int(isa);
  }
  m.attr("instruction_sets") = instruction_sets;

  py::list names;
  for (const auto& entry : kernels()) names.append(entry.first);
  m.attr("kernels") = names;
}

void define_plans(py::module_& m) {
  py::enum_<Scope>(m, "Scope", py::module_local())
      .value("CALL", Scope::kCall)
      .value("KEY", Scope::kKey)
      .value("ROW", Scope::kRow);
  py::enum_<Buffer::Kind>(m, "BufferKind", py::module_local())
      .value("ARGUMENT", Buffer::Kind::kArgument)
      .value("SECRET", Buffer::Kind::kSecret)
      .value("PUBLIC", Buffer::Kind::kPublic)
      .value("VERDICT", Buffer::Kind::kVerdict);
  py::enum_<Step::Kind>(m, "StepKind", py::module_local())
      .value("KERNEL", Step::Kind::kKernel)
      .value("KEY_KERNEL", Step::Kind::kKeyKernel)
      .value("WIPE", Step::Kind::kWipe);
  py::class_<Buffer>(m, "Buffer", py::module_local()).def(py::init<Buffer::Kind, Scope, int64_t>());
  py::class_<View>(m, "View", py::module_local()).def(py::init(&make_view));
  py::class_<Step>(m, "Step", py::module_local()).def(py::init(&make_step));
  py::class_<Plan>(m, "Plan", py::module_local())
      .def(py::init<std::vector<Buffer>, std::vector<Step>, std::vector<int>>())
      .def("arena_bytes", &Plan::arena_bytes)
      .def("run", &run_plan)
      .def("can_tile", &Plan::can_tile)
      .def("run_tiles", &run_tiles);
}

}  // namespace
}  // namespace torchpqc

PYBIND11_MODULE(_C, m) {
  using namespace torchpqc;
  interned.load();
  define_facts(m);
  define_plans(m);
  m.def("launch", &launch);
  m.def("dry_run", &dry_run);
  m.def("is_capturing",
        [](int device) { return device >= 0 && is_capturing(*OnDevice(device).stream); });
  m.def("copy_on_host", &copy_on_host);
  m.def("join_bytes", &join_bytes);
  m.def("zero", &zero);
  m.def("wait_for", &wait_for);
  py::class_<Cleanup>(m, "Cleanup", py::module_local())
      .def(py::init())
      .def("callback", &Cleanup::callback)
      .def("__enter__", [](py::object self) { return self; })
      .def("__exit__", [](Cleanup& self, const py::args&) { self.close(); });
}

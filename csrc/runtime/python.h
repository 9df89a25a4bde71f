// Python's tensors and dictionaries as operands and parameters. The stable ABI cannot unwrap a
// Python tensor, and a trip through the dispatcher costs more than a launch, so this asks the
// tensor for its address and layout as Python code would.
#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>

#include "runtime/call.h"

namespace torchpqc {

namespace py = pybind11;

// Set once, when the module loads, and never released.
struct Interned {
  py::handle data_ptr, shape, stride, dtype, itemsize, is_cpu, is_cuda, get_device;
  py::handle dtypes[std::size(kDtypeNames)];

  void load() {
    const auto name = [](const char* text) { return PyUnicode_InternFromString(text); };
    data_ptr = name("data_ptr"), shape = name("shape"), stride = name("stride");
    dtype = name("dtype"), itemsize = name("itemsize"), get_device = name("get_device");
    is_cpu = name("is_cpu"), is_cuda = name("is_cuda");
    for (size_t i = 0; i < std::size(dtypes); ++i) {
      dtypes[i] = py::object(py::module_::import("torch").attr(kDtypeNames[i])).release();
    }
  }
};
inline Interned interned;

inline int64_t to_int64(py::handle number) {
  int overflow;
  const int64_t value = PyLong_AsLongLongAndOverflow(number.ptr(), &overflow);
  if (value == -1 && PyErr_Occurred()) throw py::error_already_set();
  Call::require(!overflow, "a number needs more than 64 bits");
  return value;
}

inline py::object call_method(py::handle object, py::handle name) {
  PyObject* const result = PyObject_CallMethodNoArgs(object.ptr(), name.ptr());
  if (!result) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

inline void append_numbers(std::vector<int64_t>& numbers, py::handle sequence) {
  const py::tuple items(py::reinterpret_borrow<py::object>(sequence));
  numbers.reserve(numbers.size() + items.size());
  for (const py::handle number : items) numbers.push_back(to_int64(number));
}

inline std::vector<int64_t> to_numbers(py::handle sequence) {
  std::vector<int64_t> numbers;
  append_numbers(numbers, sequence);
  return numbers;
}

// Also gives the bytes of an element.
inline std::pair<Dtype, int64_t> to_dtype(py::handle dtype) {
  const auto is_it = [&](py::handle known) { return known.is(dtype); };
  const auto code = Dtype(std::ranges::find_if(interned.dtypes, is_it) - interned.dtypes);
  return {code, code == Dtype::kUint8 ? 1 : to_int64(dtype.attr(interned.itemsize))};
}

inline std::vector<Param> to_params(const py::dict& named) {
  std::vector<Param> params;
  for (const auto& [name, value] : named) {
    Param& param = params.emplace_back(Param{name.cast<std::string>(), {}});
    if (py::isinstance<py::str>(value)) {
      param.value = value.cast<std::string>();
    } else if (py::isinstance<py::sequence>(value)) {
      param.value = to_numbers(value);
    } else {
      param.value = to_int64(value);
    }
  }
  return params;
}

// The operands that some tensors stand for.
class Operands {
 public:
  Operands() { numbers_.reserve(8), list_.reserve(8); }

  // Takes anything with a tensor's data_ptr(), shape, stride() and dtype.
  void add_layout(py::handle tensor) {
    std::vector<int64_t>& numbers = numbers_.emplace_back();
    numbers.reserve(8);
    append_numbers(numbers, tensor.attr(interned.shape));
    const size_t rank = numbers.size();
    append_numbers(numbers, call_method(tensor, interned.stride));
    Call::require(numbers.size() == 2 * rank, "an operand needs a stride for each size");
    const auto [dtype, element_bytes] = to_dtype(tensor.attr(interned.dtype));
    char* const data = reinterpret_cast<char*>(to_int64(call_method(tensor, interned.data_ptr)));
    list_.push_back(
        {data, dtype, element_bytes, {numbers.data(), rank}, {numbers.data() + rank, rank}});
  }

  // Takes a tensor that has memory, on the same device as those before it.
  void add(py::handle tensor) {
    const bool on_gpu = tensor.attr(interned.is_cuda).ptr() == Py_True;
    Call::require(on_gpu || tensor.attr(interned.is_cpu).ptr() == Py_True,
                  "an operand is on neither a CPU nor a GPU");
    const int device = on_gpu ? to_int64(call_method(tensor, interned.get_device)) : -1;
    Call::require(list_.empty() || device == device_, "the operands are on different devices");
    device_ = device;
    add_layout(tensor);
    Call::require(list_.back().data || std::ranges::count(list_.back().sizes, 0),
                  "an operand has no memory");
  }

  std::span<const Operand> list() const { return list_; }
  int device() const { return device_; }

 private:
  std::vector<std::vector<int64_t>> numbers_;  // Moving a vector keeps its elements in place.
  std::vector<Operand> list_;
  int device_ = -1;
};

// The memory of equally long bytes-like objects. None can move or be resized while this holds it.
class ByteStrings {
 public:
  explicit ByteStrings(const py::list& strings) : views_(strings.size()) {
    list_.reserve(views_.size());
    for (size_t i = 0; i < views_.size(); ++i) {
      Py_buffer& view = views_[i].buffer;
      if (PyObject_GetBuffer(strings[i].ptr(), &view, PyBUF_SIMPLE) != 0) {
        throw py::error_already_set();
      }
      Call::require(size_t(view.len) == length(), "the rows differ in length");
      list_.push_back(static_cast<const char*>(view.buf));
    }
  }

  std::span<const char* const> list() const { return list_; }
  size_t length() const { return views_.empty() ? 0 : views_[0].buffer.len; }

 private:
  struct Held {
    Py_buffer buffer{};
    ~Held() { PyBuffer_Release(&buffer); }
  };

  std::vector<Held> views_;
  std::vector<const char*> list_;
};

}  // namespace torchpqc

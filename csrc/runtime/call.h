// One call of a kernel: checks the operands, broadcasts them, and runs a back end over the rows.
#pragma once

#include <string.h>

#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "common/kernel.h"

namespace torchpqc {

enum class Dtype { kUint8, kInt16, kBool, kInt8, kInt32, kInt64, kOther };
// As in torch.
constexpr const char* kDtypeNames[] = {"uint8", "int16", "bool", "int8", "int32", "int64"};

struct Operand {
  char* data;
  Dtype dtype;
  int64_t element_bytes;
  std::span<const int64_t> sizes, strides;  // Strides count elements.
};

// The memory of an operand whose elements lie in order. Throws std::invalid_argument for any other.
std::span<char> bytes_of(const Operand& operand);

struct Param {
  std::string name;
  std::variant<int64_t, std::string, std::vector<int64_t>> value;
};

struct Target {
  enum class Mode {
    kRun,
    kDryRun,   // Checks the call, and runs nothing.
    kPlanned,  // A dry run has shown that no output overlaps another operand.
  };
  Isa isa;
  std::optional<Stream> stream;  // Set when the operands are on a GPU.
  Mode mode = Mode::kRun;
};

bool cpu_supports(Isa isa);

// Supplied by whoever links the kernels: runs body over ranges of [0, count) on a thread pool.
// Inside such a body, it stays on the calling thread.
void parallel_for(int64_t count, const std::function<void(int64_t, int64_t)>& body);

constexpr int64_t kAny = -1;               // In the shape of a row: whatever size the operand has.
constexpr int64_t kMaxRowBytes = 1 << 28;  // So that offsets within a row fit an int with room.
constexpr int64_t kMaxRows = INT32_MAX;
constexpr int kVectorAligned = 16;
constexpr int kUnaligned = 1;

// A binding takes the outputs and the inputs in order, and the parameters by name. Anything that
// would make the kernel unsafe throws std::invalid_argument.
class Call {
 public:
  using Shape = std::initializer_list<int64_t>;

  Call(std::span<const Operand> outputs, std::span<const Operand> inputs,
       std::span<const Param> params, Target target);

  // These bind the next operand, whose last dimensions must be `row`, and return the size of kAny.
  template <class T>
  int output(Rows<T>& rows, Shape row, int alignment = kVectorAligned) {
    return bind(rows, true, dtype_of<T>(), row, alignment);
  }
  template <class T>
  int input(Rows<const T>& rows, Shape row, int alignment = kVectorAligned) {
    return bind(rows, false, dtype_of<T>(), row, alignment);
  }
  // The same for strings, which may lie anywhere. These return the bytes in a row.
  int output(Strings<uint8_t>& rows, Shape row, int alignment = kUnaligned) {
    bind(rows, true, Dtype::kUint8, row, alignment);
    return rows.size = int(bound_.back().row_bytes);
  }
  int input(Strings<const uint8_t>& rows, Shape row, int alignment = kUnaligned) {
    bind(rows, false, Dtype::kUint8, row, alignment);
    return rows.size = int(bound_.back().row_bytes);
  }

  int64_t param(std::string_view name, int64_t min, int64_t max);
  bool flag(std::string_view name) { return param(name, 0, 1); }
  std::span<const int64_t> list(std::string_view name, size_t max_size, int64_t max_entry);
  template <class T>
  T choice(std::string_view name, std::initializer_list<std::pair<std::string_view, T>> choices) {
    const std::string& given = take<std::string>(name);
    for (const auto& [label, value] : choices) {
      if (label == given) return value;
    }
    refuse_param(name, "is none of the choices");
  }

  // For a kernel without rows: the next output as plain memory, and the units of work to share out.
  std::span<char> buffer();
  void set_rows(int64_t rows) { batch_ = {rows}; }

  bool on_gpu() const { return target_.stream.has_value(); }
  int outputs() const { return int(outputs_.size()); }
  int inputs() const { return int(inputs_.size()); }
  // These two describe the batch, once the first output is bound.
  double rows() const;
  bool rows_are_evenly_spaced() const;
  static void require(bool condition, const char* what);
  [[noreturn]] static void refuse_cuda();

  // Returns 0 after running the kernel. Otherwise nothing ran, and bit i says that operand i
  // (outputs first) is scattered, misaligned or overlaps an output: call again with a copy of it.
  template <class Kernel>
  int64_t run(Kernel& kernel) {
    return for_each_launch(kernel, [&] {
      if (target_.stream) return run_cuda(kernel);
      for_each_range(kernel, Kernel::kGrain, [&](Range range) { run_cpu(kernel, range); });
    });
  }

 private:
  struct Bound {
    RowLayout* layout;
    const Operand* operand;
    int bit;
    int64_t row_bytes;
    std::vector<int64_t> steps;  // Bytes along each batch dimension; 0 where it is broadcast.
  };

  template <class T>
  static constexpr Dtype dtype_of() {
    if constexpr (std::is_same_v<T, uint8_t>) return Dtype::kUint8;
    if constexpr (std::is_same_v<T, int16_t>) return Dtype::kInt16;
    if constexpr (std::is_same_v<T, bool>) return Dtype::kBool;
    if constexpr (std::is_same_v<T, int8_t>) return Dtype::kInt8;
    if constexpr (std::is_same_v<T, int32_t>) return Dtype::kInt32;
    if constexpr (std::is_same_v<T, int64_t>) return Dtype::kInt64;
  }

  template <class T>
  const T& take(std::string_view name) {
    for (const Param& param : params_) {
      if (param.name != name) continue;
      ++params_taken_;
      if (const T* value = std::get_if<T>(&param.value)) return *value;
      refuse_param(name, "has the wrong type");
    }
    refuse_param(name, "is missing");
  }
  [[noreturn]] static void refuse_param(std::string_view name, const char* fault);

  template <class Kernel>
  void run_cpu(const Kernel& kernel, Range range) const {
#ifdef __x86_64__
    if (target_.isa == Isa::kAvx512) return kernel.template cpu<Isa::kAvx512>(range);
    if (target_.isa == Isa::kAvx2) return kernel.template cpu<Isa::kAvx2>(range);
#endif
    kernel.template cpu<Isa::kPortable>(range);
  }

  template <class Kernel>
  void run_cuda([[maybe_unused]] const Kernel& kernel) const {
#ifdef TORCHPQC_CUDA
    kernel.cuda(*target_.stream);
#else
    refuse_cuda();
#endif
  }

  int bind(RowLayout& layout, bool is_output, Dtype dtype, Shape row, int alignment);
  bool overlap(const Bound& a, const Bound& b) const;
  void merge_dimensions();
  int64_t for_each_launch(Batch& batch, const std::function<void()>& launch);
  static void for_each_range(const Batch& batch, int64_t grain,
                             const std::function<void(Range)>& body);

  std::span<const Operand> outputs_, inputs_;
  std::span<const Param> params_;
  Target target_;
  size_t next_output_ = 0, next_input_ = 0, params_taken_ = 0;
  std::vector<int64_t> batch_;  // That of the first output.
  std::vector<Bound> bound_;
  int64_t unusable_ = 0;
};

using Launcher = std::function<int64_t(Call&)>;
std::map<std::string, Launcher, std::less<>>& kernels();
const Launcher& kernel_named(std::string_view name);

// The limits and tables that Python needs too, which it finds in torchpqc._C.constants.
using IntTable = std::vector<std::vector<int64_t>>;
using ConstantMap = std::map<std::string, std::variant<int64_t, IntTable>>;
ConstantMap& constants();

// A static Constants adds to them.
struct Constants {
  Constants(std::initializer_list<ConstantMap::value_type> entries) { constants().insert(entries); }
};

// A static Binding makes a kernel callable by name.
template <class Kernel>
struct Binding {
  Binding(const char* name, void (*bind)(Call&, Kernel&)) {
    kernels()[name] = [bind](Call& call) {
      struct Wiped : Kernel {  // Arguments may hold a seed.
        ~Wiped() { explicit_bzero(this, sizeof(Kernel)); }
      } kernel{};
      bind(call, kernel);
      return call.run<Kernel>(kernel);
    };
  }
};

}  // namespace torchpqc

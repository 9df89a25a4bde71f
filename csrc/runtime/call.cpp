#include "runtime/call.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "runtime/stack.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace torchpqc {

std::map<std::string, Launcher, std::less<>>& kernels() {
  static std::map<std::string, Launcher, std::less<>> registry;
  return registry;
}

const Launcher& kernel_named(std::string_view name) {
  const auto found = kernels().find(name);
  Call::require(found != kernels().end(), "there is no such kernel");
  return found->second;
}

ConstantMap& constants() {
  static ConstantMap registry;
  return registry;
}

static const Constants limits{
    {"max_row_bytes", kMaxRowBytes}, {"max_rows", kMaxRows}, {"alignment", kVectorAligned}};

#ifdef __x86_64__
// Not every compiler's __builtin_cpu_supports knows it. Asking the CPU is slow in a virtual
// machine.
static bool has_vaes() {
  static const bool found = [] {
    unsigned eax, ebx, ecx, edx;
    return __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && (ecx & bit_VAES);
  }();
  return found;
}
#endif

bool cpu_supports(Isa isa) {
#ifdef __x86_64__
  if (isa == Isa::kAvx2) {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") &&
           __builtin_cpu_supports("pclmul") && __builtin_cpu_supports("aes");
  }
  if (isa == Isa::kAvx512) {
    return cpu_supports(Isa::kAvx2) && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("vpclmulqdq") &&
           has_vaes();
  }
#endif
  return isa == Isa::kPortable;
}

Call::Call(std::span<const Operand> outputs, std::span<const Operand> inputs,
           std::span<const Param> params, Target target)
    : outputs_(outputs), inputs_(inputs), params_(params), target_(target) {
  require(cpu_supports(target.isa), "this CPU lacks the instruction set");
  bound_.reserve(outputs_.size() + inputs_.size());
}

void Call::require(bool condition, const char* what) {
  if (!condition) throw std::invalid_argument(what);
}

void Call::refuse_cuda() {
  throw std::runtime_error(
      "this torchpqc was built for the CPU alone: reinstall it without TORCHPQC_CPU_ONLY");
}

void Call::refuse_param(std::string_view name, const char* fault) {
  throw std::invalid_argument("the parameter " + std::string(name) + " " + fault);
}

int64_t Call::param(std::string_view name, int64_t min, int64_t max) {
  const int64_t value = take<int64_t>(name);
  if (value < min || value > max) refuse_param(name, "is out of range");
  return value;
}

std::span<const int64_t> Call::list(std::string_view name, size_t max_size, int64_t max_entry) {
  const auto& entries = take<std::vector<int64_t>>(name);
  const auto fits = [&](int64_t entry) { return 0 <= entry && entry <= max_entry; };
  if (entries.size() > max_size) refuse_param(name, "is too long");
  if (!std::ranges::all_of(entries, fits)) refuse_param(name, "is out of range");
  return entries;
}

double Call::rows() const {
  return std::accumulate(batch_.begin(), batch_.end(), 1.0, std::multiplies<double>{});
}

bool Call::rows_are_evenly_spaced() const {
  const std::vector<int64_t>& steps = bound_.front().steps;
  std::optional<int64_t> expected;
  for (size_t d = batch_.size(); d-- > 0;) {
    if (batch_[d] == 1) continue;
    if (expected && steps[d] != *expected) return false;
    expected = steps[d] * batch_[d];
  }
  return true;
}

std::span<char> bytes_of(const Operand& operand) {
  if (std::ranges::count(operand.sizes, 0)) return {};
  int64_t elements = 1;
  for (size_t d = operand.sizes.size(); d-- > 0; elements *= operand.sizes[d]) {
    Call::require(operand.sizes[d] == 1 || operand.strides[d] == elements, "a buffer has gaps");
  }
  return {operand.data, size_t(elements * operand.element_bytes)};
}

std::span<char> Call::buffer() {
  require(next_output_ < outputs_.size(), "too few operands");
  return bytes_of(outputs_[next_output_++]);
}

int Call::bind(RowLayout& layout, bool is_output, Dtype dtype, Shape row, int alignment) {
  const auto& operands = is_output ? outputs_ : inputs_;
  const size_t index = is_output ? next_output_++ : next_input_++;
  require(index < operands.size(), "too few operands");
  const Operand& operand = operands[index];
  require(operand.dtype == dtype, "an operand has the wrong dtype");
  require(operand.sizes.size() >= row.size(), "an operand has too few dimensions");
  const size_t rank = operand.sizes.size() - row.size();

  bool usable = reinterpret_cast<uintptr_t>(operand.data) % alignment == 0;
  int64_t row_bytes = operand.element_bytes, any = 0;
  for (size_t d = row.size(); d-- > 0;) {
    const int64_t expected = row.begin()[d], size = operand.sizes[rank + d];
    require(expected == kAny || size == expected, "an operand's rows have the wrong shape");
    require(size <= kMaxRowBytes && size * row_bytes <= kMaxRowBytes, "a row exceeds 256 MiB");
    if (expected == kAny) any = size;
    usable &= size <= 1 || operand.strides[rank + d] * operand.element_bytes == row_bytes;
    row_bytes *= size;
  }

  const auto batch = operand.sizes.first(rank);
  if (bound_.empty()) batch_.assign(batch.begin(), batch.end());
  require(is_output ? std::ranges::equal(batch, batch_) : rank <= batch_.size(),
          "the operands' batch shapes disagree");
  Bound bound{&layout, &operand, int(is_output ? index : outputs_.size() + index), row_bytes,
              std::vector<int64_t>(batch_.size())};
  for (size_t d = 0, to = batch_.size() - rank; d < rank; ++d, ++to) {
    if (batch[d] == 1) continue;
    require(batch[d] == batch_[to], "the operands' batch shapes disagree");
    bound.steps[to] = operand.strides[d] * operand.element_bytes;
    usable &= bound.steps[to] % alignment == 0;
  }
  if (row_bytes > 0 && !std::ranges::count(batch_, 0)) {
    for (size_t d = 0; d < batch_.size(); ++d) {
      require(!is_output || batch_[d] == 1 || bound.steps[d] != 0, "an output's rows overlap");
    }
    if (target_.mode != Target::Mode::kPlanned) {
      for (const Bound& other : bound_) usable &= other.bit >= outputs() || !overlap(other, bound);
    }
    if (!usable) unusable_ |= int64_t(1) << bound.bit;
  }
  bound_.push_back(std::move(bound));
  return int(any);
}

// May say yes wrongly, but knows that different columns of one tensor are apart.
bool Call::overlap(const Bound& a, const Bound& b) const {
  int64_t a_span = a.row_bytes, b_span = b.row_bytes, period = 0;
  for (size_t d = 0; d < batch_.size(); ++d) {
    a_span += a.steps[d] * (batch_[d] - 1);
    b_span += b.steps[d] * (batch_[d] - 1);
    period = std::gcd(period, std::gcd(a.steps[d], b.steps[d]));
  }
  const int64_t gap = intptr_t(b.operand->data) - intptr_t(a.operand->data);
  if (gap >= a_span || -gap >= b_span) return false;
  if (period == 0) return true;
  const int64_t column = (gap % period + period) % period;
  return column < a.row_bytes || column + b.row_bytes > period;
}

// Drops dimensions of size 1, and joins neighbours that every operand steps through evenly.
void Call::merge_dimensions() {
  size_t kept = 0;
  for (size_t d = 0; d < batch_.size(); ++d) {
    const int64_t size = batch_[d];
    if (size == 1) continue;
    const auto even = [&](const Bound& b) { return b.steps[kept - 1] == b.steps[d] * size; };
    if (kept > 0 && std::ranges::all_of(bound_, even)) {
      batch_[kept - 1] *= size;
    } else {
      batch_[kept++] = size;
    }
    for (Bound& b : bound_) b.steps[kept - 1] = b.steps[d];
  }
  batch_.resize(kept);
  batch_.resize(std::max<size_t>(kept, 2), 1);
  for (Bound& b : bound_) b.steps.resize(kept), b.steps.resize(batch_.size(), 0);
}

int64_t Call::for_each_launch(Batch& batch, const std::function<void()>& launch) {
  require(next_output_ == outputs_.size() && next_input_ == inputs_.size(), "too many operands");
  require(params_taken_ == params_.size(), "too many parameters");
  if (std::ranges::count(batch_, 0)) return 0;
  int64_t rows = 1;
  for (const int64_t size : batch_) {
    require(size <= kMaxRows && (rows *= size) <= kMaxRows, "one call takes at most 2^31 - 1 rows");
  }
  if (unusable_ || target_.mode == Target::Mode::kDryRun) return unusable_;
  merge_dimensions();

  // A launch covers the two longest dimensions; any others are looped over here.
  std::vector<size_t> order(batch_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater{}, [&](size_t d) { return batch_[d]; });
  size_t outer = std::min(order[0], order[1]), inner = std::max(order[0], order[1]);
  if (batch_[inner] == 1) std::swap(outer, inner);
  const int64_t group = batch_[inner];
  batch.rows = uint32_t(batch_[outer] * group), batch.group = uint32_t(group);
  for (const Bound& b : bound_) {
    b.layout->stride = b.steps[inner];
    b.layout->jump = b.steps[outer] - group * b.steps[inner];
    b.layout->reciprocal = batch_[outer] == 1 ? 0 : UINT64_MAX / group + 1;
  }
  for (int64_t index = 0; index * batch.rows < rows; ++index) {
    for (const Bound& b : bound_) {
      b.layout->first = b.operand->data;
      int64_t rest = index;
      for (const size_t d : std::span(order).subspan(2)) {
        b.layout->first += rest % batch_[d] * b.steps[d];
        rest /= batch_[d];
      }
    }
    launch();
  }
  return 0;
}

void Call::for_each_range(const Batch& batch, int64_t grain,
                          const std::function<void(Range)>& body) {
  const int64_t rows = batch.rows, parts = batch.cpu_parts;
  parallel_for(parts ? rows * parts : (rows + grain - 1) / grain, [&](int64_t begin, int64_t end) {
    if (!parts) body({uint32_t(begin * grain), uint32_t(std::min(end * grain, rows))});
    for (int64_t i = begin; parts && i < end; ++i) {
      body({uint32_t(i / parts), uint32_t(i / parts + 1), int(i % parts)});
    }
    wipe_stack();
  });
}

}  // namespace torchpqc

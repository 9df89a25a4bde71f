#include "runtime/layout.h"

#include <algorithm>
#include <numeric>

#include "common/secret.h"

namespace torchpqc {
namespace {

constexpr int64_t kMaxBatchRows = int64_t(1) << 48;

int64_t padded(int64_t bytes) {
  return (bytes + Layout::kBufferAlignment - 1) & -Layout::kBufferAlignment;
}

}  // namespace

Layout::Layout(std::span<const Buffer> buffers, std::span<const Operand> arguments,
               std::span<const int64_t> batch, std::span<const int64_t> keys)
    : buffers_(buffers),
      arguments_(arguments.size()),
      rank_(batch.size()),
      shapes_(3 * rank_, 1),
      data_(buffers.size()),
      byte_strides_(buffers.size(), 1),
      row_strides_(buffers.size() * rank_) {
  const auto is_argument = [](const Buffer& b) { return b.kind == Buffer::Kind::kArgument; };
  Call::require(std::ranges::count_if(buffers, is_argument) == std::ssize(arguments),
                "the plan has other arguments");
  Call::require(keys.size() == rank_, "the keys and the batch differ in rank");
  __int128 rows = 1;
  for (size_t d = 0; d < rank_; ++d) {
    Call::require(0 < batch[d] && (rows *= batch[d]) <= kMaxBatchRows,
                  "a chunk has the wrong size");
    Call::require(keys[d] == 1 || keys[d] == batch[d], "the keys do not broadcast to the batch");
    shapes_[int(Scope::kKey) * rank_ + d] = keys[d];
    shapes_[int(Scope::kRow) * rank_ + d] = batch[d];
  }
  for (size_t b = 0; b < arguments_; ++b) place_argument(b, arguments[b]);
}

void Layout::place_argument(size_t b, const Operand& tensor) {
  const Buffer& buffer = buffers_[b];
  const size_t dims = tensor.sizes.size();
  Call::require(tensor.element_bytes == 1 && 1 <= dims && dims <= rank_ + 1 &&
                    tensor.sizes.back() == buffer.row_bytes,
                "an argument does not fit the plan");
  data_[b] = tensor.data;
  if (buffer.row_bytes > 1) byte_strides_[b] = tensor.strides.back();
  for (size_t from = 0, d = rank_ + 1 - dims; d < rank_; ++from, ++d) {
    if (tensor.sizes[from] == 1) continue;
    Call::require(tensor.sizes[from] >= shape(buffer.scope)[d], "an argument has too few rows");
    row_strides_[b * rank_ + d] = tensor.strides[from];
  }
}

// The secret buffers come first, so that one launch wipes them all.
std::span<char> Layout::place_scratch(std::span<char>& room, Counts max_counts) {
  Call::require(std::ranges::max(max_counts) <= kMaxRows, "a chunk is too large");
  char* const start = room.data();
  std::span<char> secrets;
  for (const bool secret : {true, false}) {
    for (size_t b = arguments_; b < data_.size(); ++b) {
      const Buffer& buffer = buffers_[b];
      const int64_t max_count = max_counts[int(buffer.scope)];
      if (max_count == 0 || (buffer.kind == Buffer::Kind::kSecret) != secret) continue;
      Call::require(count(buffer.scope) <= max_count, "a chunk has the wrong size");
      const size_t size = padded(max_count * buffer.row_bytes);
      Call::require(size <= room.size(), "the arena is too small");
      data_[b] = room.data();
      room = room.subspan(size);
      set_dense_strides(b);
    }
    if (secret) secrets = {start, room.data()};
  }
  return secrets;
}

void Layout::set_dense_strides(size_t b) {
  int64_t stride = buffers_[b].row_bytes;
  for (size_t d = rank_; d-- > 0; stride *= shape(buffers_[b].scope)[d]) {
    row_strides_[b * rank_ + d] = stride;
  }
}

void Layout::narrow(const Layout& whole, size_t dim, int64_t start, int64_t size) {
  for (const Scope scope : {Scope::kKey, Scope::kRow}) {
    if (whole.shape(scope)[dim] > 1) shapes_[int(scope) * rank_ + dim] = size;
  }
  for (size_t b = 0; b < data_.size(); ++b) {
    if (whole.shape(buffers_[b].scope)[dim] == 1) continue;
    if (b < arguments_) {
      data_[b] = whole.data_[b] + start * row_strides_[b * rank_ + dim];
    } else {
      set_dense_strides(b);
    }
  }
}

int64_t Layout::count(Scope scope) const {
  const auto sizes = shape(scope);
  return std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies{});
}

std::span<char> Layout::bytes(size_t b) const {
  return {data_[b], size_t(count(buffers_[b].scope) * buffers_[b].row_bytes)};
}

std::vector<size_t> Layout::verdicts() const {
  std::vector<size_t> found;
  for (size_t b = 0; b < data_.size(); ++b) {
    if (buffers_[b].kind == Buffer::Kind::kVerdict) found.push_back(b);
  }
  return found;
}

size_t Layout::verdict_bytes() const {
  size_t total = 0;
  for (const size_t b : verdicts()) total += padded(bytes(b).size());
  return total;
}

bool Layout::move_verdicts(std::span<char> room) {
  if (verdict_bytes() > room.size()) return false;
  char* next = room.data();
  for (const size_t b : verdicts()) data_[b] = std::exchange(next, next + padded(bytes(b).size()));
  return true;
}

bool Layout::all_true(std::span<const char> verdicts) {
  return declassify(!memchr(verdicts.data(), 0, verdicts.size()),
                    "the verdict of an input check is public");
}

std::span<const Operand> Layout::operands(const Step& step) {
  size_t dims = 0;
  for (const auto* views : {&step.outputs, &step.inputs}) {
    for (const View& view : *views) dims += rank_ + view.sizes.size();
  }
  numbers_.resize(2 * dims);
  operands_.clear();
  int64_t* next = numbers_.data();
  for (const auto* views : {&step.outputs, &step.inputs}) {
    for (const View& view : *views) operands_.push_back(operand(view, next));
  }
  return operands_;
}

Operand Layout::operand(const View& view, int64_t*& next) const {
  const size_t b = view.buffer, dims = rank_ + view.sizes.size();
  int64_t *const sizes = next, *const strides = next + dims;
  next += 2 * dims;
  std::ranges::copy(shape(buffers_[b].scope), sizes);
  std::ranges::copy(view.sizes, sizes + rank_);
  Call::require(view.element_bytes == 1 || byte_strides_[b] == 1, "an argument has gaps");
  for (size_t d = 0; d < rank_; ++d) strides[d] = row_strides_[b * rank_ + d] / view.element_bytes;
  for (size_t d = rank_; d < dims; ++d) strides[d] = view.strides[d - rank_] * byte_strides_[b];
  char* const data = data_[b] + view.offset * byte_strides_[b];
  return {data, view.dtype, view.element_bytes, {sizes, dims}, {strides, dims}};
}

}  // namespace torchpqc

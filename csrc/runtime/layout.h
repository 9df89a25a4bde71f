// Where the buffers of a plan lie, for one part of a batch.
#pragma once

#include "runtime/plan.h"

namespace torchpqc {

using Counts = std::array<int64_t, 3>;  // A number of rows for each Scope.

class Layout {
 public:
  static constexpr int64_t kBufferAlignment = 256;

  // Places the arguments, which are the first buffers.
  Layout(std::span<const Buffer> buffers, std::span<const Operand> arguments,
         std::span<const int64_t> batch, std::span<const int64_t> keys);

  // Places the scratch of each scope whose count is not 0, with room for that many rows. It takes
  // that from the front of `room`, and returns the part that the secret buffers fill.
  std::span<char> place_scratch(std::span<char>& room, Counts max_counts);

  // Makes this copy of `whole` cover only a range of one batch dimension. A scope that is broadcast
  // along that dimension stays as it is, and the scratch of the others stays in its place.
  void narrow(const Layout& whole, size_t dim, int64_t start, int64_t size);

  std::span<const int64_t> shape(Scope scope) const {
    return std::span(shapes_).subspan(int(scope) * rank_, rank_);
  }
  int64_t count(Scope scope) const;
  std::span<char> bytes(size_t buffer) const;

  std::vector<size_t> verdicts() const;
  size_t verdict_bytes() const;
  // Moves the verdicts to `room`, if they fit.
  bool move_verdicts(std::span<char> room);
  // Whether all that one buffer holds in host memory are true.
  static bool all_true(std::span<const char> verdicts);

  // The outputs of a step and then its inputs. They last until the next call.
  std::span<const Operand> operands(const Step& step);

 private:
  void place_argument(size_t b, const Operand& tensor);
  void set_dense_strides(size_t b);
  Operand operand(const View& view, int64_t*& next) const;

  std::span<const Buffer> buffers_;
  size_t arguments_, rank_;
  std::vector<int64_t> shapes_;  // One after the other, by Scope.
  std::vector<char*> data_;
  std::vector<int64_t> byte_strides_;  // From one byte of a row to the next.
  std::vector<int64_t> row_strides_;   // For each buffer, along each batch dimension.
  std::vector<int64_t> numbers_;
  std::vector<Operand> operands_;
};

}  // namespace torchpqc

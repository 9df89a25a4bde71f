// The launches of a composition, in a form that serves every batch.
//
// Each operand of a launch is a view of the rows of a buffer. A plan holds only the part of that
// view which lies within a row, and puts the batch dimensions in front of it when it runs.
// torchpqc/_engine/plans.py writes plans.
#pragma once

#include <array>
#include <chrono>

#include "runtime/call.h"

namespace torchpqc {

// How many rows a buffer has: one, one for each key, or one for each row of the batch.
enum class Scope { kCall, kKey, kRow };

struct Buffer {
  // Every kind but kArgument lies in the arena. A verdict is a bool that must come out true.
  enum class Kind { kArgument, kSecret, kPublic, kVerdict };
  Kind kind;
  Scope scope;
  int64_t row_bytes;
};

struct View {
  int buffer;
  int64_t offset;  // In bytes, from the start of a row.
  Dtype dtype;
  int64_t element_bytes;
  std::vector<int64_t> sizes, strides;
};

struct Step {
  // kKernel runs in every chunk, kKeyKernel in the first chunk under its keys, and kWipe, which
  // zeroes all secret buffers, in the last chunk.
  enum class Kind { kKernel, kKeyKernel, kWipe };
  Kind kind;
  std::string kernel;  // If it is empty, Host::run_step does the work.
  Isa isa;
  std::vector<Param> params;
  std::vector<View> outputs, inputs;
  int stream;
  std::vector<int> waits;  // For these earlier steps, which are on other streams.
};

// One run of a plan. The two shapes have the same rank, and `keys` broadcasts to `batch`.
struct Chunk {
  std::vector<int64_t> batch, keys;
  int64_t max_rows, max_keys;  // Of any chunk of the call, so that all lay out the arena alike.
  bool new_keys, last;
};

// How a CPU's threads divide a batch: into tiles of at most `max_size` indices of one dimension.
struct Tiling {
  int64_t dim, max_size, threads;
};

// What a plan asks of Python while it runs.
struct Host {
  // `buffers` gives each operand's argument, or -1 for the arena. The outputs come first.
  std::function<void(int step, std::span<const Operand>, std::span<const int> buffers)> run_step;
  std::function<void()> check_signals;  // Throws if the call should stop.
};

// Spaces out the checks for signals. Each takes the GIL, which a busy thread may keep for 5 ms.
class SignalTimer {
 public:
  explicit SignalTimer(const Host& host) : host_(host) {}

  void check_if_due() {
    if (Clock::now() < due_) return;
    host_.check_signals();
    due_ = Clock::now() + kInterval;
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds kInterval{20};

  const Host& host_;
  Clock::time_point due_ = Clock::now() + kInterval;
};

class Layout;

class Plan {
 public:
  // The arguments are the first buffers. The caller's stream ends by waiting for the `joins`.
  // Throws std::invalid_argument if a view leaves its buffer or a step awaits a later one.
  Plan(std::vector<Buffer> buffers, std::vector<Step> steps, std::vector<int> joins);

  // The arena needs this much for the call, for each key and for each row.
  std::array<int64_t, 3> arena_bytes() const;

  // Each argument is [..., row_bytes], with elements of one byte. Returns whether all verdicts are
  // true. On a GPU it waits for the steps that write them, and for no others. After an exception,
  // or a chunk that is not the last, the arena still holds secrets.
  bool run(const Operand& arena, std::span<const Operand> arguments, const Chunk& chunk,
           std::optional<Stream> stream, const Host& host) const;

  // As `run`, for a whole batch on a CPU, if the plan allows that. The arena needs the call's bytes
  // once and for each thread, those of the keys that all tiles share, and a tile's for each thread.
  // A false verdict ends the work early.
  bool can_tile() const;
  bool run_tiles(const Operand& arena, std::span<const Operand> arguments,
                 std::span<const int64_t> batch, std::span<const int64_t> keys,
                 const Tiling& tiling, const Host& host) const;

 private:
  Scope scope_of(const Step& step) const { return buffers_[step.outputs.front().buffer].scope; }
  void launch(size_t step, std::span<const Operand> operands, std::optional<Stream> stream) const;

  // `streams` is a Streams or a Graph, or null if all steps go in order to the CPU or to `main`.
  template <class Queues>
  bool run_on(Queues* streams, Layout& layout, std::span<char> secrets, const Chunk& chunk,
              std::optional<Stream> main, const Host& host) const;

  std::vector<Buffer> buffers_;
  std::vector<Step> steps_;
  std::vector<int> joins_;
  std::vector<const Launcher*> launchers_;
  std::vector<int> events_;  // For each step, the event that follows it, or -1.
  std::vector<int> checks_;  // The steps that touch verdicts.
  size_t arguments_ = 0;
  bool has_host_steps_ = false, has_events_ = false;
};

}  // namespace torchpqc

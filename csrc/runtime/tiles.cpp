// A plan on a CPU's threads, each of which takes tiles of the batch through all the steps. A tile's
// scratch stays in the cache of one core, and the threads meet only a few times a second.
#include <algorithm>
#include <atomic>

#include "runtime/layout.h"

namespace torchpqc {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int64_t kMaxThreads = 1 << 16;

// How long the threads work between two checks for signals. At the end of a round they all wait for
// the last kernel that is still running, so a round should be much longer than a kernel.
constexpr std::chrono::milliseconds kRound{200};

// Hands out the indices of one dimension. Each thread has a range of its own, which keeps threads
// out of each other's pages, and afterwards helps with the ranges of the others.
class TileQueue {
 public:
  struct Tile {
    int64_t start, size;
  };

  TileQueue(int64_t size, int64_t rows_per_index, const Tiling& tiling)
      : min_size_((Batch::kGrain + rows_per_index - 1) / rows_per_index),
        max_size_(tiling.max_size),
        ranges_(tiling.threads) {
    const int64_t each = size / tiling.threads, extra = size % tiling.threads;
    for (int64_t t = 0, end = 0; t < tiling.threads; ++t) {
      ranges_[t].next = end;
      ranges_[t].end = end += each + (t < extra);
    }
  }

  // Tiles shrink towards the end of a range, so that all threads finish at about the same time.
  std::optional<Tile> take(size_t thread) {
    for (size_t turn = 0; turn < ranges_.size(); ++turn) {
      auto& [next, end] = ranges_[(thread + turn) % ranges_.size()];
      for (int64_t start = next; start < end;) {
        const int64_t left = end - start, half = left / 2 / min_size_ * min_size_;
        const int64_t size = std::min({std::max(half, min_size_), max_size_, left});
        if (next.compare_exchange_weak(start, start + size)) return Tile{start, size};
      }
    }
    return std::nullopt;
  }

 private:
  struct alignas(64) Remaining {
    std::atomic<int64_t> next;
    int64_t end;
  };

  const int64_t min_size_;  // The indices whose rows fill the widest vector.
  const int64_t max_size_;
  std::vector<Remaining> ranges_;
};

// The part of a plan that runs once for all tiles, or the part that runs for each tile.
struct Phase {
  std::vector<size_t> steps, verdicts;

  bool passed(const Layout& layout) const {
    return std::ranges::all_of(verdicts,
                               [&](size_t b) { return Layout::all_true(layout.bytes(b)); });
  }
};

// The work of one thread, which can pause between any two kernels and go on in the next round.
struct alignas(64) Worker {
  std::optional<Layout> layout;        // It covers the current tile.
  std::span<const size_t> steps_left;  // The current tile has yet to go through these.
  std::span<char> secrets;
  std::exception_ptr error;
  bool finished = false;
};

void wipe(std::span<char> secrets) {
  if (!secrets.empty()) explicit_bzero(secrets.data(), secrets.size());
}

}  // namespace

bool Plan::can_tile() const {
  if (has_host_steps_) return false;
  // The steps that tiles share run ahead of the others, so none may overwrite what those have read.
  std::vector<Scope> widest_reader(buffers_.size(), Scope::kCall);
  for (const Step& step : steps_) {
    if (step.kind == Step::Kind::kWipe) continue;
    if (step.outputs.empty()) return false;
    const Scope scope = scope_of(step);
    for (const View& view : step.outputs) {
      if (buffers_[view.buffer].scope != scope || widest_reader[view.buffer] > scope) return false;
    }
    for (const View& view : step.inputs) {
      if (buffers_[view.buffer].scope > scope) return false;
      widest_reader[view.buffer] = std::max(widest_reader[view.buffer], scope);
    }
  }
  return true;
}

bool Plan::run_tiles(const Operand& arena, std::span<const Operand> arguments,
                     std::span<const int64_t> batch, std::span<const int64_t> keys,
                     const Tiling& tiling, const Host& host) const {
  Layout whole(buffers_, arguments, batch, keys);
  const size_t dim = tiling.dim;
  Call::require(can_tile(), "the plan cannot run in tiles");
  Call::require(dim < batch.size() && batch[dim] > 1 && 0 < tiling.max_size &&
                    tiling.max_size <= batch[dim] && 0 < tiling.threads &&
                    tiling.threads <= kMaxThreads,
                "the tiles do not fit the batch");

  // All tiles share the buffers of a scope that is broadcast along the dimension.
  Counts shared_counts{}, tile_counts{};
  const auto is_shared = [&](Scope scope) { return whole.shape(scope)[dim] == 1; };
  for (const Scope scope : {Scope::kCall, Scope::kKey, Scope::kRow}) {
    if (is_shared(scope)) {
      shared_counts[int(scope)] = whole.count(scope);
    } else {
      tile_counts[int(scope)] = whole.count(scope) / batch[dim] * tiling.max_size;
    }
  }
  std::span<char> room = bytes_of(arena);
  const std::span<char> shared_secrets = whole.place_scratch(room, shared_counts);
  const size_t thread_bytes = room.size() / tiling.threads & -Layout::kBufferAlignment;

  Phase shared, tiled;
  for (size_t i = 0; i < steps_.size(); ++i) {
    if (steps_[i].kind == Step::Kind::kWipe) continue;
    (is_shared(scope_of(steps_[i])) ? shared : tiled).steps.push_back(i);
  }
  for (const size_t b : whole.verdicts()) {
    (is_shared(buffers_[b].scope) ? shared : tiled).verdicts.push_back(b);
  }

  SignalTimer signals(host);
  for (const size_t i : shared.steps) {
    launch(i, whole.operands(steps_[i]), std::nullopt);
    signals.check_if_due();
  }
  std::atomic<bool> stopped = !shared.passed(whole);

  TileQueue queue(batch[dim], whole.count(Scope::kRow) / batch[dim], tiling);
  std::vector<Worker> workers(tiling.threads);
  const auto work_until = [&](Clock::time_point pause, size_t thread) {
    Worker& worker = workers[thread];
    if (!worker.layout) {
      worker.layout.emplace(whole).narrow(whole, dim, 0, tiling.max_size);
      std::span<char> own = room.subspan(thread * thread_bytes, thread_bytes);
      worker.secrets = worker.layout->place_scratch(own, tile_counts);
    }
    Layout& layout = *worker.layout;
    auto& left = worker.steps_left;
    while (!stopped) {
      if (left.empty()) {
        const std::optional<TileQueue::Tile> tile = queue.take(thread);
        if (!tile) break;
        layout.narrow(whole, dim, tile->start, tile->size);
        left = tiled.steps;
      }
      for (; !left.empty(); left = left.subspan(1)) {
        if (stopped || Clock::now() >= pause) return;
        launch(left.front(), layout.operands(steps_[left.front()]), std::nullopt);
      }
      if (!tiled.passed(layout)) stopped = true;
    }
    wipe(worker.secrets);
    worker.finished = true;
  };

  while (true) {
    const Clock::time_point pause = Clock::now() + kRound;
    // If torch gives fewer threads than there are workers, a thread serves several in turn.
    parallel_for(tiling.threads, [&](int64_t begin, int64_t end) {
      for (int64_t thread = begin; thread < end; ++thread) {
        try {
          if (!workers[thread].finished) work_until(pause, thread);
        } catch (const std::exception&) {
          // LibTorch's C interface would drop the type, so it is thrown again outside the region.
          workers[thread].error = std::current_exception();
          stopped = true;
        }
      }
    });
    for (const Worker& worker : workers) {
      if (worker.error) std::rethrow_exception(worker.error);
    }
    if (std::ranges::all_of(workers, &Worker::finished)) break;
    // A handler may fork or call torch, which is safe only outside the parallel region.
    host.check_signals();
  }
  wipe(shared_secrets);
  return !stopped;
}

}  // namespace torchpqc

// A plan on a CPU's threads, each of which takes tiles of the batch through all the steps. A tile's
// scratch stays in the cache of one core, and the threads meet only once, at the end of the call.
#include <algorithm>
#include <atomic>
#include <thread>

#include "runtime/layout.h"

namespace torchpqc {
namespace {

constexpr int64_t kMaxThreads = 1 << 16;

// Hands out the indices of one dimension. Each thread has a range of its own, which keeps threads
// out of each other's pages, and afterwards helps with the ranges of the others.
class TileQueue {
 public:
  struct Tile {
    int64_t start, size;
  };

  TileQueue(int64_t size, const Tiling& tiling)
      : max_size_(tiling.max_size), ranges_(tiling.threads) {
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
        const int64_t left = end - start, half = left / 2 / Batch::kGrain * Batch::kGrain;
        const int64_t size = std::min({std::max<int64_t>(half, Batch::kGrain), max_size_, left});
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

  const int64_t max_size_;
  std::vector<Remaining> ranges_;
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

  SignalTimer signals(host);
  const std::thread::id caller = std::this_thread::get_id();
  const std::vector<size_t> verdicts = whole.verdicts();
  std::atomic<bool> stopped = false;
  // Runs either the shared steps or the others, and returns whether all went well.
  const auto run_steps = [&](Layout& layout, bool shared) {
    for (size_t i = 0; i < steps_.size(); ++i) {
      const Step& step = steps_[i];
      if (step.kind == Step::Kind::kWipe || is_shared(scope_of(step)) != shared) continue;
      if (stopped) return false;
      launch(i, layout.operands(step), std::nullopt);
      if (std::this_thread::get_id() == caller) signals.check_if_due();
    }
    return std::ranges::all_of(verdicts, [&](size_t b) {
      return is_shared(buffers_[b].scope) != shared || Layout::all_true(layout.bytes(b));
    });
  };

  TileQueue queue(batch[dim], tiling);
  const auto run_thread = [&](size_t thread) {
    Layout layout = whole;
    layout.narrow(whole, dim, 0, tiling.max_size);
    std::span<char> own = room.subspan(thread * thread_bytes, thread_bytes);
    const std::span<char> secrets = layout.place_scratch(own, tile_counts);
    for (std::optional<TileQueue::Tile> tile; !stopped && (tile = queue.take(thread));) {
      layout.narrow(whole, dim, tile->start, tile->size);
      if (!run_steps(layout, false)) stopped = true;
    }
    wipe(secrets);
  };

  stopped = !run_steps(whole, true);
  // An exception would lose its type on the way through LibTorch's C interface.
  std::vector<std::exception_ptr> errors(tiling.threads);
  parallel_for(tiling.threads, [&](int64_t thread, int64_t) {
    try {
      run_thread(thread);
    } catch (const std::exception&) {
      errors[thread] = std::current_exception();
      stopped = true;
    }
  });
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
  wipe(shared_secrets);
  return !stopped;
}

}  // namespace torchpqc

#include "runtime/plan.h"

#include <algorithm>

#include "common/memory.h"
#include "runtime/graph.h"
#include "runtime/layout.h"
#include "runtime/streams.h"

namespace torchpqc {
namespace {

constexpr int64_t kMaxBufferRowBytes = int64_t(1) << 31;

// With more rows, a lattice scheme's kernels hide most of the host's work on an H100, and a batch
// whose size keeps changing gains more from the earlier start that streams give.
constexpr int64_t kMaxGraphRows = 1024;

const Constants limits{{"max_streams", Streams::kMax},
                       {"max_graph_rows", kMaxGraphRows},
                       {"cpu_grain", Batch::kGrain}};

void require_inside(const View& view, int64_t row_bytes) {
  Call::require(view.sizes.size() == view.strides.size(), "a view needs a stride for each size");
  if (std::ranges::count(view.sizes, 0)) return;
  __int128 end = __int128(view.offset) + view.element_bytes;
  for (size_t d = 0; d < view.sizes.size(); ++d) {
    const int64_t size = view.sizes[d], stride = view.strides[d];
    Call::require(0 < size && size <= kMaxBufferRowBytes && 0 <= stride, "a view is malformed");
    end += __int128(size - 1) * stride * view.element_bytes;
  }
  Call::require(view.offset >= 0 && end <= row_bytes, "a view leaves its buffer");
}

}  // namespace

Plan::Plan(std::vector<Buffer> buffers, std::vector<Step> steps, std::vector<int> joins)
    : buffers_(std::move(buffers)),
      steps_(std::move(steps)),
      joins_(std::move(joins)),
      events_(steps_.size(), -1) {
  for (size_t b = 0; b < buffers_.size(); ++b) {
    const int64_t bytes = buffers_[b].row_bytes;
    Call::require(0 <= bytes && bytes <= kMaxBufferRowBytes, "a row of scratch exceeds 2 GiB");
    if (buffers_[b].kind != Buffer::Kind::kArgument) continue;
    Call::require(arguments_++ == b, "the arguments must be the first buffers");
  }
  int events = 0;
  const auto add_event = [&](size_t step, size_t before) {
    Call::require(step < before, "a step awaits a later one");
    if (events_[step] < 0) events_[step] = events++;
  };
  for (size_t i = 0; i < steps_.size(); ++i) {
    const Step& step = steps_[i];
    Call::require(0 <= step.stream && step.stream < Streams::kMax, "there is no such stream");
    launchers_.push_back(step.kernel.empty() ? nullptr : &kernel_named(step.kernel));
    has_host_steps_ |= step.kernel.empty();
    has_events_ |= step.stream != 0;
    for (const auto* views : {&step.outputs, &step.inputs}) {
      for (const View& view : *views) {
        Call::require(size_t(view.buffer) < buffers_.size(), "there is no such buffer");
        require_inside(view, buffers_[view.buffer].row_bytes);
      }
    }
    for (const int earlier : step.waits) add_event(earlier, i);
    const auto is_verdict = [&](const View& view) {
      return buffers_[view.buffer].kind == Buffer::Kind::kVerdict;
    };
    if (std::ranges::any_of(step.outputs, is_verdict) ||
        std::ranges::any_of(step.inputs, is_verdict))
      checks_.push_back(i);
  }
  for (const int step : joins_) add_event(step, steps_.size());
  for (const int step : checks_) add_event(step, steps_.size());
  has_events_ |= events > 0;
}

std::array<int64_t, 3> Plan::arena_bytes() const {
  std::array<int64_t, 3> bytes{};
  for (const Buffer& buffer : std::span(buffers_).subspan(arguments_)) {
    bytes[int(Scope::kCall)] += Layout::kBufferAlignment;
    bytes[int(buffer.scope)] += buffer.row_bytes;
  }
  return bytes;
}

bool Plan::run(const Operand& arena, std::span<const Operand> arguments, const Chunk& chunk,
               std::optional<Stream> main, const Host& host) const {
  Layout layout(buffers_, arguments, chunk.batch, chunk.keys);
  Call::require(
      layout.count(Scope::kKey) <= chunk.max_keys && layout.count(Scope::kRow) <= chunk.max_rows,
      "a chunk has the wrong size");
  std::span<char> room = bytes_of(arena);
  const std::span<char> secrets = layout.place_scratch(room, {1, chunk.max_keys, chunk.max_rows});
  if (!main || !has_events_) return run_on<Streams>(nullptr, layout, secrets, chunk, main, host);
  if (chunk.max_rows <= kMaxGraphRows && !has_host_steps_ &&
      layout.verdict_bytes() <= Graph::kHostBytes && !is_capturing(*main)) {
    Graph graph(*main);
    return run_on(&graph, layout, secrets, chunk, main, host);
  }
  Streams streams(*main);
  return run_on(&streams, layout, secrets, chunk, main, host);
}

void Plan::launch(size_t i, std::span<const Operand> operands, std::optional<Stream> stream) const {
  const Step& step = steps_[i];
  const size_t outputs = operands.size() - step.inputs.size();
  Call call(operands.first(outputs), operands.subspan(outputs), step.params,
            {step.isa, stream, Target::Mode::kPlanned});
  Call::require((*launchers_[i])(call) == 0, "an argument is less aligned than the plan needs");
}

template <class Queues>
bool Plan::run_on(Queues* streams, Layout& layout, std::span<char> secrets, const Chunk& chunk,
                  std::optional<Stream> main, const Host& host) const {
  // Kernels write a few verdicts straight to the host, which saves a copy and its wait.
  const auto verdict_buffers = layout.verdicts();
  Call::require(verdict_buffers.empty() == checks_.empty(), "no step writes the verdicts");
  const bool verdicts_on_host = !main || checks_.empty() ||
                                (!has_host_steps_ && layout.move_verdicts(streams->host_memory()));

  SignalTimer signals(host);
  const auto run_step = [&](int i, std::optional<Stream> stream) {
    const Step& step = steps_[i];
    const int64_t secret_bytes = secrets.size(), one = 1;
    const Operand wiped{secrets.data(), Dtype::kUint8, 1, {&secret_bytes, 1}, {&one, 1}};
    const bool wipes = step.kind == Step::Kind::kWipe;
    const auto operands = wipes ? std::span(&wiped, 1) : layout.operands(step);
    if (launchers_[i]) return launch(i, operands, stream);
    std::vector<int> owners(wipes, -1);
    for (const auto* views : {&step.outputs, &step.inputs}) {
      for (const View& view : *views) {
        owners.push_back(size_t(view.buffer) < arguments_ ? view.buffer : -1);
      }
    }
    host.run_step(i, operands, owners);
  };

  for (size_t i = 0; i < steps_.size(); ++i) {
    const Step& step = steps_[i];
    std::optional<Stream> stream = main;
    if (streams) {
      for (const int earlier : step.waits) streams->await(step.stream, events_[earlier]);
      stream = streams->at(step.stream);
    }
    // A step that is left out keeps its waits and its event, on which later steps rely.
    const bool left_out = step.kind == Step::Kind::kWipe
                              ? !chunk.last
                              : step.kind == Step::Kind::kKeyKernel && !chunk.new_keys;
    if (!left_out) run_step(i, stream);
    if (streams && events_[i] >= 0) streams->record(step.stream, events_[i]);
    if (!main) signals.check_if_due();
  }
  if (streams) {
    for (const int step : joins_) {
      if (!std::ranges::count(checks_, step)) streams->await(0, events_[step]);
    }
    // The caller's stream need not await what the host has seen finish.
    for (const int step : checks_) streams->synchronize(events_[step]);
    streams->finish();
  }

  return std::ranges::all_of(verdict_buffers, [&](size_t b) {
    if (buffers_[b].scope == Scope::kKey && !chunk.new_keys) return true;
    const std::span<char> verdicts = layout.bytes(b);
    if constexpr (std::is_same_v<Queues, Streams>) {
      if (!verdicts_on_host) {
        const Borrowed copy(verdicts.size());
        streams->fetch(verdicts, copy.data);
        return Layout::all_true({static_cast<const char*>(copy.data), verdicts.size()});
      }
    }
    return Layout::all_true(verdicts);
  });
}

}  // namespace torchpqc

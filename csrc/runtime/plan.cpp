#include "runtime/plan.h"

#include <algorithm>
#include <bitset>

#include "common/memory.h"
#include "common/secret.h"
#include "runtime/streams.h"

namespace torchpqc {
namespace {

// The bytes from the start of the first element to the end of the last.
int64_t extent(const Operand& operand) {
  if (std::ranges::count(operand.sizes, 0)) return 0;
  __int128 last = 0;
  for (size_t d = 0; d < operand.sizes.size(); ++d) {
    Call::require(operand.sizes[d] > 0 && operand.strides[d] >= 0, "a size or stride is negative");
    last += __int128(operand.sizes[d] - 1) * operand.strides[d];
    Call::require(last < int64_t(1) << 56, "an operand leaves its buffer");
  }
  return (last + 1) * operand.element_bytes;
}

struct Reader {
  std::span<const int64_t> words;
  const std::vector<Operand>& buffers;

  int64_t number(int64_t limit) {
    Call::require(!words.empty() && 0 <= words[0] && words[0] < limit, "the plan is damaged");
    return std::exchange(words, words.subspan(1)).front();
  }

  std::span<const int64_t> list() {
    const int64_t size = number(words.size());
    return std::exchange(words, words.subspan(size)).first(size);
  }

  std::vector<Operand> operands() {
    std::vector<Operand> all(number(words.size()));
    for (Operand& operand : all) {
      const Operand& buffer = buffers[number(buffers.size())];
      const int64_t room = extent(buffer), offset = number(room + 1);
      const Dtype dtype = Dtype(number(int(Dtype::kOther)));
      operand = {buffer.data + offset, dtype,
                 dtype == Dtype::kInt32   ? 4
                 : dtype == Dtype::kInt16 ? 2
                                          : 1,
                 list(), list()};
      Call::require(operand.sizes.size() == operand.strides.size(), "the plan is damaged");
      Call::require(extent(operand) <= room - offset, "an operand leaves its buffer");
    }
    return all;
  }
};

#ifndef TORCHPQC_CUDA
struct NoStreams {
  explicit NoStreams(Stream) {}
  Stream at(int) { return {}; }
  void mark(int, int) {}
  void await(int, int) {}
  void join() {}
  void fetch(std::span<const char>, void*) { Call::refuse_cuda(); }
};
using Sides = NoStreams;
#else
using Sides = Streams;
#endif

bool all_true(Sides& streams, const Operand& verdicts) {
  const size_t bytes = extent(verdicts);
  if (bytes == 0) return true;
  const Borrowed copy(bytes);
  streams.fetch({verdicts.data, bytes}, copy.data);
  return declassify(!memchr(copy.data, 0, bytes), "the verdict of an input check is public");
}

}  // namespace

bool replay(std::span<const int64_t> plan, const std::vector<Operand>& buffers,
            std::optional<Stream> stream) {
  Reader reader{plan, buffers};
  std::optional<Sides> streams;
  if (reader.number(2) && stream) streams.emplace(*stream);
  std::bitset<Streams::kMaxMarks> marked;
  const auto await = [&](int place, std::span<const int64_t> marks) {
    for (const uint64_t mark : marks) {
      Call::require(mark < marked.size() && marked[mark], "the plan is damaged");
      if (streams) streams->await(place, mark);
    }
  };
  const auto verdicts = reader.list(), checks = reader.list();
  while (!reader.words.empty()) {
    const int place = reader.number(Streams::kMax);
    if (streams) stream = streams->at(place);
    await(place, reader.list());
    const int mark = reader.number(Streams::kMaxMarks + 1) - 1;
    const auto& kernel = kernel_at(reader.number(kernels().size())).second;
    const Target target{Isa(reader.number(int(Isa::kAvx512) + 1)), stream};
    const auto params = reader.list();
    Call call{reader.operands(), reader.operands(), {params.begin(), params.end()}, target};
    Call::require(kernel(call) == 0, "the plan does not fit these buffers");
    if (mark < 0) continue;
    marked[mark] = true;
    if (streams) streams->mark(place, mark);
  }
  await(Streams::kFetching, checks);
  if (streams) streams->join();
  return std::ranges::all_of(verdicts, [&](uint64_t buffer) {
    Call::require(buffer < buffers.size(), "the plan is damaged");
    return streams && all_true(*streams, buffers[buffer]);
  });
}

}  // namespace torchpqc

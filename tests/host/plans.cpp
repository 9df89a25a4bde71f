// Runs a small plan in tiles, and the copies in host memory, on real threads and with no torch in
// the process (tests/runtime/test_sanitized.py). Every buffer has exactly the size that is promised
// to suffice, so that AddressSanitizer finds any access outside it.
#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <thread>

#include "common/memory.h"
#include "runtime/host_copy.h"
#include "runtime/plan.h"

#define EXPECT(condition) \
  ((condition) ? void() : (std::fprintf(stderr, "line %d: %s\n", __LINE__, #condition), _Exit(1)))

namespace torchpqc {
namespace {

int64_t team = 1;  // The threads that a parallel region gets, however many it could use.
std::atomic<bool> in_region = false;

}  // namespace

void parallel_for(int64_t count, const std::function<void(int64_t, int64_t)>& body) {
  if (in_region.exchange(true)) return body(0, count);
  std::vector<std::thread> threads;
  const int64_t each = (count + team - 1) / team;
  for (int64_t at = each; at < count; at += each) {
    threads.emplace_back(body, at, std::min(at + each, count));
  }
  if (count) body(0, each);
  for (std::thread& thread : threads) thread.join();
  in_region = false;
}

Borrowed::Borrowed(size_t bytes) : data(std::malloc(bytes)) {}
Borrowed::~Borrowed() { std::free(data); }

namespace {

constexpr int64_t kRowBytes = 5;
using Bytes = std::vector<char>;
using Shape = std::vector<int64_t>;

std::function<void(uint32_t rows)> before_kernel = [](uint32_t) {};

struct Add : Batch {
  Rows<uint8_t> sum;
  Rows<const uint8_t> a, b;

  template <Isa>
  void cpu(Range range) const {
    before_kernel(rows);
    for (uint32_t row = range.begin; row < range.end; ++row) {
      for (int i = 0; i < kRowBytes; ++i) sum[row][i] = a[row][i] + b[row][i];
    }
  }
};

const Binding<Add> add("add", [](Call& call, Add& kernel) {
  call.output(kernel.sum, {kRowBytes}, kUnaligned);
  call.input(kernel.a, {kRowBytes}, kUnaligned);
  call.input(kernel.b, {kRowBytes}, kUnaligned);
});

// It adds 2 * key + data to the result, so a row that is done twice comes out wrong.
Plan make_plan() {
  enum { kKey, kData, kResult, kDoubled, kSum };
  const auto step = [](Step::Kind kind, int sum, int a, int b) {
    const auto view = [](int buffer) {
      return View{buffer, 0, Dtype::kUint8, 1, {kRowBytes}, {1}};
    };
    return Step{kind, "add", Isa::kPortable, {}, {view(sum)}, {view(a), view(b)}, 0, {}};
  };
  const Buffer::Kind argument = Buffer::Kind::kArgument, secret = Buffer::Kind::kSecret;
  return {{{argument, Scope::kKey, kRowBytes},
           {argument, Scope::kRow, kRowBytes},
           {argument, Scope::kRow, kRowBytes},
           {secret, Scope::kKey, kRowBytes},
           {secret, Scope::kRow, kRowBytes}},
          {step(Step::Kind::kKeyKernel, kDoubled, kKey, kKey),
           step(Step::Kind::kKernel, kSum, kDoubled, kData),
           step(Step::Kind::kKernel, kResult, kResult, kSum)},
          {}};
}

Bytes counting(size_t size, int first) {
  Bytes bytes(size);
  for (size_t i = 0; i < size; ++i) bytes[i] = first + i % 251;
  return bytes;
}

// Rows with two batch dimensions.
struct Matrix {
  Matrix(const Shape& batch, int first)
      : sizes{batch[0], batch[1], kRowBytes},
        strides{batch[1] * kRowBytes, kRowBytes, 1},
        bytes(counting(batch[0] * strides[0], first)) {}

  Operand operand() { return {bytes.data(), Dtype::kUint8, 1, sizes, strides}; }
  char at(int64_t i, int64_t j, int64_t k) const {
    return bytes[i % sizes[0] * strides[0] + j % sizes[1] * strides[1] + k];
  }

  Shape sizes, strides;
  Bytes bytes;
};

// Expects every row to be done once, and the arena to be wiped.
void run_tiles(const Shape& batch, const Shape& keys, Tiling tiling,
               const Host& host = {{}, [] {}}) {
  const Plan plan = make_plan();
  const auto [call_bytes, key_bytes, row_bytes] = plan.arena_bytes();
  const int64_t size = batch[tiling.dim], all_keys = keys[0] * keys[1] * key_bytes;
  const int64_t shared = keys[tiling.dim] == 1 ? all_keys : 0;
  const int64_t tile =
      (all_keys - shared + batch[0] * batch[1] * row_bytes) / size * tiling.max_size;
  const int64_t arena_bytes = call_bytes + shared + tiling.threads * (call_bytes + tile), one = 1;
  Bytes arena(arena_bytes);

  Matrix key(keys, 1), data(batch, 2), result(batch, 3);
  const Matrix before = result;
  const Operand arguments[] = {key.operand(), data.operand(), result.operand()};
  EXPECT(plan.run_tiles({arena.data(), Dtype::kUint8, 1, {&arena_bytes, 1}, {&one, 1}}, arguments,
                        batch, keys, tiling, host));
  EXPECT(std::ranges::count(arena, 0) == arena_bytes);
  for (int64_t i = 0; i < batch[0]; ++i) {
    for (int64_t j = 0; j < batch[1]; ++j) {
      for (int64_t k = 0; k < kRowBytes; ++k) {
        const int added = 2 * key.at(i, j, k) + data.at(i, j, k);
        EXPECT(result.at(i, j, k) == char(before.at(i, j, k) + added));
      }
    }
  }
}

void any_shape_and_team() {
  for (const Shape& batch : {Shape{101, 1}, Shape{37, 3}, Shape{2, 300}, Shape{19, 19}}) {
    const int64_t dim = batch[1] > batch[0];
    for (const Shape& keys : {Shape{1, 1}, Shape{batch[0], 1}, Shape{1, batch[1]}, batch}) {
      for (const int64_t max_size : {1, 7, 16}) {
        for (const int64_t threads : {1, 3, 5}) {
          for (team = 1; team <= threads; ++team) run_tiles(batch, keys, {dim, max_size, threads});
        }
      }
    }
  }
}

void tiles_shrink_to_one_vector_of_rows() {
  uint32_t fewest = UINT32_MAX;
  before_kernel = [&](uint32_t rows) { fewest = std::min(fewest, rows); };
  for (const int64_t rows_per_index : {1, 4, 16}) {
    fewest = UINT32_MAX;
    run_tiles({64, rows_per_index}, {64, rows_per_index}, {0, 32, 1});
    EXPECT(fewest == Batch::kGrain);
  }
}

// Kernels are slow until the threads have paused twice. The team changes at each pause.
void paused_tiles_go_on() {
  std::atomic<int> pauses = 0;
  before_kernel = [&](uint32_t) {
    if (pauses < 2) std::this_thread::sleep_for(std::chrono::milliseconds(30));
  };
  const auto check_signals = [&] {
    EXPECT(!in_region);
    team = ++pauses == 1 ? 2 : 1;
  };
  team = 3;
  run_tiles({3000, 1}, {3000, 1}, {0, 16, 3}, {{}, check_signals});
  EXPECT(pauses >= 2);
}

void a_workers_error_reaches_the_caller() {
  const std::thread::id caller = std::this_thread::get_id();
  std::atomic<bool> thrown = false;
  before_kernel = [&](uint32_t) {
    while (std::this_thread::get_id() == caller && !thrown) std::this_thread::yield();
    if (!thrown.exchange(true)) throw std::domain_error("from a worker");
  };
  team = 3;
  try {
    run_tiles({300, 1}, {300, 1}, {0, 16, 3});
  } catch (const std::domain_error&) {
    return;
  }
  EXPECT(!"an error");
}

void copies() {
  team = 3;
  for (const size_t size : {1, 63, 64, 129, (1 << 20) + 77}) {
    const Bytes source = counting(size, 1);
    for (const size_t start : {0, 1, 48}) {
      Bytes target(start + size);
      copy_past_caches(std::span(target).subspan(start), source);
      EXPECT(std::ranges::equal(std::span(target).subspan(start), source));
    }
    const Bytes other = counting(size, 2);
    const char* const rows[] = {source.data(), other.data(), source.data()};
    Bytes joined(std::size(rows) * size);
    join_rows(joined.data(), rows, size);
    for (size_t i = 0; i < joined.size(); ++i) EXPECT(joined[i] == rows[i / size][i % size]);
  }
}

}  // namespace
}  // namespace torchpqc

// Runs the case that its argument names.
int main(int, char** arguments) {
  using namespace torchpqc;
  const std::map<std::string, void (*)()> cases{
      {"any_shape_and_team", any_shape_and_team},
      {"tiles_shrink_to_one_vector_of_rows", tiles_shrink_to_one_vector_of_rows},
      {"paused_tiles_go_on", paused_tiles_go_on},
      {"a_workers_error_reaches_the_caller", a_workers_error_reaches_the_caller},
      {"copies", copies}};
  cases.at(arguments[1])();
}

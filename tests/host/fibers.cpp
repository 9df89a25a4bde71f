// Runs the threads of a block as fibers. Each goes as far as it can before the next has a turn, and
// so does each warp, which makes a missing barrier show in at least one of the two orders.
#include <cuda_runtime.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <span>
#include <vector>

#include "tools.h"

// Saves the registers that a call preserves, and goes on from another stack. swapcontext would make
// a system call for each switch, and a Keccak permutation on a warp takes 14,000 switches.
extern "C" void switch_stack(void** save, void* next);
asm(R"(
  .pushsection .text
switch_stack:
  .irp register, rbx, rbp, r12, r13, r14, r15
  push %\register
  .endr
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  .irp register, r15, r14, r13, r12, rbp, rbx
  pop %\register
  .endr
  ret
  .popsection
)");

namespace emulator {
namespace {

enum class State { kReady, kAtWarpBarrier, kAtBlockBarrier, kDone };

struct Fiber {
  static constexpr size_t kStackWords = 32 << 10;
  void** stack = nullptr;
  void* resume_at;
  State state;
  Site site;
  Words words;
};

Fiber fibers[1024];
void* scheduler;
Words exchanged[32];
const std::function<void()>* running;

[[noreturn]] void fail(const char* what, Site site) {
  std::fprintf(stderr, "%s:%u: %s\n", site.file_name(), unsigned(site.line()), what);
  std::_Exit(1);
}

void pause(State state, Site site) {
  Fiber& self = fibers[threadIdx.x];
  self.state = state, self.site = site;
  switch_stack(&self.resume_at, scheduler);
}

// A fiber lives on from block to block, so that no frame is ever abandoned.
void serve() {
  while (true) {
    (*running)();
    pause(State::kDone, {});
  }
}

void start(Fiber& fiber) {
  fiber.state = State::kReady;
  if (fiber.stack) return;
  fiber.stack = new void*[Fiber::kStackWords]();
  void** top = fiber.stack + Fiber::kStackWords;
  tools::register_stack(fiber.stack, top);
  top[-2] = reinterpret_cast<void*>(serve);  // Where switch_stack returns to, after six pops.
  fiber.resume_at = top - 8;
}

unsigned in_turn(unsigned i, unsigned count) { return reversed ? count - 1 - i : i; }

// Lets a group go on if any of it waits at such a barrier, where all of it must then be.
bool release(std::span<Fiber> group, State barrier) {
  const auto waiter = std::ranges::find(group, barrier, &Fiber::state);
  if (waiter == group.end()) return false;
  for (Fiber& fiber : group) {
    if (fiber.state != barrier || fiber.site.line() != waiter->site.line() ||
        fiber.site.column() != waiter->site.column()) {
      fail("not all threads reach this barrier", waiter->site);
    }
    fiber.state = State::kReady;
  }
  return true;
}

void run_warp(unsigned first) {
  do {
    for (unsigned lane = 0; lane < 32; ++lane) exchanged[lane] = fibers[first + lane].words;
    for (unsigned i = 0; i < 32; ++i) {
      threadIdx = {first + in_turn(i, 32), 0, 0};
      Fiber& fiber = fibers[threadIdx.x];
      if (fiber.state == State::kReady) switch_stack(&scheduler, fiber.resume_at);
    }
  } while (release({fibers + first, 32}, State::kAtWarpBarrier));
}

void run_block() {
  const std::span block(fibers, blockDim.x);
  const unsigned warps = blockDim.x / 32;
  std::ranges::for_each(block, start);
  do {
    for (unsigned i = 0; i < warps; ++i) run_warp(32 * in_turn(i, warps));
  } while (release(block, State::kAtBlockBarrier));
}

}  // namespace

void run_grid(dim3 grid, dim3 block, size_t shared_bytes, const std::function<void()>& kernel) {
  gridDim = grid, blockDim = block, running = &kernel;
  for (unsigned z = 0; z < grid.z; ++z) {
    for (unsigned y = 0; y < grid.y; ++y) {
      for (unsigned x = 0; x < grid.x; ++x) {
        blockIdx = {in_turn(x, grid.x), in_turn(y, grid.y), in_turn(z, grid.z)};
        std::vector<uint64_t> shared(shared_bytes / 8, reversed ? 0x5555555555555555 : ~0ull);
        dynamic_shared = shared.data();
        run_block();
      }
    }
  }
}

void meet_block(Site site) { pause(State::kAtBlockBarrier, site); }

const Words* meet_warp(uint32_t mask, const Words& words, Site site) {
  if (mask != ~0u) fail("the emulator takes whole warps only", site);
  fibers[threadIdx.x].words = words;
  pause(State::kAtWarpBarrier, site);
  return exchanged;
}

}  // namespace emulator

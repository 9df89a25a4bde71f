// What every kernel, CPU or CUDA, starts from. Nothing here knows of torch.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>

// Code that both compilers see. Always inlined, also because CPU kernels are compiled once per
// instruction set, and the linker must never share an out-of-line copy between those builds.
#ifdef __CUDACC__
#define TORCHPQC_SHARED __host__ __device__ __forceinline__
// Before a constexpr template of such code, lets it take types that only a device can use.
#define TORCHPQC_ALSO_FOR_DEVICE_TYPES _Pragma("nv_exec_check_disable")
#else
#define TORCHPQC_SHARED inline __attribute__((always_inline))
#define TORCHPQC_ALSO_FOR_DEVICE_TYPES
#endif

// Hints for a loop of such code. The test host's build of the CUDA sources takes none.
#if defined(__CUDACC__)
#define TORCHPQC_UNROLLED _Pragma("unroll")
#define TORCHPQC_ROLLED _Pragma("unroll 1")
#elif defined(TORCHPQC_ISA)
#define TORCHPQC_UNROLLED _Pragma("GCC unroll 32")
#define TORCHPQC_ROLLED
#else
#define TORCHPQC_UNROLLED
#define TORCHPQC_ROLLED
#endif

namespace torchpqc {

// A compile-time array that device code may index too.
template <class T, int Size>
struct Table {
  T at[Size];
};

template <class T, int Size, class F>
constexpr Table<T, Size> tabulate(F entry) {
  Table<T, Size> table{};
  for (int i = 0; i < Size; ++i) table.at[i] = static_cast<T>(entry(i));
  return table;
}

// A constant that can be an argument. Unlike std::integral_constant, device code may convert it.
template <int I>
struct Index {
  static constexpr int value = I;
  TORCHPQC_SHARED constexpr operator int() const { return I; }
};

// Calls f(Index<i>) for each i below Count.
template <int Count, class F>
TORCHPQC_SHARED void unrolled(F f) {
  [&]<int... I>(std::integer_sequence<int, I...>) {
    (f(Index<I>{}), ...);
  }(std::make_integer_sequence<int, Count>{});
}

// Calls f(Index<value>) for a value among Choices.
template <int... Choices, class F>
void with_choice(int value, F f) {
  ((value == Choices ? f(Index<Choices>{}) : void()), ...);
}

// The same for First <= value <= Last.
template <int First, int Last, class F>
void with_constant(int value, F f) {
  [&]<int... I>(std::integer_sequence<int, I...>) {
    with_choice<(First + I)...>(value, f);
  }(std::make_integer_sequence<int, Last - First + 1>{});
}

}  // namespace torchpqc

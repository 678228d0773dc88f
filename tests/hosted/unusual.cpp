// Code that is awkward to lift or to mark still builds, with every trap on, and computes what Clang's does.
// RUN: %clang --driver-mode=g++ -std=c++23 -w %opt %s -o plain
// RUN: typeart-clang++ -std=c++23 -w %opt -fverify-intermediate-code %s -o ours \
// RUN:   --typeart-overflow=signed,unsigned,divide,shift,truncation,float-cast
// RUN: diff <(./plain) <(./ours)
// RUN: ./ours
// CHECK: 6 40 3 7 5 1 8
#include <alloca.h>
#include <coroutine>
#include <cstdio>
#include <cstdlib>
#include <new>
#include <xmmintrin.h>

[[gnu::noinline]] void escape(const void *address) { asm volatile("" : : "r"(address) : "memory"); }

struct Counter {
  struct promise_type {
    int value;
    Counter get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    std::suspend_always yield_value(int next) { return value = next, std::suspend_always{}; }
    void return_void() {}
    void unhandled_exception() {}
  };
  std::coroutine_handle<promise_type> handle;
};

Counter count(int limit) {
  double offset[4] = {1};
  for (int i = 0; i < limit; i++) {
    escape(offset);
    co_yield i + offset[0];
  }
}

// Clang evaluates these again while it generates code, after they were marked.
template <class T> constexpr T cube(T side) { return side * side * side; }
constexpr int square(int side) {
  int *pair = new int[2]{side, side};
  int area = pair[0] * pair[1];
  delete[] pair;
  return area;
}

struct First {
  virtual ~First() {}
};
struct Second {
  virtual int pick(int, ...) { return 2; }
};
struct Both : First, Second {
  int pick(int, ...) override { return 3; }
};

struct Large {
  double padding[5];
  int *number;
};
int by_value(Large large) { return escape(&large), *large.number; }

void *last_call(size_t bytes) { [[clang::musttail]] return malloc(bytes); }
void *(*allocate)(size_t) = last_call;

int main(int argc, char **) {
  int sum = 0, seven = 7;
  Counter counter = count(3);
  while (counter.handle.resume(), !counter.handle.done()) sum += counter.handle.promise().value;
  counter.handle.destroy();

  __m128 lanes = _mm_set1_ps(argc);
  lanes = _mm_shuffle_ps(lanes, lanes, cube(2));
  Both both;
  int (Second::*method)(int, ...) = &Second::pick;
  union {
    int whole;
    float real;
  };
  auto [left, right] = Large{{5}, &seven};
  __int128 wide = argc;
  _BitInt(37) odd = argc;
  for (int n = argc; n < 3; n++) {
    double rows[n][3];
    escape(rows), escape(alloca(n)), escape(&real), escape(&odd), escape(left);
  }
  auto grid = (double (*)[argc])allocate(64);
  grid[1][0] = 8;
  void *target = &&there;
  goto *target;
there:
  std::printf("%d %d %d %d %g %d %g\n", sum, cube(argc + 1) * 4 + square(argc + 1) * 2, (both.*method)(1),
              by_value({{}, right}), left[0], int(wide * wide * odd * lanes[0]), grid[1][0]);
}

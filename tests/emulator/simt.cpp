#include "tests/emulator/simt.h"

#include <algorithm>
#include <bit>
#include <boost/context/detail/fcontext.hpp>
#include <iostream>
#include <memory>
#include <numeric>
#include <vector>

#include "base/random.h"

namespace lehr::emulator {

constinit thread_local ThreadIndex thread_index;

namespace {

namespace context = boost::context::detail;

constexpr std::size_t kStackBytes = 64 << 10;

enum class SuspendReason : std::uint8_t { ended, block, shuffle, product };

struct Fiber {
  std::unique_ptr<std::array<std::byte, kStackBytes>> stack =
      std::make_unique_for_overwrite<std::array<std::byte, kStackBytes>>();
  context::fcontext_t state = nullptr;
  SuspendReason reason = SuspendReason::ended;
};

/// The operands of the running warp's operation. Its last lane to arrive has filled them in.
struct WarpOperation {
  std::array<float, kLaneCount> shuffle_inputs{};
  std::array<float, kLaneCount> shuffle_outputs{};
  int row_count = 0;
  int column_count = 0;
  std::array<std::array<float, 8>, 32> left{};
  std::array<std::array<float, 32>, 8> right{};
  std::array<std::array<float, 32>, 32> product{};
};

struct Block {
  std::vector<Fiber> fibers;
  context::fcontext_t scheduler = nullptr;
  const std::function<void()>* body = nullptr;
  WarpOperation operation;
};

Block& get_block() {
  thread_local Block block;
  return block;
}

void suspend_fiber(Block& block, SuspendReason reason) {
  block.fibers[thread_index.x].reason = reason;
  block.scheduler = context::jump_fcontext(block.scheduler, nullptr).fctx;
}

/// A fiber is reused for successive blocks.
void run_fiber(context::transfer_t transfer) {
  Block& block = get_block();
  block.scheduler = transfer.fctx;
  for (;; suspend_fiber(block, SuspendReason::ended)) (*block.body)();
}

void abort_unless(bool condition, const char* message) {
  if (condition) return;
  std::cerr << "emulator: " << message << '\n';
  std::abort();
}

void compute_product(WarpOperation& operation) {
  for (int row = 0; row < operation.row_count; ++row) {
    for (int first = 0; first < operation.column_count; first += 8) {
      std::array<float, 8> sums{};
      for (int k = 0; k < 8; ++k) {
#pragma GCC unroll 1
        for (int j = 0; j < 8; ++j)
          sums[j] += operation.left[row][k] * operation.right[k][first + j];
      }
      std::ranges::copy(sums, &operation.product[row][first]);
    }
  }
}

/// Runs the warp until its next block barrier or its end.
SuspendReason run_warp(Block& block, int warp, Random& random) {
  for (;;) {
    // An odd step visits every lane.
    const std::uint64_t bits = random.next_uint64();
    const std::uint64_t step = (bits >> 8U) | 1U;
    const std::size_t first_thread = static_cast<std::size_t>(warp) * kLaneCount;
    for (unsigned i = 0; i < kLaneCount; ++i) {
      thread_index.x = first_thread + (bits + i * step) % kLaneCount;
      Fiber& fiber = block.fibers[thread_index.x];
      fiber.state = context::jump_fcontext(fiber.state, nullptr).fctx;
    }
    const SuspendReason reason = block.fibers[first_thread].reason;
    for (int lane = 1; lane < kLaneCount; ++lane)
      abort_unless(block.fibers[first_thread + lane].reason == reason, "a warp diverged");
    if (reason == SuspendReason::ended || reason == SuspendReason::block) return reason;
    if (reason == SuspendReason::shuffle)
      block.operation.shuffle_outputs = block.operation.shuffle_inputs;
    if (reason == SuspendReason::product) compute_product(block.operation);
  }
}

}  // namespace

void run_block(int thread_count, std::uint64_t seed, const std::function<void()>& body) {
  Block& block = get_block();
  while (std::ssize(block.fibers) < thread_count) {
    Fiber& fiber = block.fibers.emplace_back();
    // Different offsets keep the tops of the stacks in different cache sets.
    const std::size_t size = kStackBytes - block.fibers.size() % 16 * 320;
    fiber.state = context::make_fcontext(fiber.stack->data() + size, size, run_fiber);
  }
  block.body = &body;
  Random random(seed);
  std::vector<int> warps(thread_count / kLaneCount);
  std::iota(warps.begin(), warps.end(), 0);
  for (std::size_t ended_count = 0; ended_count == 0;) {
    random.shuffle(warps);
    for (const int warp : warps)
      ended_count += run_warp(block, warp, random) == SuspendReason::ended ? 1 : 0;
    abort_unless(ended_count == 0 || ended_count == warps.size(), "a warp ended before a barrier");
  }
}

void wait_for_block() { suspend_fiber(get_block(), SuspendReason::block); }

float exchange_lanes(float value, int lane_mask) {
  Block& block = get_block();
  const unsigned lane = thread_index.x % kLaneCount;
  block.operation.shuffle_inputs[lane] = value;
  suspend_fiber(block, SuspendReason::shuffle);
  return block.operation.shuffle_outputs[lane ^ lane_mask];
}

float truncate_to_tf32(float value) {
  return std::bit_cast<float>(std::bit_cast<std::uint32_t>(value) & 0xffffe000U);
}

void multiply_fragments(std::array<float, 4>* sums, const std::array<float, 4>* left,
                        int row_tile_count, const std::array<float, 2>* right,
                        int column_tile_count) {
  Block& block = get_block();
  WarpOperation& operation = block.operation;
  const unsigned group = thread_index.x % kLaneCount / 4;
  const unsigned member = thread_index.x % 4;
  operation.row_count = 16 * row_tile_count;
  operation.column_count = 8 * column_tile_count;
  for (int i = 0; i < row_tile_count; ++i) {
    for (int e = 0; e < 4; ++e)
      operation.left[16 * i + group + e % 2 * 8][member + e / 2 * 4] = truncate_to_tf32(left[i][e]);
  }
  for (int j = 0; j < column_tile_count; ++j) {
    for (int e = 0; e < 2; ++e)
      operation.right[member + 4 * e][8 * j + group] = truncate_to_tf32(right[j][e]);
  }
  suspend_fiber(block, SuspendReason::product);
  for (int i = 0; i < row_tile_count; ++i) {
    for (int j = 0; j < column_tile_count; ++j, ++sums) {
      for (int e = 0; e < 4; ++e)
        (*sums)[e] += operation.product[16 * i + group + e / 2 * 8][8 * j + 2 * member + e % 2];
    }
  }
}

}  // namespace lehr::emulator

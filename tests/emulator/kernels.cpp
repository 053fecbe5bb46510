#include "tests/emulator/kernels.h"

#include <limits>
#include <memory>
#include <numeric>

#include "tests/emulator/simt.h"

// The counterpart of trainers/cuda/device/intrinsics.cuh.
#define LEHR_DEVICE inline

namespace lehr::cuda {

using emulator::truncate_to_tf32;

constexpr bool kHasTf32 = true;

LEHR_DEVICE unsigned get_thread_index() { return emulator::thread_index.x; }
LEHR_DEVICE void synchronize_block() { emulator::wait_for_block(); }

template <typename T>
LEHR_DEVICE T* assume_global(T* pointer) {
  return pointer;
}

LEHR_DEVICE float shuffle_xor(float value, int lane_mask) {
  return emulator::exchange_lanes(value, lane_mask);
}

template <typename Sums, typename Left, typename Right>
LEHR_DEVICE void multiply_tf32(Sums& sums, const Left& left, const Right& right) {
  emulator::multiply_fragments(sums[0].data(), left.data(), static_cast<int>(left.size()),
                               right.data(), static_cast<int>(right.size()));
}

}  // namespace lehr::cuda

#include "trainers/cuda/device/block.h"

namespace lehr::emulator {

void run_phase(const cuda::Schedule& schedule, const cuda::Phase& phase, Random& random) {
  std::vector<int> blocks(phase.count_blocks());
  std::iota(blocks.begin(), blocks.end(), 0);
  random.shuffle(blocks);
  const auto scratch = std::make_unique<cuda::Scratch>();
  for (const int block : blocks) {
    scratch->fill(std::numeric_limits<float>::quiet_NaN());
    const cuda::TaskBlock found = cuda::find_task(phase, block);
    const cuda::PackedTask& task = schedule.tasks[phase.first_task + found.task];
    run_block(cuda::kThreadsPerBlock, random.next_uint64(),
              [&] { cuda::dispatch_task(task, found.block, *scratch); });
  }
}

}  // namespace lehr::emulator

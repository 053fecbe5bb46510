// Runs a CUDA thread block on the host, with one fiber for each thread.
//
// Warps run one at a time in random order, each as far as its next block barrier, and so do the
// lanes of a warp between warp operations. Code that lacks a barrier therefore reads stale values.
#pragma once

#include <array>
#include <cstdint>
#include <functional>

namespace lehr::emulator {

inline constexpr int kLaneCount = 32;

/// Aborts if some threads end while others wait at a barrier, or if a warp diverges at a warp
/// operation.
void run_block(int thread_count, std::uint64_t seed, const std::function<void()>& body);

struct ThreadIndex {
  unsigned x = 0;
};
extern constinit thread_local ThreadIndex thread_index;

void wait_for_block();

/// Returns the `value` of the lane whose index is this lane's, exclusive-or `lane_mask`.
float exchange_lanes(float value, int lane_mask);

/// mma.m16n8k8 on each pair of tiles, with operands truncated to TF32. The arguments are a lane's
/// fragments, as trainers/cuda/device/primitives.h documents them, for up to 2 x 4 tiles.
void multiply_fragments(std::array<float, 4>* sums, const std::array<float, 4>* left,
                        int row_tile_count, const std::array<float, 2>* right,
                        int column_tile_count);

float truncate_to_tf32(float value);

}  // namespace lehr::emulator

// Tuning parameters of the CUDA kernels. docs/benchmarks.md compares their values.
#pragma once

#include <cstdint>

namespace lehr::cuda {

enum class LaunchMode : std::uint8_t {
  graph,       ///< A CUDA graph with one kernel for each phase.
  overlapped,  ///< The same, but a kernel may start before its predecessor ends (sm_90 and later).
};

struct KernelOptions {
  LaunchMode launch_mode = LaunchMode::overlapped;
  int max_tile_columns = 32;     ///< The width of a warp's GEMM tile: 16 or 32.
  int depth_tiles_per_warp = 8;  ///< A deeper GEMM is divided among warps, and then among blocks.
  int windows_per_thread = 2;    ///< Pooling windows.
  bool is_precise = false;       ///< Trains with float32 accuracy instead of TF32.
};

}  // namespace lehr::cuda

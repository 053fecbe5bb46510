// A workload that reaches the peak floating-point throughput (FLOPS) of one core.
#pragma once

namespace lehr {

/// Runs fused multiply-adds on registers only, and returns the number of float32 operations.
double run_fma_loop();

}  // namespace lehr

// Static estimates of the GPU memory and compute cost of training, from the architecture alone.
#pragma once

#include "trainers/spec/architecture.h"

namespace lehr {

/// Returns a conservative estimate of the GPU memory, in bytes, that one training run allocates
/// with `window_count` examples on the device.
double estimate_gpu_bytes(const Architecture& architecture, int batch_size,
                          std::size_t window_count);

/// Returns the cost of a training step per window, in multiply-accumulate equivalents. It is
/// roughly proportional to time.
double estimate_window_cost(const Architecture& architecture, int batch_size);

}  // namespace lehr

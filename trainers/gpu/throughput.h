// Measures how fast a device trains a network, on synthetic examples.
#pragma once

#include "trainers/gpu/gpu.h"

namespace lehr {

struct TimedNetwork {
  Architecture architecture;
  int batch_size = 1;
};

struct Throughput {
  double steps_per_second = 0;  ///< Summed over the concurrent trials.
  double setup_seconds = 0;     ///< For one trial, while the others are set up too.
};

/// Trains `trial_count` networks concurrently for about `seconds`, each on a new thread, which
/// first calls `attach_thread`. Propagates the first exception of any thread.
Throughput measure_throughput(const TimedNetwork& network, int trial_count, int steps_per_epoch,
                              double seconds, const std::function<void()>& attach_thread,
                              const NetworkFactory& make_network);

}  // namespace lehr

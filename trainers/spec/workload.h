// The messages for device selection: the workload estimate that `lehr` sends to the GPU worker, and
// the worker's reply. The member names are the JSON keys.
#pragma once

#include "base/json.h"

namespace lehr {

/// An estimate of a study's network training. It excludes the work that is independent of the
/// device.
struct Workload {
  Json settings;  ///< The settings of a representative network of the space.
  int channel_count = 1;
  int class_count = 2;
  double steps_per_trial = 0;  ///< The mean cost of a trial, in training steps of that network.
  double trial_bytes = 0;      ///< The GPU memory that a trial of that network needs.
  int trial_count = 0;         ///< The trial budget; 0 if there is none.
  double max_seconds = 0;      ///< The time budget; 0 if there is none.
  bool has_only_networks = false;
  int core_count = 1;
  int worker_count = 0;  ///< 0 unless the study sets `workers`.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Workload, settings, channel_count, class_count, steps_per_trial,
                                   trial_bytes, trial_count, max_seconds, has_only_networks,
                                   core_count, worker_count)

struct DeviceChoice {
  std::vector<int> worker_gpus;  ///< The GPU index of each worker; empty if the CPU is selected.
  std::string description;       ///< The names of the GPUs, or the reason for using none.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DeviceChoice, worker_gpus, description)

}  // namespace lehr

// Groups a sequence of tasks into as few phases as their data dependencies allow.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "trainers/cuda/tasks.h"

namespace lehr::cuda {

struct LabeledTask {
  std::string label;  ///< For profiles, such as "conv2 weight gradient".
  Task task;
};

struct Schedule {
  std::vector<PackedTask> tasks;  ///< In the order of the phases.
  std::vector<std::string> labels;
  std::vector<Phase> phases;
};

int count_blocks(const Task& task);

/// Running the phases in order has the effect of running `sequence` in order.
Schedule make_schedule(std::span<const LabeledTask> sequence);

}  // namespace lehr::cuda

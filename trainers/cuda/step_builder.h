// Translates a network's layers into the tasks of one training or scoring step.
#pragma once

#include "trainers/cuda/network_layout.h"

namespace lehr::cuda {

/// The tasks of a step, with the intermediate buffers that only they use.
struct Step {
  std::vector<LabeledTask> tasks;
  BufferSet buffers;

  void add(std::string label, const Task& task) { tasks.push_back({std::move(label), task}); }
};

/// The device arrays from which a step takes batch number *cursor, which it then increments.
struct BatchSource {
  const float* examples = nullptr;
  const int* example_labels = nullptr;
  int example_count = 0;
  const int* order = nullptr;
  int* cursor = nullptr;
  int full_batch_size = 0;
  int* labels = nullptr;  ///< Receives the labels of the batch.
};

struct TrainingBuffers {
  const OptimizerStep* schedule = nullptr;  ///< For each step of the epoch.
  OptimizerStep* update = nullptr;
  const float* class_weights = nullptr;
  double* losses = nullptr;  ///< count_loss_elements() accumulators.
};

int count_loss_elements(const Architecture& architecture, int batch_size);

Step build_training_step(const NetworkLayout& layout, const BatchSource& source,
                         const TrainingBuffers& training, int batch_size,
                         const KernelOptions& options);

/// Writes `scores` [example][class] in whole batches. It has float32 accuracy, so that validation
/// and test scores are those of the saved model on a CPU.
Step build_scoring_step(const NetworkLayout& layout, const BatchSource& source, float* scores,
                        const KernelOptions& options);

}  // namespace lehr::cuda

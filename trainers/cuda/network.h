// A network that trains on the fused CUDA kernels.
#pragma once

#include "trainers/cuda/device_examples.h"
#include "trainers/cuda/step_builder.h"

namespace lehr::cuda {

/// It must be used and destroyed by the thread that created it. `cache` must outlive it.
class CudaNetwork final : public Network {
 public:
  CudaNetwork(const TrainingTask& task, const Weights& weights, DeviceExampleCache& cache,
              const KernelOptions& options);

  double train_epoch(std::span<const int> order, std::span<const double> learning_rates) override;
  std::vector<float> compute_scores(const Examples& examples) override;
  Weights get_weights() const override;
  Weights get_moments() override;
  void set_moments(const Weights& moments, std::int64_t step_count) override;

  /// The tasks of a training step with a full batch, for profiling.
  const Step& get_training_step() const { return full_step_.step; }

 private:
  struct CompiledStep {
    Step step;
    std::unique_ptr<Program> program;
  };

  struct Scorer {
    std::shared_ptr<const DeviceExamples> examples;
    DeviceArray<float> scores;
    CompiledStep step;
  };

  CompiledStep compile(Step step) const;
  std::shared_ptr<const DeviceExamples> get_device_examples(const Examples& examples) const;
  BatchSource make_source(const DeviceExamples& examples, const int* order) const;

  SolverConfig solver_;
  int batch_size_;
  KernelOptions options_;
  DeviceExampleCache* cache_;
  NetworkLayout layout_;
  Weights shapes_;  // Without values.
  std::int64_t step_count_ = 0;

  DeviceArray<int> cursor_{1};
  DeviceArray<int> labels_;
  DeviceArray<int> order_;
  DeviceArray<OptimizerStep> schedule_;
  DeviceArray<OptimizerStep> update_{1};
  DeviceArray<float> class_weights_;
  DeviceArray<double> losses_;
  std::shared_ptr<const DeviceExamples> training_examples_;
  CompiledStep full_step_;
  CompiledStep partial_step_;
  std::map<std::string, Scorer> scorers_;  // By the key of their examples.
};

}  // namespace lehr::cuda

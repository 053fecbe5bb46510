// The device-independent interface of a trainable neural network.
#pragma once

#include <memory>

#include "trainers/models/examples.h"
#include "trainers/models/weights.h"

namespace lehr {

/// The architecture, solver and data with which a network is trained.
struct TrainingTask {
  Architecture architecture;
  SolverConfig solver;
  int batch_size = 1;
  Examples examples;                 ///< Empty for inference.
  std::vector<float> class_weights;  ///< Loss weight per class; empty if all are 1.

  float get_class_weight(int label) const {
    return class_weights.empty() ? 1 : class_weights[label];
  }
};

class Network {
 public:
  Network() = default;
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;
  virtual ~Network() = default;

  /// Trains on the task's examples in `order`, which lists each index once. `learning_rates` has
  /// one entry per batch. Returns the mean loss.
  virtual double train_epoch(std::span<const int> order,
                             std::span<const double> learning_rates) = 0;

  /// Returns the logits or capsule lengths, as [example][class]. Batch norm uses its running
  /// statistics.
  virtual std::vector<float> compute_scores(const Examples& examples) = 0;

  virtual Weights get_weights() const = 0;

  /// The solver's moments, for checkpoints. Their layout is specific to the implementation, and
  /// each implementation uses different array names.
  virtual Weights get_moments() { return {}; }
  /// Restores the result of get_moments(), saved after `step_count` solver steps.
  virtual void set_moments(const Weights& /*moments*/, std::int64_t /*step_count*/) {}
};

using NetworkFactory = std::function<std::unique_ptr<Network>(const TrainingTask&, const Weights&)>;

/// Creates a network on the fused CPU kernels. After the first step, training does not allocate.
std::unique_ptr<Network> make_fused_network(const TrainingTask& task, const Weights& weights);

}  // namespace lehr

// Random networks and examples, on which implementations of Network are compared.
#pragma once

#include "base/random.h"
#include "trainers/gpu/distance.h"
#include "trainers/models/network.h"

namespace lehr {

struct NetworkTestResult {
  double loss = 0;
  std::vector<float> scores;
  Weights weights;
};

struct NetworkTestCase {
  TrainingSettings settings;
  Architecture architecture;
  Weights initial_weights;
  std::vector<float> inputs;
  std::vector<int> labels;
  std::vector<float> class_weights;

  /// Samples the kind of network and its sizes, including sizes that are not multiples of a vector.
  explicit NetworkTestCase(Random& random);
  NetworkTestCase(TrainingSettings fixed_settings, int channel_count, int class_count,
                  Random& random);

  /// The task has one full batch and a partial batch of one example. It must not outlive this
  /// object.
  TrainingTask make_task() const;
  /// Trains for one epoch, in an order that differs from the stored one. Returns the mean loss.
  double train_epoch(Network& network) const;
  /// Trains a new network for one epoch, and then scores the examples.
  NetworkTestResult train_and_score(const NetworkFactory& make_network) const;

 private:
  void randomize_values(Random& random);
};

/// Expects equal losses, scores and weight updates, to within float32 rounding.
void expect_near(const NetworkTestResult& actual, const NetworkTestResult& expected,
                 const Weights& initial_weights);

}  // namespace lehr

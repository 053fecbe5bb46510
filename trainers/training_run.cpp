#include "trainers/training_run.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/random.h"
#include "trainers/models/classical_models.h"

namespace lehr {
namespace {

// Simulates a weaker fault, a different sensor mounting and a noisier environment, strongly enough
// to separate models that all reach 100 % accuracy on clean data.
constexpr AugmentationConfig kRobustnessAugmentation{.dilution = 2, .colouring = 6, .noise = 0.5};
constexpr int kRobustnessHopsPerWindow = 4;
// The maximum number of windows used for the training loss of a linear model or an SVM.
constexpr int kMaxLossWindows = 1024;

/// Returns class weights inversely proportional to class frequency, with mean 1 over the examples.
std::vector<float> compute_balanced_weights(const Examples& examples, int class_count) {
  std::vector<float> weights(class_count);
  for (int label = 0; label < class_count; ++label) {
    weights[label] =
        static_cast<float>(1.0 * examples.get_count() / class_count /
                           static_cast<double>(std::ranges::count(examples.labels, label)));
  }
  return weights;
}

/// Returns up to `max_count` evenly spaced examples. The result refers to `examples`, and its
/// `gather` requires consecutive indices.
Examples subsample_examples(const Examples& examples, int max_count) {
  const std::vector<int> indices = sample_indices(examples.get_count(), max_count);
  Examples subset{.gather = [&examples, indices](std::span<const int> subset_indices, float* out) {
    examples.gather(std::span(indices).subspan(subset_indices[0], subset_indices.size()), out);
  }};
  for (const int i : indices) subset.labels.push_back(examples.labels[i]);
  return subset;
}

}  // namespace

double compute_learning_rate(const TrainingSettings& settings, std::int64_t step,
                             std::int64_t total_steps) {
  const double progress = static_cast<double>(step) / static_cast<double>(total_steps);
  double learning_rate = settings.learning_rate;
  if (settings.schedule == Schedule::cosine)
    learning_rate *= (1 + std::cos(std::numbers::pi * progress)) / 2;
  for (const double milestone : {0.5, 0.75}) {
    if (settings.schedule == Schedule::step && progress >= milestone) learning_rate /= 10;
  }
  return learning_rate;
}

TrainingRun::TrainingRun(TrainedModel untrained_model, const SegmentSet& training_set,
                         std::uint64_t seed, TrainingContext context)
    : model_(std::move(untrained_model)), context_(std::move(context)), seed_(seed) {
  const TrainingSettings settings = model_.feature_config.settings;
  model_.feature_config =
      fit_feature_config(settings, model_.resampling.target_rate, training_set, *context_.cache);
  task_ = {model_.get_architecture(), settings.solver, settings.batch_size,
           prepare_examples(training_set, {settings.hop, settings.augmentation})};
  if (settings.class_weights == ClassWeights::balanced) {
    task_.class_weights = compute_balanced_weights(task_.examples, task_.architecture.class_count);
  }
  if (!is_network(settings.model)) return;
  model_.weights = initialize_weights(task_.architecture, seed);
  network_ = context_.make_network(task_, model_.weights);
}

TrainingRun::TrainingRun(TrainedModel model, TrainingContext context)
    : model_(std::move(model)),
      context_(std::move(context)),
      task_{model_.get_architecture(), {}, model_.feature_config.settings.batch_size} {
  network_ = is_network(model_.feature_config.settings.model)
                 ? context_.make_network(task_, model_.weights)
                 : model_.make_cpu_network();
}

Examples TrainingRun::prepare_examples(const SegmentSet& set,
                                       const WindowingConfig& windowing) const {
  const TrainingSettings& settings = model_.feature_config.settings;
  // fit_feature_config() has already cached the features that are not waveforms.
  const bool bypasses_cache = context_.network_stores_examples && is_network(settings.model) &&
                              std::ranges::all_of(settings.features, is_waveform);
  FeatureCache empty_cache(0);
  return make_examples(model_.feature_config, set, windowing,
                       bypasses_cache ? empty_cache : *context_.cache);
}

double TrainingRun::run_epoch() {
  const TrainingSettings& settings = model_.feature_config.settings;
  ++epoch_count_;
  if (!is_network(settings.model)) {
    model_.weights = settings.model == ModelKind::svm ? fit_svm(task_, settings)
                                                      : fit_linear(task_, settings.shrinkage);
    network_ = model_.make_cpu_network();
    Predictions predictions;
    predict(subsample_examples(task_.examples, kMaxLossWindows), predictions);
    return predictions.compute_metrics()["loss"];
  }
  std::vector<int> order = task_.examples.list_indices();
  Random(seed_, RandomStream::shuffle, epoch_count_).shuffle(order);
  std::vector<double> learning_rates((order.size() + settings.batch_size - 1) /
                                     settings.batch_size);
  for (double& learning_rate : learning_rates) {
    learning_rate = compute_learning_rate(settings, step_count_++,
                                          settings.epochs * std::ssize(learning_rates));
  }
  return network_->train_epoch(order, learning_rates);
}

void TrainingRun::predict(const Examples& examples, Predictions& predictions) {
  predictions.add_examples(task_.architecture, examples, network_->compute_scores(examples));
}

void TrainingRun::predict(const SegmentSet& set, Predictions& predictions) {
  const auto [entry, is_new] = evaluation_examples_.try_emplace(set);
  if (is_new) entry->second = prepare_examples(set, {model_.feature_config.settings.window});
  predict(entry->second, predictions);
}

void TrainingRun::predict_augmented(const SegmentSet& set, Predictions& predictions) {
  const int hop = std::max(model_.feature_config.settings.window / kRobustnessHopsPerWindow, 1);
  predict(prepare_examples(set, {hop, kRobustnessAugmentation}), predictions);
}

Weights TrainingRun::get_state() const {
  Weights state = network_->get_weights();
  state.merge(network_->get_moments());
  return state;
}

void TrainingRun::restore_state(Weights state, int epoch_count) {
  for (auto& [name, array] : model_.weights) array = std::move(state.at(name));
  network_.reset();
  network_ = context_.make_network(task_, model_.weights);
  epoch_count_ = epoch_count;
  step_count_ =
      std::int64_t{epoch_count} * ((task_.examples.get_count() - 1) / task_.batch_size + 1);
  network_->set_moments(state, step_count_);
}

TrainedModel TrainingRun::get_model() const {
  TrainedModel model = model_;
  model.weights = network_->get_weights();
  model.provenance["epochs"] = epoch_count_;
  return model;
}

}  // namespace lehr

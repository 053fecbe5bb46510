#include "trainers/cuda/network.h"

#include "trainers/cuda/weight_transfer.h"
#include "trainers/models/solver_update.h"

namespace lehr::cuda {

CudaNetwork::CudaNetwork(const TrainingTask& task, const Weights& weights,
                         DeviceExampleCache& cache, const KernelOptions& options)
    : solver_(task.solver),
      batch_size_(task.batch_size),
      options_(options),
      cache_(&cache),
      layout_(task.architecture, task.batch_size),
      labels_(task.batch_size) {
  for (const auto& [name, array] : weights) shapes_[name].shape = array.shape;
  upload_arrays(layout_, weights, ArrayKind::values);
  const int example_count = task.examples.get_count();
  if (example_count == 0) return;

  training_examples_ = get_device_examples(task.examples);
  order_ = DeviceArray<int>(example_count);
  schedule_ = DeviceArray<OptimizerStep>(divide_up(example_count, batch_size_));
  losses_ = DeviceArray<double>(count_loss_elements(task.architecture, batch_size_));
  std::vector<float> class_weights(task.architecture.class_count);
  for (int label = 0; float& weight : class_weights) weight = task.get_class_weight(label++);
  class_weights_ = DeviceArray<float>(class_weights);

  const auto compile_training = [&](int batch_size) {
    return compile(build_training_step(
        layout_, make_source(*training_examples_, order_.data()),
        {schedule_.data(), update_.data(), class_weights_.data(), losses_.data()}, batch_size,
        options_));
  };
  if (example_count >= batch_size_) full_step_ = compile_training(batch_size_);
  if (example_count % batch_size_ > 0)
    partial_step_ = compile_training(example_count % batch_size_);
}

double CudaNetwork::train_epoch(std::span<const int> order,
                                std::span<const double> learning_rates) {
  std::vector<OptimizerStep> updates;
  updates.reserve(learning_rates.size());
  for (const double learning_rate : learning_rates)
    updates.push_back(make_optimizer_step(solver_, learning_rate, ++step_count_));
  schedule_.upload(updates);
  order_.upload(order);
  cursor_.clear();
  losses_.clear();
  if (full_step_.program) full_step_.program->run(static_cast<int>(order.size()) / batch_size_);
  if (partial_step_.program) partial_step_.program->run(1);
  const std::vector<double> losses = losses_.download();
  return std::accumulate(losses.begin(), losses.end(), 0.0) / static_cast<double>(order.size());
}

std::vector<float> CudaNetwork::compute_scores(const Examples& examples) {
  if (examples.get_count() == 0) return {};
  const std::size_t class_count = layout_.architecture.class_count;
  const int batch_count = divide_up(examples.get_count(), batch_size_);
  Scorer& scorer = scorers_[examples.cache_key];
  if (!scorer.step.program || examples.cache_key.empty()) {
    scorer.examples = get_device_examples(examples);
    scorer.scores = DeviceArray<float>(class_count * batch_count * batch_size_);
    scorer.step = compile(build_scoring_step(layout_, make_source(*scorer.examples, nullptr),
                                             scorer.scores.data(), options_));
  }
  cursor_.clear();
  scorer.step.program->run(batch_count);
  std::vector<float> scores = scorer.scores.download();
  scores.resize(examples.get_count() * class_count);
  return scores;
}

Weights CudaNetwork::get_weights() const {
  return download_arrays(layout_, shapes_, ArrayKind::values);
}

Weights CudaNetwork::get_moments() {
  Weights moments = download_arrays(layout_, shapes_, ArrayKind::first_moments);
  moments.merge(download_arrays(layout_, shapes_, ArrayKind::second_moments));
  return moments;
}

void CudaNetwork::set_moments(const Weights& moments, std::int64_t step_count) {
  upload_arrays(layout_, moments, ArrayKind::first_moments);
  upload_arrays(layout_, moments, ArrayKind::second_moments);
  step_count_ = step_count;
}

CudaNetwork::CompiledStep CudaNetwork::compile(Step step) const {
  auto program = make_program(make_schedule(step.tasks), options_.launch_mode);
  return {std::move(step), std::move(program)};
}

std::shared_ptr<const DeviceExamples> CudaNetwork::get_device_examples(
    const Examples& examples) const {
  const std::size_t example_size = layout_.architecture.input.get_element_count();
  return cache_->get(examples.cache_key, sizeof(float) * example_size * examples.get_count(),
                     [&] { return make_device_examples(examples, example_size); });
}

BatchSource CudaNetwork::make_source(const DeviceExamples& examples, const int* order) const {
  return {.examples = examples.inputs.data(),
          .example_labels = examples.labels.data(),
          .example_count = static_cast<int>(examples.labels.size()),
          .order = order,
          .cursor = cursor_.data(),
          .full_batch_size = batch_size_,
          .labels = labels_.data()};
}

}  // namespace lehr::cuda

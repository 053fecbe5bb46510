// The CPU implementation of Network: a sequence of fused layers, followed by the loss.
#include "trainers/models/network.h"

#include <cmath>
#include <numeric>
#include <ranges>

#include "trainers/fused/layer.h"
#include "trainers/kernels/activation.h"
#include "trainers/kernels/cpu.h"
#include "trainers/models/losses.h"
#include "trainers/models/solver_update.h"

namespace lehr {
namespace {

using LayerList = std::vector<std::unique_ptr<FusedLayer>>;

const float* run_forward(const LayerList& layers, const float* values, int batch_size,
                         bool is_training) {
  for (const auto& layer : layers) values = layer->forward(values, batch_size, is_training);
  return values;
}

float* run_backward(const LayerList& layers, float* gradient, int batch_size,
                    const OptimizerStep& step) {
  for (const auto& layer : layers | std::views::reverse)
    gradient = layer->backward(gradient, batch_size, step);
  return gradient;
}

class FusedNetwork final : public Network {
 public:
  FusedNetwork(const TrainingTask& task, const Weights& weights)
      : task_(task), max_batch_size_(task.batch_size) {
    const int max_batch_size = task.batch_size;
    for (const auto& [name, array] : weights) shapes_[name].shape = array.shape;
    for (const Layer& layer : architecture_.layers) {
      layers_.push_back(std::visit(
          [&]<typename Spec>(const Spec& spec) {
            if constexpr (std::is_same_v<Spec, Capsules>) {
              return make_fused_layer(spec, weights, max_batch_size);
            } else {
              return make_fused_layer(spec, weights, max_batch_size, layers_.empty());
            }
          },
          layer));
    }
    for (const Dense& layer : architecture_.decoder) {
      decoder_.push_back(make_fused_layer(layer, weights, max_batch_size, false));
    }
  }

  double train_epoch(std::span<const int> order, std::span<const double> learning_rates) override {
    const ScopedFlushDenormals flush_denormals;
    loss_sum_ = 0;
    auto learning_rate = learning_rates.begin();
    for_each_batch(order, max_batch_size_,
                   [&](std::span<const int> indices) { train_batch(indices, *learning_rate++); });
    return loss_sum_ / static_cast<double>(order.size());
  }

  std::vector<float> compute_scores(const Examples& examples) override {
    const ScopedFlushDenormals flush_denormals;
    std::vector<float> scores(examples.get_count() * class_count_);
    for_each_batch<int>(examples.list_indices(), max_batch_size_,
                        [&](std::span<const int> indices) {
                          const auto batch_size = static_cast<int>(indices.size());
                          examples.gather(indices, inputs_.data());
                          write_scores(run_forward(layers_, inputs_.data(), batch_size, false),
                                       batch_size, &scores[indices[0] * class_count_]);
                        });
    return scores;
  }

  Weights get_weights() const override {
    Weights weights = shapes_;
    for (const LayerList* layers : {&layers_, &decoder_}) {
      for (const auto& layer : *layers) layer->export_weights(weights);
    }
    return weights;
  }

  Weights get_moments() override {
    Weights moments;
    for (const auto& [name, buffer] : get_moment_buffers()) {
      moments[name].shape = {std::ssize(*buffer)};
      copy_to_array(*buffer, moments[name]);
    }
    return moments;
  }

  void set_moments(const Weights& moments, std::int64_t step_count) override {
    for (const auto& [name, buffer] : get_moment_buffers())
      std::ranges::copy(moments.at(name).values, buffer->data());
    step_count_ = step_count;
  }

 private:
  /// The names include the instruction set, because the block layout depends on the vector width.
  std::map<std::string, Buffer*> get_moment_buffers() {
    std::map<std::string, Buffer*> buffers;
    for (const LayerList* layers : {&layers_, &decoder_}) {
      for (const auto& layer : *layers) {
        for (ParameterTensor* parameters : layer->get_parameters()) {
          const std::string name = get_instruction_set() + '.' + std::to_string(buffers.size());
          if (parameters->moments.size() > 0) buffers[name] = &parameters->moments;
        }
      }
    }
    return buffers;
  }

  bool has_capsules() const { return architecture_.find_capsule_layer() != nullptr; }

  void train_batch(std::span<const int> indices, double learning_rate) {
    const auto batch_size = static_cast<int>(indices.size());
    const std::span<int> labels = std::span(labels_).first(batch_size);
    std::ranges::transform(indices, labels.begin(),
                           [&](int i) { return task_.examples.labels[i]; });
    task_.examples.gather(indices, inputs_.data());
    const OptimizerStep step = make_optimizer_step(task_.solver, learning_rate, ++step_count_);
    const float* output = run_forward(layers_, inputs_.data(), batch_size, true);
    write_scores(output, batch_size, scores_.data());
    compute_loss_gradient(output, labels);
    if (!decoder_.empty()) train_decoder(inputs_.data(), output, labels, step);
    run_backward(layers_, output_gradient_.data(), batch_size, step);
  }

  void write_scores(const float* output, int batch_size, float* scores) const {
    for (std::ptrdiff_t i = 0; i < batch_size * class_count_; ++i, output += outputs_per_class_) {
      constexpr auto kEpsilon = static_cast<float>(Capsules::kEpsilon);
      scores[i] =
          has_capsules()
              ? std::sqrt(std::inner_product(output, output + outputs_per_class_, output, kEpsilon))
              : *output;
    }
  }

  /// Adds the batch's classification losses to loss_sum_, and sets output_gradient_ to the gradient
  /// of their mean.
  void compute_loss_gradient(const float* output, std::span<const int> labels) {
    std::ptrdiff_t index = 0;
    for (std::size_t example = 0; example < labels.size(); ++example) {
      const std::span<const float> scores =
          scores_.as_span().subspan(example * class_count_, class_count_);
      const float weight = task_.get_class_weight(labels[example]);
      const float gradient_scale = weight / static_cast<float>(labels.size());
      loss_sum_ += weight * compute_classification_loss(architecture_, scores, labels[example],
                                                        score_gradient_.as_span());
      for (std::ptrdiff_t j = 0; j < class_count_; ++j) {
        for (int e = 0; e < outputs_per_class_; ++e, ++index) {
          output_gradient_[index] = gradient_scale * score_gradient_[j] *
                                    (has_capsules() ? output[index] / scores[j] : 1);
        }
      }
    }
  }

  /// Trains the decoder for one step, and adds the reconstruction loss to loss_sum_ and its
  /// gradient to output_gradient_.
  void train_decoder(const float* inputs, const float* capsules, std::span<const int> labels,
                     const OptimizerStep& step) {
    const auto batch_size = static_cast<int>(labels.size());
    const auto get_label_capsule_offset = [&](int example) {
      return (example * class_count_ + labels[example]) * outputs_per_class_;
    };
    std::ranges::fill(masked_capsules_.as_span(), 0.0F);
    for (int example = 0; example < batch_size; ++example) {
      std::copy_n(capsules + get_label_capsule_offset(example), outputs_per_class_,
                  &masked_capsules_[get_label_capsule_offset(example)]);
    }

    const float* reconstruction = run_forward(decoder_, masked_capsules_.data(), batch_size, true);
    const double weight =
        architecture_.reconstruction_weight / architecture_.input.get_element_count();
    const auto gradient_scale = static_cast<float>(2 * weight / batch_size);
    const int value_count = batch_size * architecture_.input.get_element_count();
    float* reconstruction_gradient = reconstruction_gradient_.data();
    loss_sum_ += weight * compute_squared_error(reconstruction, inputs, value_count, gradient_scale,
                                                reconstruction_gradient);

    const float* masked_gradient =
        run_backward(decoder_, reconstruction_gradient, batch_size, step);
    for (int example = 0; example < batch_size; ++example) {
      for (auto index = get_label_capsule_offset(example);
           index < get_label_capsule_offset(example) + outputs_per_class_; ++index)
        output_gradient_[index] += masked_gradient[index];
    }
  }

  TrainingTask task_;
  Architecture architecture_ = task_.architecture;
  std::ptrdiff_t max_batch_size_;
  std::ptrdiff_t class_count_ = architecture_.class_count;
  int outputs_per_class_ = has_capsules() ? architecture_.find_capsule_layer()->capsule_size : 1;
  Weights shapes_;  // Without values.
  LayerList layers_;
  LayerList decoder_;
  std::int64_t step_count_ = 0;
  double loss_sum_ = 0;

  std::vector<int> labels_ = std::vector<int>(max_batch_size_);
  Buffer inputs_{max_batch_size_, architecture_.input.get_element_count()};
  Buffer scores_{max_batch_size_, class_count_};
  Buffer score_gradient_{class_count_};
  Buffer output_gradient_{max_batch_size_ * class_count_, outputs_per_class_};
  Buffer masked_capsules_{max_batch_size_ * class_count_, outputs_per_class_};
  Buffer reconstruction_gradient_{architecture_.decoder.empty() ? 0 : max_batch_size_,
                                  architecture_.input.get_element_count()};
};

}  // namespace

std::unique_ptr<Network> make_fused_network(const TrainingTask& task, const Weights& weights) {
  return std::make_unique<FusedNetwork>(task, weights);
}

}  // namespace lehr

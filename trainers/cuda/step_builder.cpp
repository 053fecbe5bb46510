#include "trainers/cuda/step_builder.h"

#include <ranges>

#include "trainers/cuda/linear_tasks.h"

namespace lehr::cuda {
namespace {

class StepBuilder {
 public:
  StepBuilder(const NetworkLayout& layout, const BatchSource& source,
              const TrainingBuffers& training, int batch_size, const KernelOptions& options)
      : layout_(&layout),
        source_(source),
        training_(training),
        batch_size_(batch_size),
        is_precise_(options.is_precise),
        linear_(step_, batch_size, training.update, options) {}

  Step build_training() && {
    add_forward();
    step_.add("advance", AdvanceCursor{source_.cursor, training_.schedule, training_.update});
    ChannelSums sums;
    if (layout_->capsules) {
      sums = add_capsule_backward();
    } else {
      const Tensor& logits = get_features();
      step_.add("cross-entropy", CrossEntropy{get_targets(), logits.image.channel_stride,
                                              logits.values, logits.gradient});
    }
    add_backward(layout_->layers, sums);
    return std::move(step_);
  }

  Step build_scoring(float* scores) && {
    add_forward();
    const int class_count = layout_->architecture.class_count;
    const Tensor& logits = get_features();
    const int row_stride = layout_->capsules ? class_count : logits.image.channel_stride;
    step_.add("scores", Copy{.source = layout_->capsules ? squash_.lengths : logits.values,
                             .destination = scores,
                             .source_map = make_index_map(0, row_stride, {}, {class_count, 1}),
                             .destination_map = make_index_map(0, 1),
                             .value_count = batch_size_ * class_count,
                             .cursor = source_.cursor,
                             .cursor_stride = batch_size_ * class_count});
    step_.add("advance", AdvanceCursor{source_.cursor});
    return std::move(step_);
  }

 private:
  bool is_training() const { return training_.update != nullptr; }

  /// The output of the last convolution or dense layer.
  const Tensor& get_features() const { return layout_->layers.back().output; }

  Matrix view_input() const {
    const Tensor& input = layout_->layers.front().input;
    return input.image.view_examples(input.values, input.image.shape.channels);
  }

  Targets get_targets() const {
    return {batch_size_, layout_->architecture.class_count, source_.labels, training_.class_weights,
            training_.losses};
  }

  void add_forward() {
    const int example_size = layout_->architecture.input.get_element_count();
    step_.add("gather", Gather{.examples = source_.examples,
                               .example_labels = source_.example_labels,
                               .order = source_.order,
                               .cursor = source_.cursor,
                               .cursor_stride = source_.full_batch_size,
                               .example_count = source_.example_count,
                               .example_size = example_size,
                               .example_size_divisor = make_divisor(example_size),
                               .batch_size = batch_size_,
                               .input = view_input(),
                               .labels = source_.labels});
    for (const LinearLayer& layer : layout_->layers) linear_.add_forward(layer);
    if (layout_->capsules) add_routing(*layout_->capsules);
  }

  void add_backward(const std::vector<LinearLayer>& layers, ChannelSums sums) {
    for (const LinearLayer& layer : layers | std::views::reverse)
      sums = linear_.add_backward(layer, sums);
  }

  /// Leaves the tasks of the last iteration in routing_ and squash_.
  void add_routing(const CapsuleLayer& layer) {
    const Capsules& spec = layer.spec;
    const CapsuleShape shape{batch_size_, spec.primary_count, spec.class_count, spec.capsule_size};
    const std::int64_t row_count = shape.get_padded_batch_size();
    const std::int64_t output_size = row_count * spec.class_count * shape.get_padded_size();
    const Tensor& input = get_features();
    BufferSet& buffers = step_.buffers;
    routing_ = {.is_precise = is_precise_,
                .shape = shape,
                .input = input.image.view_examples(input.values, input.image.shape.channels),
                .weights = layer.weights.data,
                .couplings = buffers.allocate(row_count * spec.primary_count * spec.class_count),
                .partial_sums = buffers.allocate(
                    divide_up(spec.primary_count, Routing::kTilePrimaries) * output_size),
                .solver = {training_.update, layer.weights.value_count}};
    squash_ = {.shape = shape,
               .partial_sums = routing_.partial_sums,
               .sums = buffers.allocate(output_size),
               .agreement = buffers.allocate(output_size),
               .lengths = buffers.allocate(row_count * spec.class_count),
               .labels = source_.labels};
    for (int iteration = 1; iteration <= spec.routing_iterations; ++iteration) {
      if (iteration == spec.routing_iterations && is_training()) {
        routing_.primaries =
            buffers.allocate(row_count * spec.primary_count * Capsules::kPrimarySize);
        if (!layout_->decoder.empty()) {
          squash_.decoder_input = layout_->decoder.front().input.values;
          squash_.decoder_stride = layout_->decoder.front().input.image.channel_stride;
        }
      }
      step_.add(spec.name + " routing", routing_);
      step_.add(spec.name + " squash", squash_);
      routing_.agreement = squash_.agreement;
      squash_.is_first_iteration = false;
    }
  }

  /// Returns the gradient with respect to the decoder's input.
  const float* add_decoder() {
    const Architecture& architecture = layout_->architecture;
    const int example_size = architecture.input.get_element_count();
    for (const LinearLayer& layer : layout_->decoder) linear_.add_forward(layer);
    const Tensor& output = layout_->decoder.back().output;
    step_.add("reconstruction loss",
              SquaredError{
                  .batch_size = batch_size_,
                  .example_size = example_size,
                  .example_size_divisor = make_divisor(example_size),
                  .row_stride = output.image.channel_stride,
                  .weight = static_cast<float>(architecture.reconstruction_weight / example_size),
                  .target = view_input(),
                  .prediction = output.values,
                  .prediction_gradient = output.gradient,
                  .losses = training_.losses});
    add_backward(layout_->decoder, {});
    return layout_->decoder.front().input.gradient;
  }

  ChannelSums add_capsule_backward() {
    const CapsuleShape shape = routing_.shape;
    float* sum_gradient =
        step_.buffers.allocate(shape.get_class_offset(shape.get_padded_batch_size(), 0));
    const float* decoder_gradient = layout_->decoder.empty() ? nullptr : add_decoder();
    step_.add("margin loss", MarginLoss{get_targets(), shape, squash_.sums, decoder_gradient,
                                        squash_.decoder_stride, sum_gradient});
    const Tensor& input = get_features();
    const bool needs_sums = input.normalized != nullptr;
    routing_.is_backward = true;
    routing_.sum_gradient = sum_gradient;
    routing_.input_gradient =
        needs_sums
            ? step_.buffers.allocate(std::int64_t{batch_size_} * input.image.get_example_stride())
            : input.gradient;
    step_.add("capsules gradient and update", routing_);
    return needs_sums ? linear_.add_gradient_copy(routing_.input_gradient, input) : ChannelSums{};
  }

  const NetworkLayout* layout_;
  BatchSource source_;
  TrainingBuffers training_;
  int batch_size_;
  bool is_precise_;
  Step step_;
  LinearTasks linear_;
  Routing routing_;
  Squash squash_;
};

}  // namespace

int count_loss_elements(const Architecture& architecture, int batch_size) {
  const int decoder_blocks =
      divide_up(batch_size * architecture.input.get_element_count(), SquaredError::kValuesPerBlock);
  return std::max(round_up(batch_size * architecture.class_count, kThreadsPerBlock),
                  architecture.decoder.empty() ? 0 : decoder_blocks * kWarpsPerBlock);
}

Step build_training_step(const NetworkLayout& layout, const BatchSource& source,
                         const TrainingBuffers& training, int batch_size,
                         const KernelOptions& options) {
  return StepBuilder(layout, source, training, batch_size, options).build_training();
}

Step build_scoring_step(const NetworkLayout& layout, const BatchSource& source, float* scores,
                        const KernelOptions& options) {
  KernelOptions precise = options;
  precise.is_precise = true;
  return StepBuilder(layout, source, {}, source.full_batch_size, precise).build_scoring(scores);
}

}  // namespace lehr::cuda

#include "trainers/spec/architecture.h"

#include <fmt/format.h>

#include <algorithm>
#include <initializer_list>
#include <utility>

namespace lehr {
namespace {

// Keeps every offset into an array within the range of an int.
constexpr double kMaxArraySize = 1 << 29;
// The time to fit the linear model is cubic in its input count.
constexpr int kMaxLinearInputs = 4096;

void check_array_size(const std::string& layer_name, std::initializer_list<int> dimensions) {
  double size = 1;
  for (const int dimension : dimensions) size *= dimension;
  if (size > kMaxArraySize) {
    throw InputError(fmt::format("{} would need an array of {:.3g} elements; the limit is {:.3g}",
                                 layer_name, size, kMaxArraySize));
  }
}

/// Appends layers while tracking the current output shape. Call one `build_` method per instance.
class ArchitectureBuilder {
 public:
  ArchitectureBuilder(const TrainingSettings& settings, int channel_count, int class_count)
      : settings_(&settings) {
    check_feature_settings(settings);
    const Extent input = compute_input_extent(settings);
    shape_ = {input.height, input.width, settings.fusion == Fusion::single ? 1 : channel_count};
    check_array_size("the input", {std::max(settings.batch_size, 16), shape_.height, shape_.width,
                                   shape_.channels});
    if (settings.fusion == Fusion::stack) shape_.height *= std::exchange(shape_.channels, 1);
    network_ = {.input = shape_, .class_count = class_count};
  }

  Architecture build_wpt_cnn() {
    if (get_depth() == 0)
      throw InputError("kernels is empty, but wpt_cnn needs at least one entry");
    for (std::size_t i = 0; i < get_depth(); ++i) {
      const int width = settings_->kernels[i];
      const int height = network_.input.height > 1 ? width : 1;
      add_convolution({.filter_count = settings_->filters[i],
                       .kernel = {height, width},
                       .padding = {(height - 1) / 2, (width - 1) / 2}},
                      true);
    }
    return add_classifier_head();
  }

  Architecture build_wdcnn() {
    add_convolution(make_wide_layer(), true);
    for (std::size_t i = 0; i < get_depth(); ++i) {
      Convolution layer = make_narrow_layer(i);
      if (i + 1 == get_depth()) layer.padding.width = 0;
      add_convolution(layer, true);
    }
    return add_classifier_head();
  }

  Architecture build_capsule_network() {
    for (std::size_t i = 0; i <= get_depth(); ++i) {
      Convolution layer = i == 0 ? make_wide_layer() : make_narrow_layer(i - 1);
      layer.relu = i < get_depth();  // The last convolution is followed by the squash function.
      add_convolution(layer, false);
    }
    if (shape_.get_element_count() % Capsules::kPrimarySize != 0) {
      throw InputError(
          fmt::format("the last convolution outputs {} x {} values, which is not a multiple of the "
                      "primary capsule size {}",
                      shape_.width, shape_.channels, Capsules::kPrimarySize));
    }
    const int class_count = network_.class_count;
    check_array_size("capsules",
                     {shape_.get_element_count(), class_count, settings_->capsule_size, 2});
    check_array_size("capsules", {shape_.get_element_count(), class_count, settings_->batch_size});
    network_.layers.emplace_back(
        Capsules{"capsules", shape_.get_element_count() / Capsules::kPrimarySize, class_count,
                 settings_->capsule_size, settings_->routing});
    shape_ = {1, 1, class_count * settings_->capsule_size};
    if (settings_->reconstruction > 0) add_decoder();
    return network_;
  }

  Architecture build_perceptron() {
    for (const int unit_count : settings_->hidden) {
      network_.layers.emplace_back(
          make_dense_layer(fmt::format("hidden{}", network_.layers.size() + 1), unit_count, true));
    }
    return add_output_layer();
  }

  Architecture build_linear() {
    if (shape_.get_element_count() > kMaxLinearInputs) {
      throw InputError(fmt::format(
          "the linear model has {} inputs; the limit is {}. Use a shorter window or other features",
          shape_.get_element_count(), kMaxLinearInputs));
    }
    return add_output_layer();
  }

  Architecture build_svm() const {
    if (settings_->cost == 0) throw InputError("cost is 0, but must be above 0");
    return network_;
  }

 private:
  std::size_t get_depth() const { return settings_->kernels.size(); }

  /// The kernel spans all input rows, which are the sensors under `fusion: stack`.
  Convolution make_wide_layer() const {
    return {.filter_count = settings_->first_filters,
            .kernel = {shape_.height, settings_->first_kernel},
            .stride = {1, settings_->first_stride},
            .padding = {0, std::max(0, settings_->first_kernel - settings_->first_stride) / 2}};
  }

  Convolution make_narrow_layer(std::size_t i) const {
    return {.filter_count = settings_->filters[i],
            .kernel = {1, settings_->kernels[i]},
            .padding = {0, (settings_->kernels[i] - 1) / 2}};
  }

  void add_convolution(Convolution layer, bool use_pooling) {
    layer.name = fmt::format("conv{}", network_.layers.size() + 1);
    layer.input = shape_;
    layer.batch_norm = settings_->batch_norm;
    const Shape convolved = layer.get_convolved_shape();
    const auto throw_shape_error = [&](std::string_view reason) {
      throw InputError(fmt::format(
          "{} has an input of {} x {} and a kernel of {} x {}, {}; use fewer layers, smaller "
          "kernels or a longer window",
          layer.name, shape_.height, shape_.width, layer.kernel.height, layer.kernel.width,
          reason));
    };
    if (convolved.height < 1 || convolved.width < 1) {
      throw_shape_error("which exceeds the padded input");
    }
    if (convolved.height == 1 && convolved.width == 1 && (use_pooling || layer.batch_norm)) {
      throw_shape_error("so its 1 x 1 output is too small for pooling or batch normalization");
    }
    if (use_pooling) layer.pool = {std::min(2, convolved.height), std::min(2, convolved.width)};
    check_array_size(
        layer.name, {layer.kernel.height, layer.kernel.width, shape_.channels, layer.filter_count});
    check_array_size(layer.name, {settings_->batch_size, shape_.height + layer.kernel.height,
                                  shape_.width + layer.kernel.width, shape_.channels});
    check_array_size(layer.name,
                     {settings_->batch_size, convolved.height + 2 * layer.kernel.height - 2,
                      convolved.width + 2 * layer.kernel.width, layer.filter_count});
    shape_ = layer.get_output_shape();
    network_.layers.emplace_back(std::move(layer));
  }

  /// Returns a layer whose input is the current shape, and makes its output the current shape.
  Dense make_dense_layer(const std::string& name, int output_count, bool relu) {
    check_array_size(name,
                     {std::max(shape_.get_element_count(), settings_->batch_size), output_count});
    return {name, std::exchange(shape_, {1, 1, output_count}).get_element_count(), output_count,
            relu};
  }

  Architecture add_classifier_head() {
    if (settings_->dense > 0)
      network_.layers.emplace_back(make_dense_layer("dense", settings_->dense, true));
    return add_output_layer();
  }

  Architecture add_output_layer() {
    network_.layers.emplace_back(make_dense_layer("output", network_.class_count, false));
    return network_;
  }

  void add_decoder() {
    network_.reconstruction_weight = settings_->reconstruction;
    const auto make_name = [&] { return fmt::format("decoder{}", network_.decoder.size() + 1); };
    for (const int unit_count : settings_->decoder)
      network_.decoder.push_back(make_dense_layer(make_name(), unit_count, true));
    network_.decoder.push_back(
        make_dense_layer(make_name(), network_.input.get_element_count(), false));
  }

  const TrainingSettings* settings_;
  Architecture network_;
  Shape shape_;
};

int compute_output_length(int input_length, int kernel, int stride, int padding) {
  const int max_offset = input_length + 2 * padding - kernel;
  return max_offset < 0 ? 0 : max_offset / stride + 1;
}

}  // namespace

Shape Convolution::get_convolved_shape() const {
  return {compute_output_length(input.height, kernel.height, stride.height, padding.height),
          compute_output_length(input.width, kernel.width, stride.width, padding.width),
          filter_count};
}

Shape Convolution::get_output_shape() const {
  const Shape convolved = get_convolved_shape();
  return {convolved.height / pool.height, convolved.width / pool.width, filter_count};
}

Architecture make_architecture(const TrainingSettings& settings, int channel_count,
                               int class_count) {
  ArchitectureBuilder builder(settings, channel_count, class_count);
  switch (settings.model) {
    case ModelKind::wpt_cnn: return builder.build_wpt_cnn();
    case ModelKind::capsule: return builder.build_capsule_network();
    case ModelKind::wdcnn: return builder.build_wdcnn();
    case ModelKind::bp: return builder.build_perceptron();
    case ModelKind::svm: return builder.build_svm();
    default: return builder.build_linear();
  }
}

}  // namespace lehr

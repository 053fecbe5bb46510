// The fused convolution layer: convolution, batch norm or bias, ReLU and max pooling, applied to
// one cache-sized group of images at a time.
#include <cmath>

#include "trainers/fused/convolution_algorithm.h"
#include "trainers/fused/layer.h"
#include "trainers/kernels/activation.h"

namespace lehr {
namespace {

/// The offset tables of PoolingLayout for a group of images.
class PoolingTables {
 public:
  PoolingTables(const Convolution& layer, int group_size) : group_size_(group_size) {
    const Shape convolved = layer.get_convolved_shape();
    const Extent& pool = layer.pool;
    const auto make_grid_offsets = [&](Extent count, Extent stride) {
      return make_nested_offsets(
          make_strided_offsets(count.height, stride.height * convolved.width * convolved.channels),
          make_strided_offsets(count.width, stride.width * convolved.channels));
    };
    for (int row = 0; row < convolved.height; ++row) {
      const bool is_pooled = row < layer.get_output_shape().height * pool.height;
      for (int column = is_pooled ? layer.get_output_shape().width * pool.width : 0;
           column < convolved.width; ++column) {
        unpooled_pixels_.push_back((row * convolved.width + column) * convolved.channels);
      }
    }
    unpooled_pixels_ = make_nested_offsets(
        make_strided_offsets(group_size, convolved.get_element_count()), unpooled_pixels_);
    window_origins_ =
        make_nested_offsets(make_strided_offsets(group_size, convolved.get_element_count()),
                            make_grid_offsets(layer.get_output_shape().get_extent(), pool));
    pixel_offsets_ = make_grid_offsets(pool, {});
  }

  PoolingLayout get_layout(int image_count) const {
    return {slice_image_offsets(window_origins_, image_count, group_size_), pixel_offsets_,
            slice_image_offsets(unpooled_pixels_, image_count, group_size_)};
  }

 private:
  int group_size_;
  Offsets window_origins_, pixel_offsets_, unpooled_pixels_;
};

/// The per-channel transform output = scale * z + shift after the convolution: batch norm, or only
/// a bias.
class ChannelAffine {
 public:
  ChannelAffine(const Convolution& layer, const Weights& weights)
      : name_(layer.name),
        channel_count_(layer.filter_count),
        has_batch_norm_(layer.batch_norm),
        bias_(weights.at(name_ + ".bias")) {
    std::ranges::fill(scale_.as_span(), 1.0F);
    if (!has_batch_norm_) return;
    gain_ = ParameterTensor(weights.at(name_ + ".gain"));
    running_mean_ = weights.at(name_ + ".mean").values;
    running_variance_ = weights.at(name_ + ".variance").values;
  }

  const float* get_scale() const { return scale_.data(); }
  const float* get_shift() const { return has_batch_norm_ ? shift_.data() : bias_.values.data(); }
  const float* get_slope() const { return slope_.data(); }
  const float* get_offset() const { return offset_.data(); }

  /// Adds a part of a training batch to the batch statistics. `origin` is the batch's first pixel.
  void accumulate_statistics(const float* z, int pixel_count, const float* origin) {
    accumulate_moments(z, pixel_count, channel_count_, origin, sum_.data(), weighted_sum_.data());
  }

  /// Normalizes with the accumulated statistics, and updates the running statistics.
  void use_batch_statistics(int pixel_count, const float* origin) {
    constexpr auto kMomentum = static_cast<float>(Convolution::kNormMomentum);
    const auto count = static_cast<float>(pixel_count);
    for (int c = 0; c < channel_count_; ++c) {
      const float shifted_mean = sum_[c] / count;
      const float variance = std::max(weighted_sum_[c] / count - shifted_mean * shifted_mean, 0.0F);
      set_normalization(c, origin[c] + shifted_mean, variance);
      running_mean_[c] += kMomentum * (mean_[c] - running_mean_[c]);
      running_variance_[c] += kMomentum * (variance * count / (count - 1) - running_variance_[c]);
    }
    clear_sums();
  }

  void use_running_statistics() {
    for (int c = 0; has_batch_norm_ && c < channel_count_; ++c)
      set_normalization(c, running_mean_[c], running_variance_[c]);
  }

  void accumulate_gradient(const ActivationArgs& args, float* gradient) {
    accumulate_activation_gradient(args, gradient, has_batch_norm_ ? mean_.data() : nullptr,
                                   sum_.data(), weighted_sum_.data());
  }

  /// Computes get_slope() and get_offset(), and updates the gain and the bias. Call it after
  /// accumulate_gradient() has covered the whole batch.
  void update_parameters(int pixel_count, const OptimizerStep& step) {
    for (int c = 0; has_batch_norm_ && c < channel_count_; ++c) {
      const float scale_per_pixel = scale_[c] / static_cast<float>(pixel_count);
      weighted_sum_[c] *= inverse_deviation_[c];
      slope_[c] = -scale_per_pixel * weighted_sum_[c] * inverse_deviation_[c];
      offset_[c] = -scale_per_pixel * sum_[c] - slope_[c] * mean_[c];
    }
    gain_.apply_update(step, weighted_sum_.data());
    bias_.apply_update(step, sum_.data());
    clear_sums();
  }

  ParameterTensor& get_bias() { return bias_; }
  ParameterTensor& get_gain() { return gain_; }

  void export_weights(Weights& weights) const {
    copy_to_array(bias_.values, weights.at(name_ + ".bias"));
    if (!has_batch_norm_) return;
    copy_to_array(gain_.values, weights.at(name_ + ".gain"));
    weights.at(name_ + ".mean").values = running_mean_;
    weights.at(name_ + ".variance").values = running_variance_;
  }

 private:
  void set_normalization(int c, float mean, float variance) {
    mean_[c] = mean;
    inverse_deviation_[c] = 1 / std::sqrt(variance + static_cast<float>(Convolution::kNormEpsilon));
    scale_[c] = gain_.values[c] * inverse_deviation_[c];
    shift_[c] = bias_.values[c] - mean * scale_[c];
  }

  void clear_sums() {
    std::ranges::fill(sum_.as_span(), 0.0F);
    std::ranges::fill(weighted_sum_.as_span(), 0.0F);
  }

  std::string name_;
  int channel_count_;
  bool has_batch_norm_;
  ParameterTensor bias_;
  ParameterTensor gain_;
  std::vector<float> running_mean_;
  std::vector<float> running_variance_;
  Buffer mean_{channel_count_}, inverse_deviation_{channel_count_}, scale_{channel_count_},
      shift_{channel_count_};
  Buffer slope_{channel_count_}, offset_{channel_count_};
  // Sums of z in the forward pass, and of the output gradient in the backward pass.
  Buffer sum_{channel_count_}, weighted_sum_{channel_count_};
};

std::unique_ptr<ConvolutionAlgorithm> choose_algorithm(const Convolution& layer, int batch_size,
                                                       bool is_first_layer) {
  auto toom_cook = is_first_layer ? nullptr : make_toom_cook_convolution(layer, batch_size);
  return toom_cook ? std::move(toom_cook)
                   : make_direct_convolution(layer, batch_size, is_first_layer);
}

class FusedConvolution final : public FusedLayer {
 public:
  FusedConvolution(const Convolution& layer, const Weights& weights, int max_batch_size,
                   bool is_first_layer)
      : layer_(layer),
        max_batch_size_(max_batch_size),
        weight_(weights.at(layer.name + ".weight")),
        affine_(layer, weights),
        algorithm_(choose_algorithm(layer, max_batch_size, is_first_layer)),
        dx_(is_first_layer ? 0 : max_batch_size_, x_size_) {}

  const float* forward(const float* input, int batch_size, bool is_training) override {
    x_ = input;
    algorithm_->begin_batch(weight_.values.data(), is_training);
    const bool needs_batch_statistics = is_training && layer_.batch_norm;
    if (!needs_batch_statistics) affine_.use_running_statistics();
    for_each_group(batch_size, [&](int first_image, int image_count) {
      algorithm_->forward(x_ + first_image * x_size_, image_count, get_z(first_image));
      if (needs_batch_statistics) {
        affine_.accumulate_statistics(get_z(first_image), image_count * pixel_count_, get_z(0));
      } else {
        apply_activation(make_activation_args(first_image, image_count));
      }
    });
    if (needs_batch_statistics) {
      affine_.use_batch_statistics(batch_size * pixel_count_, get_z(0));
      for_each_group(batch_size, [&](int first_image, int image_count) {
        apply_activation(make_activation_args(first_image, image_count));
      });
    }
    return output_.data();
  }

  float* backward(float* gradient, int batch_size, const OptimizerStep& step) override {
    const auto accumulate_gradient = [&](int first_image, int image_count) {
      affine_.accumulate_gradient(make_activation_args(first_image, image_count),
                                  gradient + first_image * output_size_);
    };
    if (layer_.batch_norm) {
      for_each_group(batch_size, accumulate_gradient);
      affine_.update_parameters(batch_size * pixel_count_, step);
    }
    for_each_group(batch_size, [&](int first_image, int image_count) {
      if (!layer_.batch_norm) accumulate_gradient(first_image, image_count);
      const float* dz = gradient + first_image * output_size_;
      if (stores_z_) {
        backpropagate_activation(make_activation_args(first_image, image_count), dz,
                                 affine_.get_slope(), affine_.get_offset(), dz_.data());
        dz = dz_.data();
      }
      algorithm_->backward(x_ + first_image * x_size_, dz, image_count,
                           dx_.size() > 0 ? &dx_[first_image * x_size_] : nullptr);
    });
    if (!layer_.batch_norm) affine_.update_parameters(batch_size * pixel_count_, step);
    weight_.apply_update(step, algorithm_->get_weight_gradient());
    return dx_.data();
  }

  std::vector<ParameterTensor*> get_parameters() override {
    return {&weight_, &affine_.get_bias(), &affine_.get_gain()};
  }

  void export_weights(Weights& weights) const override {
    copy_to_array(weight_.values, weights.at(layer_.name + ".weight"));
    affine_.export_weights(weights);
  }

 private:
  void for_each_group(int batch_size, auto&& callback) const {
    for (int first_image = 0; first_image < batch_size; first_image += group_size_)
      callback(first_image, std::min(group_size_, batch_size - first_image));
  }

  float* get_z(int image) { return &(stores_z_ ? z_ : output_)[image * z_size_]; }

  ActivationArgs make_activation_args(int first_image, int image_count) {
    return {
        .channel_count = layer_.filter_count,
        .has_relu = layer_.relu,
        .z = get_z(first_image),
        .pooling = pooling_.get_layout(image_count),
        .scale = affine_.get_scale(),
        .shift = affine_.get_shift(),
        .output = &output_[first_image * output_size_],
        .selected_z = has_pooling_ ? &selected_z_[first_image * output_size_] : get_z(first_image)};
  }

  Convolution layer_;
  int max_batch_size_;
  int pixel_count_ = layer_.get_convolved_shape().get_pixel_count();
  std::ptrdiff_t x_size_ = layer_.input.get_element_count();
  std::ptrdiff_t z_size_ = layer_.get_convolved_shape().get_element_count();
  std::ptrdiff_t output_size_ = layer_.get_output_shape().get_element_count();
  bool has_pooling_ = layer_.pool.get_area() > 1;
  // Otherwise z is written to output_, and the activation runs in place.
  bool stores_z_ = has_pooling_ || layer_.batch_norm;

  ParameterTensor weight_;
  ChannelAffine affine_;
  std::unique_ptr<ConvolutionAlgorithm> algorithm_;
  int group_size_ = algorithm_->get_group_size();
  PoolingTables pooling_{layer_, group_size_};

  // x is the input, z the convolution's output, and a leading d marks a gradient.
  const float* x_ = nullptr;
  Buffer dx_;
  Buffer z_{stores_z_ ? max_batch_size_ : 0, z_size_};
  Buffer dz_{stores_z_ ? group_size_ : 0, z_size_};
  Buffer output_{max_batch_size_, output_size_};
  Buffer selected_z_{has_pooling_ ? max_batch_size_ : 0, output_size_};
};

}  // namespace

std::unique_ptr<FusedLayer> make_fused_layer(const Convolution& layer, const Weights& weights,
                                             int max_batch_size, bool is_first_layer) {
  return std::make_unique<FusedConvolution>(layer, weights, max_batch_size, is_first_layer);
}

}  // namespace lehr

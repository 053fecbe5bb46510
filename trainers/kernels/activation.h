// Fused batch norm, ReLU and max pooling: one forward pass and two backward passes. All arrays are
// channels-last, and `z` is the pre-activation output of a convolution or dense layer.
#pragma once

#include <span>

namespace lehr {

/// Adds z - origin to `sum` and its square to `sum_of_squares`, per channel. An `origin` taken from
/// the data avoids catastrophic cancellation in the variance when the mean is large.
void accumulate_moments(const float* z, int pixel_count, int channel_count, const float* origin,
                        float* sum, float* sum_of_squares);

/// The positions of the pooling windows in `z`, as offsets in floats.
struct PoolingLayout {
  std::span<const int> window_origins;   ///< The first pixel of each window.
  std::span<const int> pixel_offsets;    ///< A window's 1, 2 or 4 pixels, from its origin.
  std::span<const int> unpooled_pixels;  ///< Pixels outside every window.
};

struct ActivationArgs {
  int channel_count = 0;
  bool has_relu = false;
  const float* z = nullptr;
  PoolingLayout pooling;
  const float* scale = nullptr;  ///< [channel], like `shift`.
  const float* shift = nullptr;
  /// [window][channel]: the window's maximum of scale * z + shift, after the ReLU.
  float* output = nullptr;
  /// [window][channel]: the z of that maximum. Must point to `z` if there is no pooling.
  float* selected_z = nullptr;
};

/// The forward pass: writes `args.output` and `args.selected_z`. Propagates NaN.
void apply_activation(const ActivationArgs& args);

/// The first backward pass. Zeroes `gradient`, the gradient of `args.output`, where the ReLU is
/// inactive, and adds it to `sum` per channel.
/// Unless `mean` is null, also adds gradient * (selected_z - mean) to `weighted_sum`.
void accumulate_activation_gradient(const ActivationArgs& args, float* gradient, const float* mean,
                                    float* sum, float* weighted_sum);

/// The second backward pass. Writes z_gradient = slope * z + offset, which is the contribution of
/// the batch statistics, plus scale * gradient at the selected pixel of each window.
void backpropagate_activation(const ActivationArgs& args, const float* gradient, const float* slope,
                              const float* offset, float* z_gradient);

/// Returns the sum of (prediction - target)^2.
/// Writes gradient = gradient_scale * (prediction - target).
float compute_squared_error(const float* prediction, const float* target, int count,
                            float gradient_scale, float* gradient);

}  // namespace lehr

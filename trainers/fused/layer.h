// The layers of the fused CPU network. Each allocates all of its buffers in its constructor.
#pragma once

#include <algorithm>
#include <memory>

#include "trainers/kernels/buffer.h"
#include "trainers/kernels/optimizer_step.h"
#include "trainers/models/weights.h"

namespace lehr {

/// Trainable parameters with their optimizer state. Every step must update them in the same blocks,
/// because the first and second moments of a block are stored next to each other.
struct ParameterTensor {
  Buffer values;
  Buffer moments;

  explicit ParameterTensor(std::ptrdiff_t size = 0) : values(size), moments(2, size) {}
  explicit ParameterTensor(const Array& array)
      : values(array.values), moments(2, std::ssize(values)) {}

  /// Updates the block of `count` parameters that begins at index `start`.
  void apply_update(const OptimizerStep& step, const float* gradient, std::ptrdiff_t start,
                    std::ptrdiff_t count) {
    apply_optimizer_step(step, gradient, count, &values[start], &moments[2 * start],
                         &moments[2 * start + count]);
  }
  void apply_update(const OptimizerStep& step, const float* gradient) {
    apply_update(step, gradient, 0, std::ssize(values));
  }

  /// The moments of a block, and the values of the next block. Both are empty if fits_in_cache().
  std::span<const float> get_moments_to_prefetch(std::size_t start, std::size_t count) const {
    return moments.as_span().subspan(2 * start, fits_in_cache() ? 0 : 2 * count);
  }
  std::span<const float> get_values_to_prefetch(std::size_t start, std::size_t count) const {
    return values.as_span().subspan(
        start + count, fits_in_cache() ? 0 : std::min(count, values.size() - start - count));
  }
  bool fits_in_cache() const { return values.size() < std::size_t{1} << 17U; }
};

inline void copy_to_array(const Buffer& buffer, Array& array) {
  array.values.assign(buffer.as_span().begin(), buffer.as_span().end());
}

/// The optimizer step is fused into the backward pass, so weight gradients never leave the cache. A
/// layer owns the array that forward() or backward() returns, which is valid until the next call of
/// the same function.
class FusedLayer {
 public:
  FusedLayer() = default;
  FusedLayer(const FusedLayer&) = delete;
  FusedLayer& operator=(const FusedLayer&) = delete;
  virtual ~FusedLayer() = default;

  /// `input` must be stored in a Buffer, and stay unchanged until backward().
  virtual const float* forward(const float* input, int batch_size, bool is_training) = 0;

  /// Takes the gradient of the last output, which it may overwrite, and updates the weights.
  /// Returns the gradient of the input, computed with the weights before the update.
  virtual float* backward(float* gradient, int batch_size, const OptimizerStep& step) = 0;

  /// Sets the values of this layer's arrays, which must already exist in `weights`.
  virtual void export_weights(Weights& weights) const = 0;
  virtual std::vector<ParameterTensor*> get_parameters() = 0;
};

/// With `is_first_layer`, backward() skips the input gradient, which is not needed.
std::unique_ptr<FusedLayer> make_fused_layer(const Convolution& layer, const Weights& weights,
                                             int max_batch_size, bool is_first_layer);
std::unique_ptr<FusedLayer> make_fused_layer(const Dense& layer, const Weights& weights,
                                             int max_batch_size, bool is_first_layer);
std::unique_ptr<FusedLayer> make_fused_layer(const Capsules& layer, const Weights& weights,
                                             int max_batch_size);

}  // namespace lehr

// The interface of the CPU convolution algorithms, direct and Toom-Cook (Winograd). They compute
// only the convolution, without bias or activation.
#pragma once

#include <memory>

#include "trainers/spec/architecture.h"

namespace lehr {

/// Processes a batch in groups of images that fit in the cache. `x` is the input, `z` the output,
/// and a leading `d` marks a gradient. All arrays must be stored in a Buffer, and weights are
/// [height][width][in][out].
class ConvolutionAlgorithm {
 public:
  ConvolutionAlgorithm() = default;
  ConvolutionAlgorithm(const ConvolutionAlgorithm&) = delete;
  ConvolutionAlgorithm& operator=(const ConvolutionAlgorithm&) = delete;
  virtual ~ConvolutionAlgorithm() = default;

  /// The maximum `image_count` of forward() and backward().
  virtual int get_group_size() const = 0;

  /// Starts a batch. `weights` must stay unchanged until the batch's last backward().
  virtual void begin_batch(const float* weights, bool is_training) = 0;
  virtual void forward(const float* x, int image_count, float* z) = 0;
  /// Accumulates the weight gradient, and writes `dx` unless this is the network's first layer.
  virtual void backward(const float* x, const float* dz, int image_count, float* dx) = 0;
  /// The sum over all groups since begin_batch().
  virtual const float* get_weight_gradient() = 0;
};

/// Returns the group size that divides `max_batch_size` most evenly into the fewest groups that fit
/// in a part of the L2 cache. It is at least 1.
inline int choose_group_size(long floats_per_image, int max_batch_size) {
  constexpr long kL2BlockFloats = 64L << 10;
  const long max_group_size =
      floats_per_image < kL2BlockFloats ? kL2BlockFloats / floats_per_image : 1;
  const long group_count = (max_batch_size + max_group_size - 1) / max_group_size;
  return static_cast<int>((max_batch_size + group_count - 1) / group_count);
}

/// Direct convolution as an implicit GEMM. Supports every layer.
std::unique_ptr<ConvolutionAlgorithm> make_direct_convolution(const Convolution& layer,
                                                              int max_batch_size,
                                                              bool is_first_layer);

/// Toom-Cook convolution, which needs about half the multiplications. Returns null if it does not
/// support `layer` or is not estimated to be faster.
std::unique_ptr<ConvolutionAlgorithm> make_toom_cook_convolution(const Convolution& layer,
                                                                 int max_batch_size);

}  // namespace lehr

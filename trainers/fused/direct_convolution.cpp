// Direct convolution. The forward pass, the weight gradient and the input gradient are each one
// implicit GEMM over offset tables.
#include <algorithm>
#include <utility>

#include "trainers/fused/convolution_algorithm.h"
#include "trainers/kernels/buffer.h"
#include "trainers/kernels/gemm.h"

namespace lehr {
namespace {

/// A group of zero-padded images.
class PaddedImages {
 public:
  PaddedImages(Shape shape, Extent padding, int group_size)
      : shape_(shape),
        group_size_(group_size),
        row_stride_((shape.width + 2 * padding.width) * shape.channels),
        image_stride_((shape.height + 2 * padding.height) * row_stride_),
        origin_(get_offset(padding.height, padding.width)),
        values_(group_size, image_stride_) {}

  /// Copies unpadded images into the interior, and returns the start of the padded array.
  const float* copy_images(const float* source, int image_count) {
    const int row_size = shape_.width * shape_.channels;
    for (int image = 0; image < image_count; ++image) {
      for (int row = 0; row < shape_.height; ++row, source += row_size) {
        std::copy_n(source, row_size,
                    &values_[image * image_stride_ + origin_ + row * row_stride_]);
      }
    }
    return values_.data();
  }

  /// The offset of a displacement by `rows` and `columns`.
  int get_offset(int rows, int columns) const {
    return rows * row_stride_ + columns * shape_.channels;
  }
  /// The offsets of a grid of `count` pixels, `stride` apart, relative to its first pixel.
  Offsets make_grid_offsets(Extent count, Extent stride = {}) const {
    return make_nested_offsets(make_strided_offsets(count.height, get_offset(stride.height, 0)),
                               make_strided_offsets(count.width, get_offset(0, stride.width)));
  }
  /// Repeats `pixel_offsets` for every image, relative to its first interior pixel plus `shift`.
  Offsets repeat_for_images(const Offsets& pixel_offsets, int shift) const {
    return make_nested_offsets(make_strided_offsets(group_size_, image_stride_), pixel_offsets,
                               origin_ + shift);
  }

 private:
  Shape shape_;
  int group_size_;
  int row_stride_;
  int image_stride_;
  int origin_;
  Buffer values_;
};

class DirectConvolution final : public ConvolutionAlgorithm {
 public:
  DirectConvolution(const Convolution& layer, int max_batch_size, bool is_first_layer)
      : layer_(layer),
        is_first_layer_(is_first_layer),
        group_size_(choose_group_size(4L * (layer.input.get_element_count() +
                                            layer.get_convolved_shape().get_element_count()),
                                      max_batch_size)),
        padded_x_(layer.input, layer.padding, group_size_),
        padded_dz_(layer.get_convolved_shape(),
                   {layer.kernel.height - 1 - layer.padding.height,
                    layer.kernel.width - 1 - layer.padding.width},
                   is_first_layer ? 0 : group_size_) {
    const Extent& padding = layer.padding;
    x_patches_ = padded_x_.repeat_for_images(
        padded_x_.make_grid_offsets(layer.get_convolved_shape().get_extent(), layer.stride),
        -padded_x_.get_offset(padding.height, padding.width));
    x_taps_ = make_nested_offsets(padded_x_.make_grid_offsets(layer.kernel),
                                  make_strided_offsets(layer.input.channels, 1));
    filter_stride_offsets_ = make_strided_offsets(
        static_cast<int>(std::max(x_taps_.size(), x_patches_.size())), layer.filter_count);
    if (is_first_layer) return;
    // The gradient of an input pixel sums over the outputs above it and to its left.
    dz_patches_ =
        padded_dz_.repeat_for_images(padded_dz_.make_grid_offsets(layer.input.get_extent()),
                                     padded_dz_.get_offset(padding.height, padding.width));
    dz_taps_ = make_nested_offsets(padded_dz_.make_grid_offsets(layer.kernel, {-1, -1}),
                                   make_strided_offsets(layer.filter_count, 1));
    channel_stride_offsets_ =
        make_strided_offsets(static_cast<int>(dz_taps_.size()), layer.input.channels);
  }

  int get_group_size() const override { return group_size_; }

  void begin_batch(const float* weights, bool is_training) override {
    weights_ = weights;
    has_gradient_ = false;
    if (!is_training || is_first_layer_) return;
    const int channel_count = layer_.input.channels;
    for (int tap = 0, offset = 0; tap < layer_.kernel.get_area();
         ++tap, offset += channel_count * layer_.filter_count) {
      transpose_matrix(weights + offset, layer_.filter_count, channel_count, layer_.filter_count,
                       &transposed_weights_[offset], channel_count);
    }
  }

  void forward(const float* x, int image_count, float* z) override {
    run_gemm({.a = padded_x_.copy_images(x, image_count),
              .a_rows = slice_offsets(x_patches_, image_count),
              .a_columns = x_taps_,
              .b = weights_,
              .b_rows = filter_stride_offsets_.data(),
              .c = z,
              .column_count = layer_.filter_count});
  }

  void backward(const float* x, const float* dz, int image_count, float* dx) override {
    run_gemm({.a = padded_x_.copy_images(x, image_count),
              .a_rows = x_taps_,
              .a_columns = slice_offsets(x_patches_, image_count),
              .b = dz,
              .b_rows = filter_stride_offsets_.data(),
              .c = weight_gradient_.data(),
              .column_count = layer_.filter_count,
              .accumulate = std::exchange(has_gradient_, true)});
    if (is_first_layer_) return;
    run_gemm({.a = padded_dz_.copy_images(dz, image_count),
              .a_rows = slice_offsets(dz_patches_, image_count),
              .a_columns = dz_taps_,
              .b = transposed_weights_.data(),
              .b_rows = channel_stride_offsets_.data(),
              .c = dx,
              .column_count = layer_.input.channels});
  }

  const float* get_weight_gradient() override { return weight_gradient_.data(); }

 private:
  std::span<const int> slice_offsets(const Offsets& table, int image_count) const {
    return slice_image_offsets(table, image_count, group_size_);
  }

  Convolution layer_;
  bool is_first_layer_;
  int group_size_;
  PaddedImages padded_x_;
  PaddedImages padded_dz_;
  Offsets x_patches_, x_taps_, filter_stride_offsets_;
  Offsets dz_patches_, dz_taps_, channel_stride_offsets_;

  const float* weights_ = nullptr;
  bool has_gradient_ = false;
  Buffer weight_gradient_{layer_.get_weight_count()};
  Buffer transposed_weights_{is_first_layer_ ? 0 : layer_.get_weight_count()};
};

}  // namespace

std::unique_ptr<ConvolutionAlgorithm> make_direct_convolution(const Convolution& layer,
                                                              int max_batch_size,
                                                              bool is_first_layer) {
  return std::make_unique<DirectConvolution>(layer, max_batch_size, is_first_layer);
}

}  // namespace lehr

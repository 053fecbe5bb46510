// Toom-Cook (Winograd) convolution along one image axis, the tiled axis. Along the other, the
// direct axis, taps are summed directly, skipping those that fall in the padding. The backward pass
// is the exact transpose of the forward pass.
#include <algorithm>
#include <optional>
#include <utility>

#include "trainers/fused/convolution_algorithm.h"
#include "trainers/fused/toom_cook.h"
#include "trainers/kernels/buffer.h"
#include "trainers/kernels/gemm.h"
#include "trainers/kernels/tile_transform.h"

namespace lehr {
namespace {

/// The half-open interval [begin, end).
struct Range {
  int begin = 0;
  int end = 0;

  int size() const { return end - begin; }
};

/// One spatial axis of the layer. Tap t of output o reads input o + t - padding.
struct Axis {
  int input_count = 1;
  int output_count = 1;
  int tap_count = 1;
  int padding = 0;
  int input_stride = 1;  // In pixels, like the other two strides.
  int output_stride = 1;
  int tap_stride = 1;

  Range get_output_taps(int output) const {
    return {std::max(0, padding - output), std::min(tap_count, input_count + padding - output)};
  }
  Range get_input_taps(int input) const {
    return {std::max(0, input + padding - output_count + 1),
            std::min(tap_count, input + padding + 1)};
  }
  Range get_tap_outputs(int tap) const {
    return {std::max(0, padding - tap), std::min(output_count, input_count + padding - tap)};
  }
  Range get_used_taps() const {
    return {get_output_taps(output_count - 1).begin, get_output_taps(0).end};
  }
};

/// Divides an image into lines, indexed along `direct_axis`, and each line into tiles along
/// `tiled_axis`.
struct Tiling {
  Axis tiled_axis;
  Axis direct_axis;
  int tile_outputs = 1;

  int get_point_count() const { return tile_outputs + tiled_axis.tap_count - 1; }
  int get_tile_count() const { return (tiled_axis.output_count + tile_outputs - 1) / tile_outputs; }

  /// The estimated cost of the forward and backward passes of one image, in multiplications. The
  /// transforms run at a third of the GEMM's speed, so theirs count three times.
  double estimate_cost(double channel_count, double filter_count, int batch_size) const {
    double line_pair_count = 0;
    for (int line = 0; line < direct_axis.output_count; ++line)
      line_pair_count += direct_axis.get_output_taps(line).size();
    const double image_transform_cost =
        3.0 * get_point_count() * direct_axis.input_count * channel_count +
        2.0 * tile_outputs * direct_axis.output_count * filter_count;
    const double filter_transform_cost = 3.0 * tiled_axis.tap_count *
                                         direct_axis.get_used_taps().size() * channel_count *
                                         filter_count / batch_size;
    return get_point_count() *
           (get_tile_count() *
                (3 * line_pair_count * channel_count * filter_count + 3 * image_transform_cost) +
            3 * filter_transform_cost);
  }
};

/// Returns the cheapest tiling, or std::nullopt if none is cheaper than direct convolution.
std::optional<Tiling> choose_tiling(const Convolution& layer, int batch_size) {
  const Shape& input = layer.input;
  const Shape output = layer.get_convolved_shape();
  const Axis vertical{input.height, output.height, layer.kernel.height, layer.padding.height,
                      input.width,  output.width,  layer.kernel.width};
  const Axis horizontal{input.width, output.width, layer.kernel.width, layer.padding.width};
  // The transforms process whole vectors of channels, and their offsets must fit in an int.
  constexpr int kMaxArraySize = 1 << 26;
  if (layer.stride.get_area() > 1 || input.channels < kMaxVectorLanes / 2 ||
      std::max({input.get_element_count(), output.get_element_count(), layer.get_weight_count()}) >
          kMaxArraySize) {
    return std::nullopt;
  }
  std::optional<Tiling> best;
  double min_cost = 3.0 * output.get_pixel_count() * layer.get_weight_count();
  for (Tiling tiling : {Tiling{horizontal, vertical}, Tiling{vertical, horizontal}}) {
    for (; tiling.get_point_count() <= kMaxTileInputs; ++tiling.tile_outputs) {
      const double cost = tiling.estimate_cost(input.channels, layer.filter_count, batch_size);
      if (cost >= min_cost) continue;
      min_cost = cost;
      best = tiling;
    }
  }
  return best;
}

/// Transforms tiles of an array to the interpolation points, and applies the transposed transform.
struct TileTransform {
  TransformMatrix matrix;  // [point][pixel of a tile]
  int channel_count = 0;
  TransformMatrix transposed = matrix.make_transpose();
  Offsets pixel_offsets;  // [image][tile][pixel]
  Offsets point_offsets;  // [image][tile][point]
  int group_size = 1;

  void apply_forward(const float* source, int image_count, float* destination) const {
    transform_tiles({matrix.values, matrix.column_count, count_tiles(image_count), channel_count,
                     source, pixel_offsets.data(), destination, point_offsets.data()});
  }
  void apply_transposed(const float* source, int image_count, float* destination,
                        bool accumulate = false) const {
    transform_tiles({transposed.values, matrix.row_count, count_tiles(image_count), channel_count,
                     source, point_offsets.data(), destination, pixel_offsets.data(), accumulate});
  }
  int count_tiles(int image_count) const {
    return static_cast<int>(point_offsets.size()) / matrix.row_count / group_size * image_count;
  }
};

/// The input or output of a group of images in the transformed domain, stored as
/// [point][line][image][tile][channel].
class TransformedTiles {
 public:
  TransformedTiles(const Tiling& tiling, const TransformMatrix& matrix, bool is_input,
                   int channel_count, int group_size)
      : transform_{.matrix = matrix, .channel_count = channel_count, .group_size = group_size},
        line_count_(is_input ? tiling.direct_axis.input_count : tiling.direct_axis.output_count),
        line_stride_(group_size * tiling.get_tile_count() * channel_count),
        row_offsets_(make_strided_offsets(group_size * tiling.get_tile_count(), channel_count)),
        values_(tiling.get_point_count(), get_point_stride()) {
    const auto& [tiled_axis, direct_axis, tile_outputs] = tiling;
    const int length = is_input ? tiled_axis.input_count : tiled_axis.output_count;
    const int line_pixel_stride = is_input ? direct_axis.input_stride : direct_axis.output_stride;
    const int pixel_stride = is_input ? tiled_axis.input_stride : tiled_axis.output_stride;
    const Offsets tile_offsets =
        make_nested_offsets(make_strided_offsets(line_count_, line_stride_),
                            make_strided_offsets(tiling.get_tile_count(), channel_count));
    transform_.point_offsets = make_nested_offsets(
        make_nested_offsets(
            make_strided_offsets(group_size, tiling.get_tile_count() * channel_count),
            tile_offsets),
        make_strided_offsets(tiling.get_point_count(), get_point_stride()));
    const Offsets positions = make_nested_offsets(
        make_strided_offsets(tiling.get_tile_count(), tile_outputs),
        make_strided_offsets(matrix.column_count, 1), is_input ? -tiled_axis.padding : 0);
    for (const int line_offset :
         make_nested_offsets(make_strided_offsets(group_size, line_count_ * length),
                             make_strided_offsets(line_count_, line_pixel_stride))) {
      for (const int position : positions) {
        transform_.pixel_offsets.push_back(position >= 0 && position < length
                                               ? (line_offset + position * pixel_stride) *
                                                     channel_count
                                               : kPaddingOffset);
      }
    }
  }

  void transform_from(const float* source, int image_count) {
    transform_.apply_forward(source, image_count, values_.data());
  }
  void transform_back_to(float* destination, int image_count, bool accumulate) const {
    transform_.apply_transposed(values_.data(), image_count, destination, accumulate);
  }

  float* get_line(int point, int line) {
    return &values_[point * get_point_stride() + line * line_stride_];
  }
  /// The offsets of the tiles in one line of the first `image_count` images.
  std::span<const int> get_row_offsets(int image_count) const {
    return slice_image_offsets(row_offsets_, image_count, transform_.group_size);
  }
  /// The offsets of one tile's channels in `line_count` consecutive lines. `direction` is 1 or -1.
  Offsets make_column_offsets(int line_count, int direction) const {
    return make_nested_offsets(make_strided_offsets(line_count, direction * line_stride_),
                               make_strided_offsets(transform_.channel_count, 1));
  }
  /// The offsets of the tiles in `line_count` consecutive lines, ordered by image.
  Offsets make_multiline_row_offsets(int line_count) const {
    const int image_stride = line_stride_ / transform_.group_size;
    return make_nested_offsets(
        make_nested_offsets(make_strided_offsets(transform_.group_size, image_stride),
                            make_strided_offsets(line_count, line_stride_)),
        make_strided_offsets(image_stride / transform_.channel_count, transform_.channel_count));
  }

 private:
  /// The padding maps different points to different cache sets.
  int get_point_stride() const { return line_count_ * line_stride_ + kMaxVectorLanes; }

  TileTransform transform_;
  int line_count_;
  int line_stride_;
  Offsets row_offsets_;
  Buffer values_;
};

class ToomCookConvolution final : public ConvolutionAlgorithm {
 public:
  ToomCookConvolution(const Convolution& layer, const Tiling& tiling, int max_batch_size)
      : tiling_(tiling),
        channel_count_(layer.input.channels),
        filter_count_(layer.filter_count),
        group_size_(choose_group_size(1L * tiling.get_point_count() * tiling.get_tile_count() *
                                          tiling.direct_axis.input_count *
                                          (channel_count_ + filter_count_),
                                      max_batch_size)),
        weight_gradient_(layer.get_weight_count()) {
    const Axis& direct_axis = tiling.direct_axis;
    for (int tap = used_taps_.begin; tap < used_taps_.end; ++tap) {
      for (int i = 0; i < tiling.tiled_axis.tap_count; ++i) {
        filter_transform_.pixel_offsets.push_back(
            (tap * direct_axis.tap_stride + i * tiling.tiled_axis.tap_stride) *
            filter_transform_.channel_count);
      }
      for (int point = 0; point < tiling.get_point_count(); ++point)
        filter_transform_.point_offsets.push_back(get_weight_offset(point, tap));
      x_tap_offsets_.push_back(
          x_.make_multiline_row_offsets(direct_axis.get_tap_outputs(tap).size()));
      z_tap_offsets_.push_back(
          z_.make_multiline_row_offsets(direct_axis.get_tap_outputs(tap).size()));
    }
  }

  int get_group_size() const override { return group_size_; }

  void begin_batch(const float* weights, bool is_training) override {
    filter_transform_.apply_forward(weights, 1, w_.data());
    has_gradient_ = false;
    if (!is_training) return;
    for (const int offset : filter_transform_.point_offsets) {
      transpose_matrix(&w_[offset], filter_count_, channel_count_, filter_count_,
                       &w_transposed_[offset], channel_count_);
    }
  }

  void forward(const float* x, int image_count, float* z) override {
    const Axis& direct_axis = tiling_.direct_axis;
    x_.transform_from(x, image_count);
    for (int point = 0; point < tiling_.get_point_count(); ++point) {
      for (int line = 0; line < direct_axis.output_count; ++line) {
        const Range taps = direct_axis.get_output_taps(line);
        run_gemm({.a = x_.get_line(point, line + taps.begin - direct_axis.padding),
                  .a_rows = x_.get_row_offsets(image_count),
                  .a_columns = std::span(x_columns_)
                                   .first(taps.size() * static_cast<std::size_t>(channel_count_)),
                  .b = &w_[get_weight_offset(point, taps.begin)],
                  .b_rows = filter_stride_offsets_.data(),
                  .c = z_.get_line(point, line),
                  .column_count = filter_count_});
      }
    }
    z_.transform_back_to(z, image_count, false);
  }

  void backward(const float* x, const float* dz, int image_count, float* dx) override {
    // Recomputing the transform is faster than storing it for a batch, which exceeds the cache.
    x_.transform_from(x, image_count);
    z_.transform_from(dz, image_count);
    for (int point = 0; point < tiling_.get_point_count(); ++point) {
      accumulate_weight_gradient(point, image_count);
      compute_input_gradient(point, image_count);
    }
    has_gradient_ = true;
    std::fill_n(dx,
                image_count * tiling_.tiled_axis.input_count * tiling_.direct_axis.input_count *
                    channel_count_,
                0.0F);
    x_.transform_back_to(dx, image_count, true);
  }

  const float* get_weight_gradient() override {
    filter_transform_.apply_transposed(dw_.data(), 1, weight_gradient_.data());
    return weight_gradient_.data();
  }

 private:
  int get_weight_offset(int point, int tap) const {
    return (point * used_taps_.size() + tap - used_taps_.begin) * filter_transform_.channel_count;
  }

  void accumulate_weight_gradient(int point, int image_count) {
    for (int tap = used_taps_.begin; tap < used_taps_.end; ++tap) {
      const int line = tiling_.direct_axis.get_tap_outputs(tap).begin;
      run_gemm({.a = x_.get_line(point, line + tap - tiling_.direct_axis.padding),
                .a_rows = std::span(x_columns_).first(channel_count_),
                .a_columns = slice_image_offsets(x_tap_offsets_[tap - used_taps_.begin],
                                                 image_count, group_size_),
                .b = z_.get_line(point, line),
                .b_rows = z_tap_offsets_[tap - used_taps_.begin].data(),
                .c = &dw_[get_weight_offset(point, tap)],
                .column_count = filter_count_,
                .accumulate = has_gradient_});
    }
  }

  /// Overwrites the transformed input in x_ with its gradient.
  void compute_input_gradient(int point, int image_count) {
    const Axis& direct_axis = tiling_.direct_axis;
    for (int line = 0; line < direct_axis.input_count; ++line) {
      const Range taps = direct_axis.get_input_taps(line);
      run_gemm(
          {.a = z_.get_line(point, line + direct_axis.padding - taps.begin),
           .a_rows = z_.get_row_offsets(image_count),
           .a_columns =
               std::span(z_columns_).first(taps.size() * static_cast<std::size_t>(filter_count_)),
           .b = &w_transposed_[get_weight_offset(point, taps.begin)],
           .b_rows = channel_stride_offsets_.data(),
           .c = x_.get_line(point, line),
           .column_count = channel_count_});
    }
  }

  Tiling tiling_;
  int channel_count_;
  int filter_count_;
  int group_size_;
  Buffer weight_gradient_;  // Stays zero for a tap that only ever reads padding.
  Range used_taps_ = tiling_.direct_axis.get_used_taps();
  ToomCookMatrices matrices_{tiling_.tile_outputs, tiling_.tiled_axis.tap_count};

  TileTransform filter_transform_{matrices_.filter_transform, channel_count_* filter_count_};
  TransformedTiles x_{tiling_, matrices_.input_transform, true, channel_count_, group_size_};
  TransformedTiles z_{tiling_, matrices_.output_transform, false, filter_count_, group_size_};
  Offsets x_columns_ = x_.make_column_offsets(used_taps_.size(), 1);
  Offsets z_columns_ = z_.make_column_offsets(used_taps_.size(), -1);
  Offsets filter_stride_offsets_ =
      make_strided_offsets(used_taps_.size() * channel_count_, filter_count_);
  Offsets channel_stride_offsets_ =
      make_strided_offsets(used_taps_.size() * filter_count_, channel_count_);
  // For each tap of the direct axis, the input and output tiles that it connects.
  std::vector<Offsets> x_tap_offsets_, z_tap_offsets_;

  // The transformed weights, [point][tap of the direct axis][in][out], their per-tap transposes and
  // their gradient.
  Buffer w_{get_weight_offset(tiling_.get_point_count(), used_taps_.begin)};
  Buffer w_transposed_{std::ssize(w_)};
  Buffer dw_{std::ssize(w_)};
  bool has_gradient_ = false;
};

}  // namespace

std::unique_ptr<ConvolutionAlgorithm> make_toom_cook_convolution(const Convolution& layer,
                                                                 int max_batch_size) {
  const std::optional<Tiling> tiling = choose_tiling(layer, max_batch_size);
  return tiling ? std::make_unique<ToomCookConvolution>(layer, *tiling, max_batch_size) : nullptr;
}

}  // namespace lehr

// A batch of zero-padded images in device memory, and its views as matrices.
#pragma once

#include "trainers/cuda/tasks.h"
#include "trainers/spec/architecture.h"

namespace lehr::cuda {

/// The padding is never written, so convolutions read it without bounds checks.
struct Image {
  Shape shape;
  int channel_stride = 1;  ///< shape.channels, or that padded to whole vectors.
  Extent padding{0, 0};

  int get_row_stride() const {
    return round_up((shape.width + 2 * padding.width) * channel_stride, kVectorSize);
  }
  int get_example_stride() const { return (shape.height + 2 * padding.height) * get_row_stride(); }
  int get_origin() const {
    return padding.height * get_row_stride() + padding.width * channel_stride;
  }
  ImageLayout get_layout() const {
    return {get_origin(), get_example_stride(), get_row_stride(), channel_stride};
  }

  /// [example, y, x][channel]
  Matrix view_pixels(float* data) const {
    return {data,
            make_index_map(get_origin(), get_example_stride(), {shape.height, get_row_stride()},
                           {shape.width, channel_stride}),
            make_index_map(0, 1)};
  }

  /// [example][y, x, channel], with `channel_count` channels.
  Matrix view_examples(float* data, int channel_count) const {
    return {data, make_index_map(get_origin(), get_example_stride()),
            make_index_map(0, get_row_stride(), {shape.width, channel_stride}, {channel_count, 1})};
  }

  /// [example, output y, output x][kernel y, kernel x, padded channel]. The convolution's `border`
  /// must not exceed the image's padding.
  Matrix view_patches(float* data, Extent kernel, Extent stride, Extent border,
                      Extent output) const {
    const int origin =
        get_origin() - border.height * get_row_stride() - border.width * channel_stride;
    return {data,
            make_index_map(origin, get_example_stride(),
                           {output.height, stride.height * get_row_stride()},
                           {output.width, stride.width * channel_stride}),
            make_index_map(0, get_row_stride(), {}, {kernel.width * channel_stride, 1})};
  }
};

/// A dense row-major matrix.
inline Matrix view_rows(float* data, int row_stride) {
  return {data, make_index_map(0, row_stride), make_index_map(0, 1)};
}

inline Matrix transpose(const Matrix& matrix) { return {matrix.data, matrix.columns, matrix.rows}; }

}  // namespace lehr::cuda

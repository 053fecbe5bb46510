// Batch norm, max pooling and ReLU. A block processes kTileChannels channels, and a thread one
// vector of them in one pooling window at a time. The backward pass recomputes each maximum.
#pragma once

#include "trainers/cuda/device/primitives.h"
#include "trainers/spec/architecture.h"

namespace lehr::cuda {

/// The constants of one channel, or of a vector of channels. The defaults are the identity.
template <typename T>
struct Normalization {
  T mean;
  T inverse_deviation;
  T bias;
  T gain;
  T mean_gradient;  ///< Backward only: the mean of the gradient, and of gradient * normalized.
  T mean_product;
};

/// Computes one channel's constants from its sums. With `is_writer`, also stores the batch and
/// running statistics (forward) or the gradient of the bias and gain (backward).
LEHR_DEVICE Normalization<float> normalize_channel(const Activation& task, int channel,
                                                   const Vector2& sums, bool is_writer) {
  constexpr auto kEpsilon = static_cast<float>(Convolution::kNormEpsilon);
  constexpr auto kMomentum = static_cast<float>(Convolution::kNormMomentum);
  const int second = task.input_layout.channel_count + channel;
  const auto count = static_cast<float>(task.batch_size * task.height * task.width);
  Normalization<float> norm{.bias = task.affine[channel], .gain = task.affine[second]};
  if (task.pass == Activation::Pass::inference) {
    norm.inverse_deviation = 1 / sqrtf(task.running_statistics[second] + kEpsilon);
  } else if (task.pass == Activation::Pass::forward) {
    norm.mean = sums[0] / count;
    const float variance = apply_relu(sums[1] / count - norm.mean * norm.mean);
    norm.inverse_deviation = 1 / sqrtf(variance + kEpsilon);
    if (!is_writer) return norm;
    const float running_mean = task.running_statistics[channel];
    const float running_variance = task.running_statistics[second];
    task.running_statistics[channel] = running_mean + kMomentum * norm.mean;
    task.running_statistics[second] =
        running_variance + kMomentum * (variance * count / (count - 1) - running_variance);
    task.batch_statistics[channel] = norm.mean;
    task.batch_statistics[second] = norm.inverse_deviation;
  } else {
    norm.mean = task.batch_statistics[channel];
    norm.inverse_deviation = task.batch_statistics[second];
    norm.mean_gradient = sums[0] / count;
    norm.mean_product = sums[1] / count;
    if (!is_writer) return norm;
    task.affine_gradient[channel] = sums[0];
    task.affine_gradient[second] = sums[1];
  }
  return norm;
}

/// Every block adds the same partial sums in the same order. All of its threads must call this.
LEHR_DEVICE Normalization<Vector4> compute_normalization(const Activation& task, int first_channel,
                                                         bool is_writer, Scratch& scratch) {
  constexpr int kChannels = Activation::kTileChannels;
  constexpr int kSlices = kThreadsPerBlock / kChannels;
  constexpr int kResults = 2 * kThreadsPerBlock;
  constexpr Vector4 kOnes{{1, 1, 1, 1}};
  if (task.affine == nullptr) return {.inverse_deviation = kOnes, .gain = kOnes};

  const int channel_count = task.input_layout.channel_count;
  const int channel = first_channel + get_thread() % kChannels;
  const int sum_count = channel < channel_count ? task.sum_count : 0;
  Vector2 sums{};
#pragma unroll 4
  for (int i = get_thread() / kChannels; i < sum_count; i += kSlices)
    accumulate(sums, load<2>(task.channel_sums, 2 * (i * channel_count + channel)));
  get_vector<2>(scratch, 2 * get_thread()) = sums;
  synchronize_block();
  if (get_thread() < kChannels && channel < channel_count) {
#pragma unroll
    for (int slice = 1; slice < kSlices; ++slice)
      accumulate(sums, get_vector<2>(scratch, 2 * (slice * kChannels + get_thread())));
    const Normalization<float> norm = normalize_channel(task, channel, sums, is_writer);
    const std::array fields{norm.mean, norm.inverse_deviation, norm.bias,
                            norm.gain, norm.mean_gradient,     norm.mean_product};
#pragma unroll
    for (int i = 0; i < 6; ++i) scratch[kResults + i * kChannels + get_thread()] = fields[i];
  }
  synchronize_block();
  const auto get_field = [&](int i) {
    return get_vector<kVectorSize>(scratch, kResults + i * kChannels + get_member() * kVectorSize);
  };
  return {get_field(0), get_field(1), get_field(2), get_field(3), get_field(4), get_field(5)};
}

/// Pixel i of a window is at row i / 2 and column i % 2.
struct PoolingWindow {
  static constexpr int kMaxPixels = 4;

  int row_count = 0;
  int column_count = 0;
  int input_offset = 0;
  int output_offset = 0;
  bool has_output = false;
  std::array<Vector4, kMaxPixels> inputs{};
  Vector4 output_gradient{};

  LEHR_DEVICE bool has_pixel(int i) const { return i / 2 < row_count && i % 2 < column_count; }
  LEHR_DEVICE int get_pixel_offset(const ImageLayout& layout, int i) const {
    return input_offset + i / 2 * layout.row_stride + i % 2 * layout.channel_count;
  }
};

/// The window has no pixels if `index` or `channel` is out of range.
LEHR_DEVICE PoolingWindow load_window(const Activation& task, int index, int channel) {
  PoolingWindow window;
  if (index >= task.window_count || channel >= task.input_layout.channel_count) return window;
  const int window_row = task.windows_per_row.divide(index);
  const int example = task.window_rows_per_example.divide(window_row);
  // Pool sizes are 1 or 2, so these shifts divide by them, rounding up.
  const int x = index - window_row * ((task.width + task.pool_width - 1) >> (task.pool_width - 1));
  const int y =
      window_row - example * ((task.height + task.pool_height - 1) >> (task.pool_height - 1));
  window.row_count = std::min(task.pool_height, task.height - y * task.pool_height);
  window.column_count = std::min(task.pool_width, task.width - x * task.pool_width);
  window.has_output =
      window.row_count == task.pool_height && window.column_count == task.pool_width;
  window.input_offset =
      task.input_layout.get_offset(example, y * task.pool_height, x * task.pool_width) + channel;
  window.output_offset = task.output_layout.get_offset(example, y, x) + channel;
#pragma unroll
  for (int i = 0; i < PoolingWindow::kMaxPixels; ++i) {
    if (window.has_pixel(i)) {
      window.inputs[i] =
          load<kVectorSize>(task.input, window.get_pixel_offset(task.input_layout, i));
    }
  }
  if (task.pass == Activation::Pass::backward && window.has_output)
    window.output_gradient = load<kVectorSize>(task.output_gradient, window.output_offset);
  return window;
}

struct Maximum {
  int pixel = 0;
  float normalized = 0;
  float value = 0;
};

/// Normalizes channel `j` of the window in place, and returns its first maximum or a NaN.
LEHR_DEVICE Maximum normalize_and_pool(PoolingWindow& window, const Normalization<Vector4>& norm,
                                       int j) {
  Maximum maximum;
#pragma unroll
  for (int i = 0; i < PoolingWindow::kMaxPixels; ++i) {
    const float normalized = (window.inputs[i][j] - norm.mean[j]) * norm.inverse_deviation[j];
    const float value = normalized * norm.gain[j] + norm.bias[j];
    window.inputs[i][j] = normalized;
    if (i == 0 || (window.has_pixel(i) && (value > maximum.value || std::isnan(value))))
      maximum = {i, normalized, value};
  }
  return maximum;
}

LEHR_DEVICE void run_window_forward(const Activation& task, PoolingWindow window,
                                    const Normalization<Vector4>& norm) {
  if (!window.has_output) return;
  Vector4 outputs{};
  Vector4 normalized{};
#pragma unroll
  for (int j = 0; j < kVectorSize; ++j) {
    const Maximum maximum = normalize_and_pool(window, norm, j);
    outputs[j] = task.has_relu ? apply_relu(maximum.value) : maximum.value;
    normalized[j] = maximum.normalized;
  }
  store(task.output, window.output_offset, outputs);
  if (task.normalized != nullptr) store(task.normalized, window.output_offset, normalized);
}

LEHR_DEVICE void run_window_backward(const Activation& task, PoolingWindow window,
                                     const Normalization<Vector4>& norm) {
#pragma unroll
  for (int j = 0; j < kVectorSize; ++j) {
    const Maximum maximum = normalize_and_pool(window, norm, j);
#pragma unroll
    for (int i = 0; i < PoolingWindow::kMaxPixels; ++i) {
      const float gradient = i == maximum.pixel ? window.output_gradient[j] : 0;
      float& value = window.inputs[i][j];
      value = norm.gain[j] * norm.inverse_deviation[j] *
              (gradient - norm.mean_gradient[j] - value * norm.mean_product[j]);
    }
  }
#pragma unroll
  for (int i = 0; i < PoolingWindow::kMaxPixels; ++i) {
    if (window.has_pixel(i))
      store(task.input_gradient, window.get_pixel_offset(task.input_layout, i), window.inputs[i]);
  }
}

/// Blocks are ordered [window block][channel tile].
LEHR_DEVICE void run_task(const Activation& task, int block, Scratch& scratch) {
  const int tile_count = divide_up(task.input_layout.channel_count, Activation::kTileChannels);
  const int window_block = block / tile_count;
  const int first_channel = block % tile_count * Activation::kTileChannels;
  const int channel = first_channel + get_member() * kVectorSize;
  int index = window_block * Activation::kTileWindows + get_thread() / 4;
  // Loaded first, so that its latency overlaps with that of the sums.
  PoolingWindow window = load_window(task, index, channel);
  const auto norm = compute_normalization(task, first_channel, window_block == 0, scratch);
  while (window.has_pixel(0)) {
    if (task.pass == Activation::Pass::backward) {
      run_window_backward(task, window, norm);
    } else {
      run_window_forward(task, window, norm);
    }
    index += task.window_block_count * Activation::kTileWindows;
    window = load_window(task, index, channel);
  }
}

}  // namespace lehr::cuda

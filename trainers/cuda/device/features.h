// Augments, scales and transforms windows, as trainers/features/ does on the CPU. A block processes
// one trace at a time, double-buffered in two work arrays.
#pragma once

#include "trainers/cuda/device/primitives.h"

namespace lehr::cuda {

struct WorkArrays {
  float* current = nullptr;
  float* next = nullptr;

  /// Synchronizes the block, and swaps `current` and `next`.
  LEHR_DEVICE void swap_buffers() {
    synchronize_block();
    float* previous = current;
    current = next;
    next = previous;
  }
};

LEHR_DEVICE float sum_block(float value, Scratch& scratch) {
  value = sum_lanes(value, 1, kWarpSize);
  if (get_lane() == 0) scratch[get_warp()] = value;
  synchronize_block();
  float total = 0;
  for (int warp = 0; warp < kWarpsPerBlock; ++warp) total += scratch[warp];
  synchronize_block();
  return total;
}

struct Standardization {
  float mean = 0;
  float factor = 0;  ///< 0 for constant values.
};

LEHR_DEVICE Standardization fit_standardization(const float* values, int count, int stride,
                                                Scratch& scratch) {
  const float origin = values[0];
  float sum = 0;
#pragma unroll 1
  for (int i = get_thread() * stride; i < count * stride; i += kThreadsPerBlock * stride)
    sum += values[i] - origin;
  const float mean = sum_block(sum, scratch) / static_cast<float>(count);
  float squares = 0;
#pragma unroll 1
  for (int i = get_thread() * stride; i < count * stride; i += kThreadsPerBlock * stride)
    squares += (values[i] - origin - mean) * (values[i] - origin - mean);
  const float variance = sum_block(squares, scratch) / static_cast<float>(count);
  return {origin + mean, variance > 0 ? 1 / sqrtf(variance) : 0};
}

/// A Stockham FFT of `size` complex values, for any size with no prime factor above 5.
LEHR_DEVICE void compute_fft(const float* roots, int size, WorkArrays& work) {
#pragma unroll 1
  for (int span = 1; span < size;) {
    const int remaining = size / span;
    int radix = remaining % 4 == 0 ? 4 : 2;
    while (remaining % radix != 0) ++radix;
#pragma unroll 1
    for (int i = get_thread(); i < size; i += kThreadsPerBlock) {
      const int root_step = i % (span * radix) * (remaining / radix);
      int source = i / (span * radix) * span + i % span;
      Vector2 sum{};
#pragma unroll 1
      for (int root = 0; source < size; source += size / radix) {
        const Vector2 factor = load<2>(roots, 2 * root);
        const Vector2 value = reinterpret_cast<const Vector2*>(work.current)[source];
        sum[0] += value[0] * factor[0] - value[1] * factor[1];
        sum[1] += value[0] * factor[1] + value[1] * factor[0];
        root += root + root_step < size ? root_step : root_step - size;
      }
      reinterpret_cast<Vector2*>(work.next)[i] = sum;
    }
    work.swap_buffers();
    span *= radix;
  }
}

/// Writes the conjugate of the augmented spectrum, whose forward FFT is the augmented trace.
LEHR_DEVICE void augment_spectrum(const AugmentationParams& params, int size, WorkArrays& work) {
  constexpr int kLastKnot = AugmentationParams::kKnotCount - 1;
  auto* output = reinterpret_cast<Vector2*>(work.next);
#pragma unroll 1
  for (int bin = get_thread(); bin <= size / 2; bin += kThreadsPerBlock) {
    const float position = static_cast<float>(2 * kLastKnot * bin) / static_cast<float>(size);
    const int knot = std::min(static_cast<int>(position), kLastKnot - 1);
    const float gain = params.gains[knot] + (params.gains[knot + 1] - params.gains[knot]) *
                                                (position - static_cast<float>(knot));
    const std::uint64_t bits = params.bin_random.peek_uint64(bin);
    const std::array random_values{
        static_cast<std::int16_t>(bits), static_cast<std::int16_t>(bits >> 16U),
        static_cast<std::int16_t>(bits >> 32U), static_cast<std::int16_t>(bits >> 48U)};
    const Vector2 value = reinterpret_cast<const Vector2*>(work.current)[bin];
    const float amplitude = sqrtf(value[0] * value[0] + value[1] * value[1]);
    const float real = params.augment_bin(value[0], amplitude, gain, random_values, 0);
    const float imaginary = params.augment_bin(value[1], amplitude, gain, random_values, 1);
    output[bin] = {{real, -imaginary}};
    if (bin > 0 && bin < size / 2) output[size - bin] = {{real, imaginary}};
  }
  work.swap_buffers();
}

/// Returns the augmented samples in work.current, or `samples` if they are constant.
LEHR_DEVICE const float* augment_trace(const Features& task, const AugmentationParams& params,
                                       const float* samples, WorkArrays& work, Scratch& scratch) {
  const Standardization before = fit_standardization(samples, task.window, 1, scratch);
  if (before.factor == 0) return samples;
#pragma unroll 1
  for (int i = get_thread(); i < task.fft_size; i += kThreadsPerBlock) {
    reinterpret_cast<Vector2*>(work.next)[i] = {
        {i < task.window ? (samples[i] - before.mean) * before.factor : 0, 0}};
  }
  work.swap_buffers();
#pragma unroll 1
  for (int pass = 0; pass < 2; ++pass) {
    compute_fft(task.roots, task.fft_size, work);
    if (pass == 0) augment_spectrum(params, task.fft_size, work);
  }
  const Standardization after = fit_standardization(work.current, task.window, 2, scratch);
#pragma unroll 1
  for (int i = get_thread(); i < task.window; i += kThreadsPerBlock) {
    const float real = reinterpret_cast<const Vector2*>(work.current)[i][0];
    work.next[i] = (real - after.mean) * (after.factor / before.factor) + before.mean;
  }
  work.swap_buffers();
  return work.current;
}

LEHR_DEVICE void transform_packets(const Features& task, WorkArrays& work) {
  const int* sources = task.packet_sources;
  int length = task.window;
#pragma unroll 1
  for (int level = 0; level < task.level_count; ++level) {
    const int half = (length + 1) / 2;
#pragma unroll 1
    for (int i = get_thread(); i < half << level; i += kThreadsPerBlock) {
      const int band = i / half;
      const int position = i % half;
      Vector2 sums{};  // Low-pass and high-pass.
#pragma unroll 2
      for (int tap = 0; tap < task.tap_count; ++tap) {
        const float value = work.current[band * length + sources[2 * position + tap]];
        const Vector2 factors = load<2>(task.filters, 2 * tap);
        sums = {{sums[0] + factors[0] * value, sums[1] + factors[1] * value}};
      }
      // Decimation has mirrored the spectrum of every other band.
      work.next[(2 * band + band % 2) * half + position] = sums[0];
      work.next[(2 * band + 1 - band % 2) * half + position] = sums[1];
    }
    work.swap_buffers();
    sources += 2 * half + task.tap_count - 2;
    length = half;
  }
}

LEHR_DEVICE void run_task(const Features& task, int block, Scratch& scratch) {
  float* arrays = task.fits_scratch() ? &scratch[kWarpsPerBlock]
                                      : task.workspace + std::ptrdiff_t{2} * block * task.work_size;
  WorkArrays work{arrays, arrays + task.work_size};
#pragma unroll 1
  for (int index = block; index < task.trace_count; index += task.block_count) {
    const Trace& trace = task.traces[index];
    const float* samples = task.samples + trace.first_sample;
    if (task.fft_size > 0)
      samples = augment_trace(task, trace.augmentation, samples, work, scratch);
    const Standardization scale = task.is_scaled_by_window
                                      ? fit_standardization(samples, task.window, 1, scratch)
                                      : Standardization{trace.mean, trace.factor};
#pragma unroll 1
    for (int i = get_thread(); i < task.window; i += kThreadsPerBlock)
      work.next[i] = (samples[i] - scale.mean) * scale.factor;
    work.swap_buffers();
    transform_packets(task, work);
    float* output = task.output + trace.first_output;
#pragma unroll 1
    for (int i = get_thread(); i < task.value_count; i += kThreadsPerBlock)
      output[std::ptrdiff_t{i} * task.output_stride] = work.current[i];
  }
}

}  // namespace lehr::cuda

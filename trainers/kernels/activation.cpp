#include "trainers/kernels/activation.h"

#include <algorithm>
#include <array>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "trainers/kernels/activation.cpp"
#include <hwy/foreach_target.h>

#include "trainers/kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lehr::HWY_NAMESPACE {
namespace {

// Pixels are processed in chunks. A chunk stays in cache for all channels, and per-chunk partial
// sums limit the rounding error of long sums.
constexpr Index kChunkSize = 64;

Vector get_lower_bound(const ActivationArgs& args) {
  return broadcast(args.has_relu ? 0 : -std::numeric_limits<float>::infinity());
}

void accumulate_moments(const float* z, Index pixel_count, Index channel_count, const float* origin,
                        float* sum, float* sum_of_squares) {
  for (Index chunk_start = 0; chunk_start < pixel_count; chunk_start += kChunkSize) {
    for (Index c = 0; c < channel_count; c += kLanes) {
      const Vector center = load(origin + c);
      Vector chunk_sum = make_zero_vector();
      Vector chunk_squares = make_zero_vector();
      for (Index i = chunk_start; i < std::min(chunk_start + kChunkSize, pixel_count); ++i) {
        const Vector x = hn::Sub(load(z + i * channel_count + c), center);
        chunk_sum = hn::Add(chunk_sum, x);
        chunk_squares = hn::MulAdd(x, x, chunk_squares);
      }
      store(hn::Add(chunk_sum, load(sum + c)), sum + c, channel_count - c);
      store(hn::Add(chunk_squares, load(sum_of_squares + c)), sum_of_squares + c,
            channel_count - c);
    }
  }
}

template <Index kPoolSize>
std::array<Index, kPoolSize> copy_pixel_offsets(const ActivationArgs& args) {
  std::array<Index, kPoolSize> pixel_offsets{};
  std::copy_n(args.pooling.pixel_offsets.begin(), kPoolSize, pixel_offsets.begin());
  return pixel_offsets;
}

template <Index kPoolSize>
void apply_to_windows(const ActivationArgs args) {  // By value, so the stores cannot alias it.
  const Vector lower_bound = get_lower_bound(args);
  const auto pixel_offsets = copy_pixel_offsets<kPoolSize>(args);
  const Index window_count = std::ssize(args.pooling.window_origins);
  for (Index chunk_start = 0; chunk_start < window_count; chunk_start += kChunkSize) {
    for (Index c = 0; c < args.channel_count; c += kLanes) {
      const Vector scale = load(args.scale + c);
      const Vector shift = load(args.shift + c);
      for (Index i = chunk_start; i < std::min(chunk_start + kChunkSize, window_count); ++i) {
        const float* window_origin = args.z + args.pooling.window_origins[i] + c;
        Vector maximum = load(window_origin);
        Vector minimum = maximum;
        for (Index j = 1; j < kPoolSize; ++j) {
          maximum = hn::Max(maximum, load(window_origin + pixel_offsets[j]));
          minimum = hn::Min(minimum, load(window_origin + pixel_offsets[j]));
        }
        const Vector selected_z = hn::IfNegativeThenElse(scale, minimum, maximum);
        const Vector y = hn::MulAdd(selected_z, scale, shift);
        const Index index = i * args.channel_count + c;
        // hn::Max would not propagate NaN.
        store(hn::IfThenElse(hn::Lt(y, lower_bound), lower_bound, y), args.output + index,
              args.channel_count - c);
        if constexpr (kPoolSize > 1)
          store(selected_z, args.selected_z + index, args.channel_count - c);
      }
    }
  }
}

void apply_activation(const ActivationArgs& args) {
  if (args.pooling.pixel_offsets.size() == 4) apply_to_windows<4>(args);
  if (args.pooling.pixel_offsets.size() == 2) apply_to_windows<2>(args);
  if (args.pooling.pixel_offsets.size() == 1) apply_to_windows<1>(args);
}

void accumulate_activation_gradient(const ActivationArgs& shared_args, float* gradient,
                                    const float* mean, float* sum, float* weighted_sum) {
  const ActivationArgs args = shared_args;  // A local copy, which the stores cannot alias.
  const Index window_count = std::ssize(args.pooling.window_origins);
  for (Index chunk_start = 0; chunk_start < window_count; chunk_start += kChunkSize) {
    for (Index c = 0; c < args.channel_count; c += kLanes) {
      const Vector center = mean != nullptr ? load(mean + c) : make_zero_vector();
      Vector chunk_sum = make_zero_vector();
      Vector chunk_weighted_sum = make_zero_vector();
      for (Index i = chunk_start; i < std::min(chunk_start + kChunkSize, window_count); ++i) {
        const Index index = i * args.channel_count + c;
        Vector g = load(gradient + index);
        if (args.has_relu) {
          g = hn::IfThenElseZero(hn::Gt(load(args.output + index), make_zero_vector()), g);
          store(g, gradient + index, args.channel_count - c);
        }
        chunk_sum = hn::Add(chunk_sum, g);
        if (mean != nullptr) {
          chunk_weighted_sum =
              hn::MulAdd(g, hn::Sub(load(args.selected_z + index), center), chunk_weighted_sum);
        }
      }
      store(hn::Add(chunk_sum, load(sum + c)), sum + c, args.channel_count - c);
      if (mean != nullptr) {
        store(hn::Add(chunk_weighted_sum, load(weighted_sum + c)), weighted_sum + c,
              args.channel_count - c);
      }
    }
  }
}

template <Index kPoolSize>
void backpropagate_windows(const ActivationArgs args, const float* gradient, const float* slope,
                           const float* offset, float* z_gradient) {
  const auto pixel_offsets = copy_pixel_offsets<kPoolSize>(args);
  const Index window_count = std::ssize(args.pooling.window_origins);
  for (Index chunk_start = 0; chunk_start < window_count; chunk_start += kChunkSize) {
    for (Index c = 0; c < args.channel_count; c += kLanes) {
      const Vector scale = load(args.scale + c);
      const Vector z_slope = load(slope + c);
      const Vector z_offset = load(offset + c);
      for (Index i = chunk_start; i < std::min(chunk_start + kChunkSize, window_count); ++i) {
        const Vector selected_z = load(args.selected_z + i * args.channel_count + c);
        Vector remaining_gradient = hn::Mul(scale, load(gradient + i * args.channel_count + c));
        const Index window_origin = args.pooling.window_origins[i] + c;
        for (const Index pixel : pixel_offsets) {
          const Vector z = load(args.z + window_origin + pixel);
          // In a tie, the first pixel receives the whole gradient.
          const auto is_selected = hn::Eq(z, selected_z);
          store(hn::Add(hn::MulAdd(z_slope, z, z_offset),
                        hn::IfThenElseZero(is_selected, remaining_gradient)),
                z_gradient + window_origin + pixel, args.channel_count - c);
          remaining_gradient = hn::IfThenZeroElse(is_selected, remaining_gradient);
        }
      }
    }
  }
}

void backpropagate_activation(const ActivationArgs& args, const float* gradient, const float* slope,
                              const float* offset, float* z_gradient) {
  if (args.pooling.pixel_offsets.size() == 4)
    backpropagate_windows<4>(args, gradient, slope, offset, z_gradient);
  if (args.pooling.pixel_offsets.size() == 2)
    backpropagate_windows<2>(args, gradient, slope, offset, z_gradient);
  if (args.pooling.pixel_offsets.size() == 1)
    backpropagate_windows<1>(args, gradient, slope, offset, z_gradient);
  for (const int pixel : args.pooling.unpooled_pixels) {
    for (Index c = 0; c < args.channel_count; c += kLanes) {
      store(hn::MulAdd(load(slope + c), load(args.z + pixel + c), load(offset + c)),
            z_gradient + pixel + c, args.channel_count - c);
    }
  }
}

float compute_squared_error(const float* prediction, const float* target, Index count,
                            float gradient_scale, float* gradient) {
  Vector sum_of_squares = make_zero_vector();
  for (Index i = 0; i < count; i += kLanes) {
    const Vector error = hn::IfThenElseZero(hn::FirstN(kTag, std::min(kLanes, count - i)),
                                            hn::Sub(load(prediction + i), load(target + i)));
    sum_of_squares = hn::MulAdd(error, error, sum_of_squares);
    store(hn::Mul(broadcast(gradient_scale), error), gradient + i, count - i);
  }
  return hn::ReduceSum(kTag, sum_of_squares);
}

}  // namespace
}  // namespace lehr::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lehr {

HWY_EXPORT(accumulate_moments);
HWY_EXPORT(compute_squared_error);
HWY_EXPORT(apply_activation);
HWY_EXPORT(accumulate_activation_gradient);
HWY_EXPORT(backpropagate_activation);

void accumulate_moments(const float* z, int pixel_count, int channel_count, const float* origin,
                        float* sum, float* sum_of_squares) {
  HWY_DYNAMIC_DISPATCH(accumulate_moments)(z, pixel_count, channel_count, origin, sum,
                                           sum_of_squares);
}

void apply_activation(const ActivationArgs& args) { HWY_DYNAMIC_DISPATCH(apply_activation)(args); }

void accumulate_activation_gradient(const ActivationArgs& args, float* gradient, const float* mean,
                                    float* sum, float* weighted_sum) {
  HWY_DYNAMIC_DISPATCH(accumulate_activation_gradient)(args, gradient, mean, sum, weighted_sum);
}

void backpropagate_activation(const ActivationArgs& args, const float* gradient, const float* slope,
                              const float* offset, float* z_gradient) {
  HWY_DYNAMIC_DISPATCH(backpropagate_activation)(args, gradient, slope, offset, z_gradient);
}

float compute_squared_error(const float* prediction, const float* target, int count,
                            float gradient_scale, float* gradient) {
  return HWY_DYNAMIC_DISPATCH(compute_squared_error)(prediction, target, count, gradient_scale,
                                                     gradient);
}

}  // namespace lehr
#endif

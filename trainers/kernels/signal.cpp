#include "trainers/kernels/signal.h"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "trainers/kernels/signal.cpp"
#include <hwy/foreach_target.h>

#include "trainers/kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lehr::HWY_NAMESPACE {
namespace {

SampleSums sum_samples(const float* samples, Index count, float origin) {
  constexpr hn::ScalableTag<double> kDoubleTag;
  constexpr hn::Rebind<float, decltype(kDoubleTag)> kFloatTag;
  constexpr Index kDoubleLanes = hn::MaxLanes(kDoubleTag);
  std::array<hn::Vec<decltype(kDoubleTag)>, 4> partial_sums{};
  std::array<hn::Vec<decltype(kDoubleTag)>, 4> partial_squares{};
  Index i = 0;
  while (i + 4 * kDoubleLanes <= count) {
    for (Index j = 0; j < 4; ++j, i += kDoubleLanes) {
      const auto x = hn::Sub(hn::PromoteTo(kDoubleTag, hn::LoadU(kFloatTag, samples + i)),
                             hn::Set(kDoubleTag, origin));
      partial_sums[j] = hn::Add(partial_sums[j], x);
      partial_squares[j] = hn::MulAdd(x, x, partial_squares[j]);
    }
  }
  const auto reduce_sum = [&](const auto& partials) HWY_ATTR {
    return hn::ReduceSum(
        kDoubleTag, hn::Add(hn::Add(partials[0], partials[1]), hn::Add(partials[2], partials[3])));
  };
  SampleSums sums{reduce_sum(partial_sums), reduce_sum(partial_squares)};
  for (; i < count; ++i) {
    const double x = double{samples[i]} - origin;
    sums.sum += x;
    sums.sum_of_squares += x * x;
  }
  return sums;
}

std::pair<float, float> find_min_max(const float* samples, Index count) {
  Vector minimum = broadcast(samples[0]);
  Vector maximum = minimum;
  for (Index i = 0; i < count; i += kLanes) {
    const Vector x = i + kLanes <= count ? load(samples + i)
                                         : hn::LoadNOr(minimum, kTag, samples + i, count - i);
    minimum = hn::Min(minimum, x);
    maximum = hn::Max(maximum, x);
  }
  return {hn::ReduceMin(kTag, minimum), hn::ReduceMax(kTag, maximum)};
}

void scale_samples(const float* samples, Index count, float mean, float factor, float* output) {
  for (Index i = 0; i < count; i += kLanes) {
    const Vector x =
        i + kLanes <= count ? load(samples + i) : hn::LoadN(kTag, samples + i, count - i);
    store(hn::Mul(hn::Sub(x, broadcast(mean)), broadcast(factor)), output + i, count - i);
  }
}

template <Index kOutputCount>
HWY_INLINE void filter_outputs(const FilterBankArgs& args, Index first, const float* band,
                               float* low_band, float* high_band) {
  std::array<Vector, kOutputCount> approximation{};
  std::array<Vector, kOutputCount> detail{};
  for (Index tap = 0; tap < std::ssize(args.low_pass); ++tap) {
    for (Index i = 0; i < kOutputCount; ++i) {
      const Vector x = load(band + args.source_offsets[2 * (first + i) + tap]);
      approximation[i] = hn::MulAdd(broadcast(args.low_pass[tap]), x, approximation[i]);
      detail[i] = hn::MulAdd(broadcast(args.high_pass[tap]), x, detail[i]);
    }
  }
  for (Index i = 0; i < kOutputCount; ++i) {
    store(approximation[i], low_band + (first + i) * kMaxVectorLanes);
    store(detail[i], high_band + (first + i) * kMaxVectorLanes);
  }
}

void filter_and_decimate(const FilterBankArgs& shared_args, const float* band, float* low_band,
                         float* high_band) {
  const FilterBankArgs args = shared_args;  // A local copy, which the stores cannot alias.
  for (Index lane = 0; lane < kMaxVectorLanes; lane += kLanes) {
    Index i = 0;
    for (; i + 4 <= args.output_count; i += 4)
      filter_outputs<4>(args, i, band + lane, low_band + lane, high_band + lane);
    for (; i < args.output_count; ++i)
      filter_outputs<1>(args, i, band + lane, low_band + lane, high_band + lane);
  }
}

}  // namespace
}  // namespace lehr::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lehr {

HWY_EXPORT(sum_samples);
HWY_EXPORT(find_min_max);
HWY_EXPORT(scale_samples);
HWY_EXPORT(filter_and_decimate);

SampleSums sum_samples(std::span<const float> samples, float origin) {
  return HWY_DYNAMIC_DISPATCH(sum_samples)(samples.data(), std::ssize(samples), origin);
}

std::pair<float, float> find_min_max(std::span<const float> samples) {
  return HWY_DYNAMIC_DISPATCH(find_min_max)(samples.data(), std::ssize(samples));
}

void scale_samples(std::span<const float> samples, float mean, float factor, float* output) {
  HWY_DYNAMIC_DISPATCH(scale_samples)(samples.data(), std::ssize(samples), mean, factor, output);
}

void filter_and_decimate(const FilterBankArgs& args, const float* band, float* low_band,
                         float* high_band) {
  HWY_DYNAMIC_DISPATCH(filter_and_decimate)(args, band, low_band, high_band);
}

}  // namespace lehr
#endif

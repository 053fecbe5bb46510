// The wavelet packet transform, equivalent to PyWavelets' in `periodization` mode.
#include <utility>

#include "trainers/features/transform.h"
#include "trainers/features/transform_plans.h"
#include "trainers/kernels/gemm.h"
#include "trainers/kernels/signal.h"

namespace lehr {
namespace {

/// Transforms all traces of a call in parallel, one per SIMD lane.
class WaveletPacketTransform final : public FeatureTransform {
 public:
  explicit WaveletPacketTransform(const TrainingSettings& settings)
      : window_length_(settings.window),
        plan_(settings),
        current_level_(window_length_ + (1L << settings.level), kMaxVectorLanes),
        next_level_(std::ssize(current_level_)) {
    for (Offsets& indices : plan_.source_indices) {
      for (int& index : indices) index *= kMaxVectorLanes;
    }
  }

  void compute_features(const float* traces, std::span<const Kinematics> kinematics,
                        float* out) override {
    const auto trace_count = static_cast<int>(kinematics.size());
    // Clear unused lanes, whose stale values would grow with every call until they overflow.
    if (trace_count < kMaxVectorLanes) std::ranges::fill(current_level_.as_span(), 0.0F);
    transpose_matrix(traces, window_length_, trace_count, window_length_, current_level_.data(),
                     kMaxVectorLanes);
    int length = window_length_;
    int band_count = 1;
    for (const Offsets& indices : plan_.source_indices) {
      const int half_length = (length + 1) / 2;
      for (std::ptrdiff_t band = 0; band < band_count; ++band) {
        float* low = &next_level_[2 * band * half_length * kMaxVectorLanes];
        float* high = &next_level_[(2 * band + 1) * half_length * kMaxVectorLanes];
        // Decimation mirrors the spectrum of odd bands; swap their outputs to keep frequency order.
        if (band % 2 == 1) std::swap(low, high);
        filter_and_decimate({plan_.low_pass, plan_.high_pass, indices, half_length},
                            &current_level_[band * length * kMaxVectorLanes], low, high);
      }
      std::swap(current_level_, next_level_);
      length = half_length;
      band_count *= 2;
    }
    transpose_matrix(current_level_.data(), kMaxVectorLanes, band_count * length, trace_count, out,
                     band_count * length);
  }

 private:
  int window_length_;
  WaveletPacketPlan plan_;
  Buffer current_level_;
  Buffer next_level_;
};

}  // namespace

std::unique_ptr<FeatureTransform> make_wavelet_packet_transform(const TrainingSettings& settings) {
  return std::make_unique<WaveletPacketTransform>(settings);
}

}  // namespace lehr

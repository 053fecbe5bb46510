#include "trainers/features/transform.h"

#include <cmath>
#include <numeric>

#include "trainers/features/transform_plans.h"
#include "trainers/kernels/signal.h"

namespace lehr {
namespace {

/// Computes the log RMS of each output row of another transform.
class RowEnergyTransform final : public FeatureTransform {
 public:
  RowEnergyTransform(const TrainingSettings& settings, FeatureKind feature,
                     std::unique_ptr<FeatureTransform> row_transform)
      : row_transform_(std::move(row_transform)),
        extent_(compute_feature_extent(settings, feature)),
        subtract_mean_(settings.scaling == Scaling::window) {}

  void compute_features(const float* traces, std::span<const Kinematics> kinematics,
                        float* out) override {
    row_transform_->compute_features(traces, kinematics, values_.data());
    const std::size_t row_count = kinematics.size() * extent_.height;
    for (std::size_t row = 0; row < row_count; ++row) {
      const SampleSums sums =
          sum_samples(values_.as_span().subspan(row * extent_.width, extent_.width), 0);
      out[row] = static_cast<float>(std::sqrt(sums.sum_of_squares / extent_.width));
    }
    for (std::size_t row = 0; row < row_count; row += extent_.height)
      apply_log_scale(std::span(out + row, extent_.height), subtract_mean_);
  }

 private:
  std::unique_ptr<FeatureTransform> row_transform_;
  Extent extent_;
  bool subtract_mean_;
  Buffer values_{kMaxVectorLanes, extent_.get_area()};
};

float compute_mean(std::span<const float> values) {
  return std::reduce(values.begin(), values.end()) / static_cast<float>(values.size());
}

}  // namespace

std::unique_ptr<FeatureTransform> make_feature_transform(const TrainingSettings& settings,
                                                         FeatureKind feature, double sample_rate) {
  switch (feature) {
    case FeatureKind::raw: return nullptr;
    case FeatureKind::packets: return make_wavelet_packet_transform(settings);
    case FeatureKind::emd: return make_emd_transform(settings);
    case FeatureKind::packet_energy:
      return std::make_unique<RowEnergyTransform>(settings, FeatureKind::packets,
                                                  make_wavelet_packet_transform(settings));
    case FeatureKind::emd_energy:
      return std::make_unique<RowEnergyTransform>(settings, FeatureKind::emd,
                                                  make_emd_transform(settings));
    case FeatureKind::spectrum: return make_spectrum_transform(settings);
    default: return make_envelope_transform(settings, sample_rate);
  }
}

void apply_log_scale(std::span<float> amplitudes, bool subtract_mean) {
  const float floor = kLogFloor * compute_mean(amplitudes) + 1e-30F;
  for (float& value : amplitudes) value = std::log(value + floor);
  const float offset = subtract_mean ? compute_mean(amplitudes) : 0;
  for (float& value : amplitudes) value -= offset;
}

}  // namespace lehr

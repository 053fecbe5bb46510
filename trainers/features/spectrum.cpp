// The log amplitude spectrum of a Hann-windowed trace, averaged over bands of equal width.
#include <Eigen/Core>

#include "trainers/features/real_fft.h"
#include "trainers/features/transform.h"
#include "trainers/features/transform_plans.h"

namespace lehr {
namespace {

class SpectrumTransform final : public FeatureTransform {
 public:
  explicit SpectrumTransform(const TrainingSettings& settings)
      : band_count_(settings.bands),
        subtract_mean_(settings.scaling == Scaling::window),
        plan_(settings),
        fft_(settings.window),
        windowed_samples_(settings.window) {}

  void compute_features(const float* traces, std::span<const Kinematics> kinematics,
                        float* out) override {
    for (std::size_t trace = 0; trace < kinematics.size(); ++trace, out += band_count_) {
      std::ranges::transform(
          plan_.hann_window,
          std::span(traces + trace * windowed_samples_.size(), windowed_samples_.size()),
          windowed_samples_.begin(), std::multiplies());
      compute_magnitudes(fft_.compute_forward(windowed_samples_), amplitudes_.data());
      for (std::size_t band = 0; band < band_count_; ++band) {
        const int first_bin = plan_.band_edges[band];
        out[band] =
            Eigen::ArrayXf::Map(&amplitudes_[first_bin], plan_.band_edges[band + 1] - first_bin)
                .mean();
      }
      apply_log_scale({out, band_count_}, subtract_mean_);
    }
  }

 private:
  std::size_t band_count_;
  bool subtract_mean_;
  SpectrumPlan plan_;
  RealFft fft_;
  std::vector<float> windowed_samples_;
  std::vector<float> amplitudes_ = std::vector<float>(plan_.band_edges.back());
};

}  // namespace

std::unique_ptr<FeatureTransform> make_spectrum_transform(const TrainingSettings& settings) {
  return std::make_unique<SpectrumTransform>(settings);
}

}  // namespace lehr

// The envelope spectrum: the amplitude modulation of a frequency band, resampled to shaft orders. A
// bearing defect modulates at an order that depends only on the bearing geometry, so the feature
// transfers between machines and speeds.
#include <algorithm>

#include "trainers/features/real_fft.h"
#include "trainers/features/standardization.h"
#include "trainers/features/transform.h"
#include "trainers/features/transform_plans.h"
#include "trainers/kernels/signal.h"

namespace lehr {
namespace {

/// A fractional bin position, for linear interpolation between two adjacent bins.
struct InterpolationPoint {
  std::size_t bin = 0;
  float fraction = 0;

  float interpolate(std::span<const float> amplitudes) const {
    return amplitudes[bin] + fraction * (amplitudes[bin + 1] - amplitudes[bin]);
  }
};

class EnvelopeTransform final : public FeatureTransform {
 public:
  EnvelopeTransform(const TrainingSettings& settings, double sample_rate)
      : settings_(settings.envelope),
        window_length_(settings.window),
        plan_(settings, sample_rate) {
    for (int i = 0; i < plan_.bin_count; ++i) {
      const auto [first, last] = plan_.get_whitening_range(i);
      averaging_weights_.push_back(1.0 / (last - first));
    }
  }

  void compute_features(const float* traces, std::span<const Kinematics> trace_kinematics,
                        float* out) override {
    const float normalization = 1 / std::sqrt(static_cast<float>(envelope_.size()));
    for (const Kinematics& kinematics : trace_kinematics) {
      if (intervals_.empty() || kinematics != kinematics_) locate_intervals(kinematics);
      demodulate({traces, window_length_});
      compute_magnitudes(envelope_fft_.compute_forward(envelope_).first(used_bin_count_),
                         amplitudes_.data());
      for (const auto& [low_point, high_point] : intervals_) {
        float peak =
            std::max(low_point.interpolate(amplitudes_), high_point.interpolate(amplitudes_));
        for (std::size_t bin = low_point.bin + 1; bin <= high_point.bin; ++bin)
          peak = std::max(peak, amplitudes_[bin]);
        *out++ = std::sqrt(peak * normalization);
      }
      traces += window_length_;
    }
  }

 private:
  /// Converts the order interval of each output value to positions in the envelope spectrum.
  void locate_intervals(const Kinematics& kinematics) {
    const std::size_t bins = amplitudes_.size() - 2;
    const auto locate_order = [&](double order) {
      const double position =
          std::min(order * kinematics.rpm / 60 * plan_.bins_per_hertz, static_cast<double>(bins));
      const InterpolationPoint point{static_cast<std::size_t>(position),
                                     static_cast<float>(position - std::floor(position))};
      used_bin_count_ = std::clamp(point.bin + 2, used_bin_count_, bins);
      return point;
    };
    kinematics_ = kinematics;
    intervals_.clear();
    for (const Interval& interval : compute_envelope_bins(settings_, kinematics.fault_orders))
      intervals_.emplace_back(locate_order(interval.low), locate_order(interval.high));
  }

  /// Computes the band's Hilbert envelope into `envelope_`, at half the sample rate and
  /// standardized to zero mean and unit variance.
  void demodulate(std::span<const float> trace) {
    const std::span<Complex> bins = signal_fft_.compute_forward(trace);
    std::fill(bins.begin(), bins.begin() + plan_.first_bin, 0);
    std::fill(bins.begin() + plan_.first_bin + plan_.bin_count, bins.end(), 0);
    if (settings_.whiten) whiten_band(bins.subspan(plan_.first_bin, plan_.bin_count));
    compute_magnitudes(signal_fft_.compute_analytic_signal().first(envelope_.size()),
                       envelope_.data());
    const Scale scale = fit_scale(envelope_);
    scale_samples(envelope_, scale.mean, scale.factor, envelope_.data());
  }

  /// Divides each bin by the RMS of its neighbours. All loops but the prefix sum are vectorizable.
  void whiten_band(std::span<Complex> band) {
    double total_power = 0;
    auto sum = power_sums_.begin() + plan_.whitening_radius + 1;
    for (const Complex bin : band) *sum++ = total_power += std::norm(std::complex<double>(bin));
    std::fill(sum, power_sums_.end(), total_power);

    const double inverse_mean_power = 1 / (total_power / plan_.bin_count + 1e-60);
    const auto inverse_rms = static_cast<float>(std::sqrt(inverse_mean_power));
    const double* upper_sums = &power_sums_[2 * plan_.whitening_radius + 1];
    for (std::size_t i = 0; i < band.size(); ++i) {
      const double power =
          (upper_sums[i] - power_sums_[i]) * averaging_weights_[i] * inverse_mean_power +
          EnvelopePlan::kWhiteningFloor;
      gains_[i] = inverse_rms / std::sqrt(static_cast<float>(power));
    }
    for (std::size_t i = 0; i < band.size(); ++i) band[i] *= gains_[i];
  }

  EnvelopeSettings settings_;
  std::size_t window_length_;
  EnvelopePlan plan_;
  RealFft signal_fft_{plan_.fft_size};
  std::vector<float> envelope_ = std::vector<float>(plan_.envelope_length);
  RealFft envelope_fft_{plan_.envelope_fft_size};
  // The envelope's amplitude spectrum, followed by two zeros for interpolation.
  std::vector<float> amplitudes_ = std::vector<float>(envelope_fft_.get_size() / 2 + 3);
  // The number of amplitudes that the intervals use.
  std::size_t used_bin_count_ = 0;
  Kinematics kinematics_;
  // One per output value, computed for `kinematics_`.
  std::vector<std::pair<InterpolationPoint, InterpolationPoint>> intervals_;

  std::vector<double> averaging_weights_;  // 1 / the size of each bin's whitening range.
  // Prefix sums of the band's power, padded by `whitening_radius` entries on each side.
  std::vector<double> power_sums_ =
      std::vector<double>(plan_.bin_count + 2 * plan_.whitening_radius + 1);
  std::vector<float> gains_ = std::vector<float>(plan_.bin_count);
};

}  // namespace

std::unique_ptr<FeatureTransform> make_envelope_transform(const TrainingSettings& settings,
                                                          double sample_rate) {
  return std::make_unique<EnvelopeTransform>(settings, sample_rate);
}

}  // namespace lehr

// Empirical mode decomposition (EMD), with a fixed number of sifting iterations and natural cubic
// spline envelopes.
#include <algorithm>
#include <vector>

#include "trainers/features/transform.h"

namespace lehr {
namespace {

constexpr int kSiftingIterations = 10;
// The number of extrema mirrored at each end of the signal to limit the splines' end effects.
constexpr std::size_t kMirroredExtrema = 2;

/// The natural cubic spline through a signal's local maxima or local minima.
class ExtremaSpline {
 public:
  /// Uses the local maxima of `sign * signal` as knots. Returns false if there are too few.
  bool find_knots(std::span<const double> signal, double sign) {
    knot_indices_.resize(signal.size() + 2 * kMirroredExtrema);
    std::size_t end = kMirroredExtrema;
    for (std::size_t i = 1; i + 1 < signal.size(); ++i) {
      // Branchless, because a branch would be mispredicted every few samples.
      knot_indices_[end] = static_cast<long>(i);
      end += static_cast<std::size_t>(sign * (signal[i] - signal[i - 1]) > 0) &
             static_cast<std::size_t>(sign * (signal[i] - signal[i + 1]) >= 0);
    }
    if (end < 2 * kMirroredExtrema) return false;
    const long last = std::ssize(signal) - 1;
    for (std::size_t i = 0; i < kMirroredExtrema; ++i) {
      knot_indices_[kMirroredExtrema - 1 - i] = -knot_indices_[kMirroredExtrema + i];
      knot_indices_[end + i] = 2 * last - knot_indices_[end - 1 - i];
    }
    knot_indices_.resize(end + kMirroredExtrema);
    knot_values_.clear();
    for (const long index : knot_indices_)
      knot_values_.push_back(signal[last - std::abs(last - std::abs(index))]);
    return true;
  }

  /// Subtracts half of the spline from `signal`.
  void subtract_half(std::span<double> signal) {
    solve_second_derivatives();
    for (std::size_t k = 0; k + 1 < knot_indices_.size(); ++k) {
      const double width = get_knot_spacing(k);
      const double slope = (knot_values_[k + 1] - knot_values_[k]) / width -
                           width * (2 * second_derivatives_[k] + second_derivatives_[k + 1]) / 6;
      const double cubic = (second_derivatives_[k + 1] - second_derivatives_[k]) / (6 * width);
      for (long i = std::max(knot_indices_[k], 0L);
           i < std::min(knot_indices_[k + 1], std::ssize(signal)); ++i) {
        const auto t = static_cast<double>(i - knot_indices_[k]);
        signal[i] -=
            (knot_values_[k] + t * (slope + t * (second_derivatives_[k] / 2 + t * cubic))) / 2;
      }
    }
  }

 private:
  double get_knot_spacing(std::size_t k) const {
    return static_cast<double>(knot_indices_[k + 1] - knot_indices_[k]);
  }

  /// Solves the tridiagonal system for the second derivatives (Thomas algorithm).
  void solve_second_derivatives() {
    const std::size_t count = knot_indices_.size();
    second_derivatives_.assign(count, 0);
    elimination_factors_.assign(count, 0);
    for (std::size_t k = 1; k + 1 < count; ++k) {
      const double slope_change = (knot_values_[k + 1] - knot_values_[k]) / get_knot_spacing(k) -
                                  (knot_values_[k] - knot_values_[k - 1]) / get_knot_spacing(k - 1);
      const double inverse_pivot = 1 / (2 * (get_knot_spacing(k - 1) + get_knot_spacing(k)) -
                                        get_knot_spacing(k - 1) * elimination_factors_[k - 1]);
      elimination_factors_[k] = get_knot_spacing(k) * inverse_pivot;
      second_derivatives_[k] =
          (6 * slope_change - get_knot_spacing(k - 1) * second_derivatives_[k - 1]) * inverse_pivot;
    }
    for (std::size_t k = count - 2; k > 0; --k)
      second_derivatives_[k] -= elimination_factors_[k] * second_derivatives_[k + 1];
  }

  std::vector<long> knot_indices_;
  std::vector<double> knot_values_, second_derivatives_, elimination_factors_;
};

class EmdTransform final : public FeatureTransform {
 public:
  explicit EmdTransform(const TrainingSettings& settings)
      : mode_count_(settings.modes), residual_(settings.window) {}

  void compute_features(const float* traces, std::span<const Kinematics> kinematics,
                        float* out) override {
    const auto to_float = [](double value) { return static_cast<float>(value); };
    for (std::size_t trace = 0; trace < kinematics.size(); ++trace) {
      std::copy_n(traces + trace * residual_.size(), residual_.size(), residual_.begin());
      for (int mode = 0; mode < mode_count_; ++mode) {
        sift_next_mode();
        std::ranges::transform(residual_, mode_, residual_.begin(), std::minus());
        out = std::ranges::transform(mode_, out, to_float).out;
      }
      out = std::ranges::transform(residual_, out, to_float).out;
    }
  }

 private:
  /// Extracts the next intrinsic mode function into `mode_`, or zeros if the residual does not
  /// oscillate.
  void sift_next_mode() {
    mode_ = residual_;
    int iteration = 0;
    for (; iteration < kSiftingIterations && upper_envelope_.find_knots(mode_, 1) &&
           lower_envelope_.find_knots(mode_, -1);
         ++iteration) {
      upper_envelope_.subtract_half(mode_);
      lower_envelope_.subtract_half(mode_);
    }
    if (iteration == 0) std::ranges::fill(mode_, 0);
  }

  int mode_count_;
  std::vector<double> residual_;
  std::vector<double> mode_;
  ExtremaSpline upper_envelope_;
  ExtremaSpline lower_envelope_;
};

}  // namespace

std::unique_ptr<FeatureTransform> make_emd_transform(const TrainingSettings& settings) {
  return std::make_unique<EmdTransform>(settings);
}

}  // namespace lehr

#include "trainers/inference/calibration.h"

#include <algorithm>
#include <boost/math/tools/minima.hpp>
#include <cmath>

namespace lehr {
namespace {

constexpr std::size_t kMaxWindows = 4096;
// The range and the precision of the search for log(temperature).
constexpr double kMaxLogTemperature = 20;
constexpr int kPrecisionBits = 12;

}  // namespace

void compute_softmax(std::span<const float> scores, double temperature, std::span<double> out) {
  const double max_score = std::ranges::max(scores);
  double total = 0;
  for (std::size_t j = 0; j < scores.size(); ++j)
    total += out[j] = std::exp((scores[j] - max_score) / temperature);
  for (double& probability : out) probability /= total;
}

double fit_temperature(const Predictions& validation) {
  const std::vector<int> window_indices =
      sample_indices(validation.get_window_count(), kMaxWindows);
  const double label_smoothing = 1 / (static_cast<double>(window_indices.size()) + 2);
  const auto compute_loss = [&](double log_temperature) {
    const double inverse_temperature = std::exp(-log_temperature);
    double sum = 0;
    for (const int i : window_indices) {
      const std::span<const float> scores = validation.get_scores(i);
      // The smoothed probability mass goes to the incorrect class with the highest score.
      double max_other_score = std::numeric_limits<double>::lowest();
      double exp_sum = 0;
      const double max_score = scores[validation.predicted_labels[i]];
      for (int j = 0; j < std::ssize(scores); ++j) {
        if (j != validation.true_labels[i])
          max_other_score = std::max<double>(max_other_score, scores[j]);
        exp_sum += std::exp(inverse_temperature * (scores[j] - max_score));
      }
      sum += std::log(exp_sum) +
             inverse_temperature * (max_score - std::lerp(scores[validation.true_labels[i]],
                                                          max_other_score, label_smoothing));
    }
    return sum;
  };
  return std::exp(boost::math::tools::brent_find_minima(compute_loss, -kMaxLogTemperature,
                                                        kMaxLogTemperature, kPrecisionBits)
                      .first);
}

}  // namespace lehr

#include "studies/analysis/confidence_interval.h"

#include <boost/math/distributions/students_t.hpp>
#include <boost/math/statistics/univariate_statistics.hpp>
#include <cmath>

namespace lehr {

MeanEstimate estimate_mean(const std::vector<double>& values) {
  if (values.size() == 1) return {values[0]};
  const auto [mean, variance] = boost::math::statistics::mean_and_sample_variance(values);
  const auto count = static_cast<double>(values.size());
  return {mean, quantile(boost::math::students_t(count - 1), 0.975) * std::sqrt(variance / count)};
}

}  // namespace lehr

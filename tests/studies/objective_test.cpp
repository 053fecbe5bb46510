#include "studies/config/objective.h"

#include "studies/analysis/confidence_interval.h"
#include "tests/test_utils.h"

namespace lehr {
namespace {

MetricLimit parse_metric_limit(const Json& text) { return MetricLimit(Field(text, "limits")); }

double compute_size_violation(const std::string& limit_text, double size) {
  return get_or_throw(parse_metric_limit(limit_text).compute_violation({{"val size", size}}));
}

TEST(MetricLimit, ViolationIsPositiveExactlyWhenComparisonFails) {
  for (const double bound : {-3.0, 0.0, 5e4}) {
    const std::string bound_text = dump_json(bound);
    for (const double value : {-1e308, bound - 1, bound, std::nextafter(bound, 1e9), 1e308}) {
      EXPECT_EQ(compute_size_violation("val size <= " + bound_text, value) > 0, value > bound);
      EXPECT_EQ(compute_size_violation("val size<" + bound_text, value) > 0, value >= bound);
      EXPECT_EQ(compute_size_violation(" val size >=" + bound_text, value) > 0, value < bound);
      EXPECT_EQ(compute_size_violation("val size > " + bound_text, value) > 0, value <= bound);
    }
  }
  EXPECT_NEAR(compute_size_violation("val size <= 100", 1000), std::log(10), 1e-3);
  EXPECT_FALSE(parse_metric_limit("size < 1").compute_violation({{"other", 0}}));
}

TEST(MetricLimit, RejectsMalformedText) {
  for (const char* text : {"size", "size <=", "<= 3", "size == 3", "size <= 50,000", "3 >= size",
                           "a < nan", "1 < a < 2"}) {
    EXPECT_THAT([&] { parse_metric_limit(text); },
                throws_input_error("such as 'parameters <= 50000'"))
        << text;
  }
}

TEST(EstimateMean, MarginMatchesStudentTInterval) {
  // The 97.5 % quantile of the t-distribution with two degrees of freedom is 4.3027.
  const MeanEstimate estimate = estimate_mean({1, 2, 3});
  EXPECT_EQ(estimate.mean, 2);
  EXPECT_NEAR(get_or_throw(estimate.margin), 4.3027 / std::sqrt(3), 1e-4);
  EXPECT_FALSE(estimate_mean({1}).margin);
}

}  // namespace
}  // namespace lehr

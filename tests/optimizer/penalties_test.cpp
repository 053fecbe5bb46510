// Tests of the classification of losses as penalties.
#include "optimizer/penalties.h"

#include <algorithm>
#include <iterator>

#include "tests/test_utils.h"

namespace lehr {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

std::vector<double> find_penalties(const std::vector<double>& losses) {
  const PenaltyDetector detector(losses);
  std::vector<double> penalties;
  std::ranges::copy_if(losses, std::back_inserter(penalties),
                       [&](double loss) { return detector.is_penalty(loss); });
  return penalties;
}

TEST(PenaltyDetector, FindsConstantPenaltyOfAnySizeAndCount) {
  for (const double penalty : {0.5, 10.0, 1e9, 1.7e308}) {
    for (const std::size_t penalty_count : {3, 40}) {
      std::vector<double> losses{0.1, 0.3, 0.2};
      losses.resize(3 + penalty_count, penalty);
      EXPECT_EQ(find_penalties(losses), std::vector(penalty_count, penalty));
    }
  }
}

TEST(PenaltyDetector, FindsConstantPenaltyBelowWorstLoss) {
  EXPECT_THAT(find_penalties({1, 2, 3, 4, 5, 5, 5, 9}), ElementsAre(5, 5, 5));
}

TEST(PenaltyDetector, FindsGradedPenalties) {
  EXPECT_THAT(find_penalties({-3, -2, -1, 1e6, 2e6, 1e300}), ElementsAre(1e6, 2e6, 1e300));
}

TEST(PenaltyDetector, IgnoresOrdinaryDistributions) {
  EXPECT_THAT(find_penalties({}), IsEmpty());
  EXPECT_THAT(find_penalties({1, 1, 1, 1}), IsEmpty());
  EXPECT_THAT(find_penalties({1, 10, 100, 1e3, 1e4, 1e5}), IsEmpty());
  EXPECT_THAT(find_penalties({1, 1, 2, 2, 3, 3, 4, 4, 4}), IsEmpty());  // A count.
  EXPECT_THAT(find_penalties({1, 1, 1, 1, 2, 3, 4}), IsEmpty());        // A saturated score.
}

TEST(PenaltyDetector, IgnoresGapAboveConvergedCluster) {
  EXPECT_THAT(find_penalties({1, 1 + 1e-9, 1 + 2e-9, 1 + 3e-9, 1.5, 2, 4}), IsEmpty());
}

}  // namespace
}  // namespace lehr

// Tests of the transformation of losses to surrogate targets.
#include "optimizer/output_warping.h"

#include <cmath>

#include "tests/test_utils.h"

namespace lehr {
namespace {

using OptionalLosses = std::vector<std::optional<double>>;

TEST(OutputWarping, LossesAreScaledByTheMedian) {
  const std::vector<double> expected{std::log(0.5), std::log(1.0), std::log(1.5), std::log(20.5),
                                     std::log(20.5)};
  EXPECT_THAT(warp_losses(OptionalLosses{1, 2, 3, 41, std::nullopt}),
              testing::Pointwise(testing::DoubleEq(), expected));
}

TEST(OutputWarping, ExtremeLossesDoNotOverflow) {
  EXPECT_THAT(normalize_losses(OptionalLosses{-1.7e308, 0, 1.7e308}),
              testing::ElementsAre(0, 1, 2));
}

}  // namespace
}  // namespace lehr

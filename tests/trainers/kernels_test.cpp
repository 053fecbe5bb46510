// Compares the fused CPU network with ATen, and the FFT with the DFT's definition, on every
// supported instruction set.
#include <hwy/targets.h>

#include <cmath>

#include "tests/test_utils.h"
#include "tests/trainers/network_test_case.h"
#include "trainers/features/real_fft.h"
#include "trainers/kernels/cpu.h"
#include "trainers/libtorch/aten_network.h"

namespace lehr {
namespace {

TEST(FusedNetwork, RandomArchitecturesMatchATenOnEachInstructionSet) {
  const std::vector<std::int64_t> targets = hwy::SupportedAndGeneratedTargets();
  AtenDevice aten_device("cpu");
  Random random(1);
  for (int i = 0; i < 300; ++i) {
    const NetworkTestCase test_case(random);
    SCOPED_TRACE(dump_json(test_case.settings.to_json()));
    const NetworkTestResult expected =
        test_case.train_and_score(std::bind_front(&AtenDevice::make_network, &aten_device));
    for (const std::int64_t target : targets) {
      SCOPED_TRACE(hwy::TargetName(target));
      hwy::SetSupportedTargetsForTest(target);
      ASSERT_EQ(get_instruction_set(), hwy::TargetName(target));
      expect_near(test_case.train_and_score(make_fused_network), expected,
                  test_case.initial_weights);
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

void expect_fft_matches_dft(int size, Random& random) {
  std::vector<float> samples(size);
  for (float& sample : samples) sample = static_cast<float>(random.sample_normal());
  RealFft fft(size);
  const std::span<const Complex> bins = fft.compute_forward(samples);
  for (int k = 0; k < std::ssize(bins); ++k) {
    std::complex<double> sum;
    for (int i = 0; i < size; ++i)
      sum += double{samples[i]} * std::polar(1.0, -2 * std::numbers::pi * i * k / fft.get_size());
    ASSERT_LT(std::abs(sum - std::complex<double>(bins[k])), 1e-4) << size << ", bin " << k;
  }
  const std::span<const float> inverse = fft.compute_inverse();
  for (int i = 0; i < size; ++i)
    ASSERT_NEAR(2.0 * inverse[i] / fft.get_size(), samples[i], 1e-5) << size;
}

TEST(RealFft, MatchesDftAndInvertsOnEachInstructionSet) {
  Random random(1);
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (const int size : {2, 16, 23, 40, 72, 250, 400, 512, 1001})
      expect_fft_matches_dft(size, random);
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(FusedNetwork, NaNWeightGivesNaNLoss) {
  Random random(2);
  for (int i = 0; i < 10; ++i) {
    NetworkTestCase test_case(random);
    test_case.initial_weights
        .at(test_case.settings.model == ModelKind::bp ? "hidden1.weight" : "conv1.weight")
        .values[0] = std::nanf("");
    EXPECT_TRUE(std::isnan(test_case.train_and_score(make_fused_network).loss))
        << test_case.settings.to_json();
  }
}

}  // namespace
}  // namespace lehr

#include "trainers/features/standardization.h"

#include <cmath>

#include "trainers/kernels/signal.h"

namespace lehr {
namespace {

Scale fit_pooled_scale(std::span<const std::span<const float>> blocks) {
  const float offset = blocks[0][0];
  SampleSums total;
  double count = 0;
  for (const std::span<const float> block : blocks) {
    const SampleSums sums = sum_samples(block, offset);
    total = {total.sum + sums.sum, total.sum_of_squares + sums.sum_of_squares};
    count += static_cast<double>(block.size());
  }
  const double mean = total.sum / count;
  const double standard_deviation = std::sqrt(total.sum_of_squares / count - mean * mean);
  return {static_cast<float>(offset + mean),
          standard_deviation > 1e-30 ? static_cast<float>(1 / standard_deviation) : 0};
}

}  // namespace

Scale fit_scale(std::span<const float> samples) { return fit_pooled_scale({&samples, 1}); }

std::vector<Scale> fit_channel_scales(const SegmentSet& training) {
  std::vector<Scale> scales;
  for (std::size_t channel = 0; channel < training[0]->signal.size(); ++channel) {
    std::vector<std::span<const float>> blocks;
    blocks.reserve(training.size());
    for (const Segment* segment : training) blocks.emplace_back(segment->signal[channel]);
    scales.push_back(fit_pooled_scale(blocks));
  }
  return scales;
}

}  // namespace lehr

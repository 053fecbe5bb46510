#include "trainers/signals/resample.h"

#include <soxr.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

namespace lehr {
namespace {

constexpr double kIntermediateRateFactor = 0.96;
// The filter zero-pads both ends, where a DC offset would cause ringing. The offset is estimated as
// the mean of this many initial samples, subtracted before filtering and added back afterwards.
constexpr std::size_t kOffsetSamples = 1024;
constexpr std::size_t kResampleChunkLength = 1 << 16;

void check_soxr_error(const char* error) {
  if (error != nullptr) throw std::runtime_error(std::string("resampling failed: ") + error);
}

std::vector<float> apply_filter(soxr* filter, double ratio, std::span<const float> samples,
                                bool is_last) {
  std::vector<float> out;
  for (std::size_t output_count = 1; !samples.empty() || (is_last && output_count > 0);) {
    const std::size_t previous_size = out.size();
    out.resize(previous_size +
               static_cast<std::size_t>(ratio * static_cast<double>(samples.size())) +
               kOffsetSamples);
    std::size_t consumed_count = 0;
    check_soxr_error(soxr_process(filter, samples.empty() ? nullptr : samples.data(),
                                  samples.size(), &consumed_count, &out[previous_size],
                                  out.size() - previous_size, &output_count));
    out.resize(previous_size + output_count);
    if (!samples.empty()) output_count = 1;  // Continue the loop: the filter is not flushed yet.
    samples = samples.subspan(consumed_count);
  }
  return out;
}

}  // namespace

ResamplingConfig ResamplingConfig::from_rates(const std::vector<double>& source_rates,
                                              std::optional<double> requested_rate) {
  const auto [lowest, highest] = std::ranges::minmax(source_rates);
  ResamplingConfig config{requested_rate.value_or(lowest)};
  if (lowest != highest)
    config.intermediate_rate = kIntermediateRateFactor * std::min(lowest, config.target_rate);
  return config;
}

std::size_t ResamplingConfig::compute_output_length(std::size_t sample_count,
                                                    double source_rate) const {
  return std::lround(static_cast<double>(sample_count) * target_rate / source_rate);
}

std::vector<float> ResamplingConfig::resample(std::span<const float> samples,
                                              double source_rate) const {
  Resampler resampler(*this, source_rate);
  std::vector<float> out;
  out.reserve(compute_output_length(samples.size(), source_rate));
  for (std::size_t i = 0; i < samples.size(); i += kResampleChunkLength) {
    resampler.add_samples(samples.subspan(i, std::min(kResampleChunkLength, samples.size() - i)),
                          out);
  }
  resampler.finish(out);
  return out;
}

Resampler::Resampler(const ResamplingConfig& config, double source_rate)
    : config_(config), source_rate_(source_rate) {
  for (const double stage_rate :
       {config.intermediate_rate.value_or(source_rate), config.target_rate}) {
    if (stage_rate == source_rate) continue;
    const char* error = nullptr;
    stages_.push_back(
        {{soxr_create(source_rate, stage_rate, 1, &error, nullptr, nullptr, nullptr), soxr_delete},
         stage_rate / source_rate});
    check_soxr_error(error);
    source_rate = stage_rate;
  }
}

void Resampler::add_samples(std::span<const float> samples, std::vector<float>& out) {
  std::vector<float>& destination = stages_.empty() ? out : pending_samples_;
  destination.insert(destination.end(), samples.begin(), samples.end());
  input_count_ += samples.size();
  if (!stages_.empty() && input_count_ >= kOffsetSamples) process_pending(false, out);
}

void Resampler::finish(std::vector<float>& out) {
  if (stages_.empty() || input_count_ == 0) return;
  process_pending(true, out);
  out.resize(out.size() + config_.compute_output_length(input_count_, source_rate_) - output_count_,
             dc_offset_.value_or(0));
}

void Resampler::process_pending(bool is_last, std::vector<float>& out) {
  if (!dc_offset_) {
    const auto initial_samples =
        std::span(pending_samples_).first(std::min(pending_samples_.size(), kOffsetSamples));
    dc_offset_ =
        static_cast<float>(std::accumulate(initial_samples.begin(), initial_samples.end(), 0.0) /
                           static_cast<double>(initial_samples.size()));
  }
  for (float& sample : pending_samples_) sample -= *dc_offset_;
  for (const Stage& stage : stages_)
    pending_samples_ = apply_filter(stage.filter.get(), stage.ratio, pending_samples_, is_last);
  for (const float sample : pending_samples_) out.push_back(sample + *dc_offset_);
  output_count_ += pending_samples_.size();
  pending_samples_.clear();
}

}  // namespace lehr

// Resamples recordings to a common sample rate and bandwidth with libsoxr. All rates are in Hz.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

struct soxr;

namespace lehr {

struct ResamplingConfig {
  /// The maximum ratio of `target_rate` to a recording's sample rate. Callers enforce it.
  static constexpr double kMaxUpsamplingFactor = 64;

  double target_rate = 0;
  /// Set if the recordings have different sample rates. Each is then first resampled to this rate,
  /// slightly below the lowest. Otherwise an empty band or a filter's transition band would reveal
  /// a recording's original rate to the classifier.
  std::optional<double> intermediate_rate;

  /// `source_rates` must not be empty. The target rate is `requested_rate`, or by default the
  /// lowest source rate.
  static ResamplingConfig from_rates(const std::vector<double>& source_rates,
                                     std::optional<double> requested_rate);

  /// Returns the number of samples that resample() produces from `sample_count` samples.
  std::size_t compute_output_length(std::size_t sample_count, double source_rate) const;
  std::vector<float> resample(std::span<const float> samples, double source_rate) const;
};

/// Streaming resampler for one channel. The output does not depend on the block sizes.
class Resampler {
 public:
  Resampler(const ResamplingConfig& config, double source_rate);

  /// Appends the output samples that are available to `out`.
  void add_samples(std::span<const float> samples, std::vector<float>& out);
  /// Flushes the filters at the end of the input, and appends the remaining samples to `out`.
  void finish(std::vector<float>& out);

 private:
  struct Stage {
    std::shared_ptr<soxr> filter;
    double ratio = 1;
  };

  void process_pending(bool is_last, std::vector<float>& out);

  ResamplingConfig config_;
  double source_rate_;
  std::vector<Stage> stages_;
  std::optional<float> dc_offset_;
  std::vector<float> pending_samples_;
  std::size_t input_count_ = 0;
  std::size_t output_count_ = 0;
};

}  // namespace lehr

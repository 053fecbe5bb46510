#include "trainers/features/features.h"

#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <utility>

#include "trainers/features/augmenter.h"
#include "trainers/features/transform.h"
#include "trainers/kernels/buffer.h"
#include "trainers/kernels/signal.h"

namespace lehr {
namespace {

// The maximum number of windows used to fit the feature standardization.
constexpr int kMaxFitWindows = 4096;

/// Groups the window indices by split part and fold. Each group has its own cache entry, so that
/// the folds and the refit share features.
std::map<std::pair<SplitPart, int>, std::vector<int>> group_by_partition(
    std::span<const Window> windows) {
  std::map<std::pair<SplitPart, int>, std::vector<int>> partitions;
  for (int i = 0; i < std::ssize(windows); ++i) {
    const SegmentRange& range = windows[i].segment->range;
    partitions[{range.part, range.fold}].push_back(i);
  }
  return partitions;
}

/// Provides one feature of a list of windows as [window][channel][value]. Rows that do not fit in
/// the cache are computed on demand.
class FeatureColumn {
 public:
  FeatureColumn(const FeatureConfig& config, FeatureKind feature, const WindowingConfig& windowing,
                std::span<const Window> windows, FeatureCache& cache)
      : config_(&config),
        windows_(windows),
        values_per_channel_(compute_feature_extent(config.settings, feature).get_area()),
        transform_(make_feature_transform(config.settings, feature, config.sample_rate)),
        traces_(transform_ ? kMaxVectorLanes : 0, config.settings.window),
        cached_rows_(windows.size()) {
    const TrainingSettings& settings = config.settings;
    const auto& [dilution, colouring, noise] = windowing.augmentation;
    if (windowing.augmentation.is_enabled())
      augmenter_.emplace(windowing.augmentation, settings.window);
    Json key{windowing.hop,    dilution,
             colouring,        noise,
             settings.window,  config.get_channel_count(),
             settings.scaling, settings.get_feature_settings(feature)};
    for (const Scale& scale : config.channel_scales) {
      if (settings.scaling == Scaling::global) key.push_back({scale.mean, scale.factor});
    }
    for (const auto& [partition, window_indices] : group_by_partition(windows))
      load_partition(dump_json({key, partition}), window_indices, cache);
  }

  const std::string& get_key() const { return key_; }
  std::size_t get_row_size() const { return values_per_channel_ * config_->get_channel_count(); }

  void gather(std::span<const int> indices, float* out) {
    const auto is_cached = [&](int i) { return cached_rows_[i] != nullptr; };
    for (auto next = indices.begin(); next != indices.end();) {
      // Compute consecutive uncached windows in one batch, to fill the transforms' SIMD lanes.
      for (uncached_windows_.clear(); next != indices.end() && !is_cached(*next); ++next)
        uncached_windows_.push_back(windows_[*next]);
      compute_rows(uncached_windows_, out);
      out += uncached_windows_.size() * get_row_size();
      for (; next != indices.end() && is_cached(*next); ++next)
        out = std::copy_n(cached_rows_[*next], get_row_size(), out);
    }
  }

 private:
  void load_partition(std::string key, std::span<const int> window_indices, FeatureCache& cache) {
    for (const Segment* previous_segment = nullptr; const int i : window_indices) {
      const Segment* segment = windows_[i].segment;
      if (std::exchange(previous_segment, segment) != segment)
        key += ' ' + std::to_string(segment->recording_index);
    }
    key_ += key;
    // Do not cache raw windows without augmentation: scaling them is as fast as copying them.
    if (!transform_ && !augmenter_) return;
    const std::vector<float>& rows = *cache_entries_.emplace_back(cache.get_or_compute(
        key, window_indices.size(), get_row_size(), [&](std::span<float> buffer) {
          gather(window_indices.first(buffer.size() / get_row_size()), buffer.data());
        }));
    for (std::size_t i = 0; i < rows.size() / get_row_size(); ++i)
      cached_rows_[window_indices[i]] = &rows[i * get_row_size()];
  }

  void compute_rows(std::span<const Window> windows, float* out) {
    const auto flush_traces = [&] {
      if (transform_ && !pending_kinematics_.empty())
        transform_->compute_features(traces_.data(), pending_kinematics_, out);
      out += pending_kinematics_.size() * values_per_channel_;
      pending_kinematics_.clear();
    };
    for (const Window& window : windows) {
      for (int channel = 0; channel < config_->get_channel_count(); ++channel) {
        prepare_trace(window, channel,
                      (transform_ ? traces_.data() : out) +
                          pending_kinematics_.size() * config_->settings.window);
        pending_kinematics_.push_back(window.segment->kinematics);
        if (pending_kinematics_.size() == kMaxVectorLanes) flush_traces();
      }
    }
    flush_traces();
  }

  void prepare_trace(const Window& window, int channel, float* out) {
    const TrainingSettings& settings = config_->settings;
    const Segment& segment = *window.segment;
    auto samples = std::span(segment.signal[channel]).subspan(window.start, settings.window);
    if (augmenter_)
      samples = augmenter_->augment_window(samples, make_augmentation_random(window, channel));
    Scale scale;
    if (settings.scaling == Scaling::global) scale = config_->channel_scales[channel];
    if (settings.scaling == Scaling::window) scale = fit_scale(samples);
    scale_samples(samples, scale.mean, scale.factor, out);
  }

  const FeatureConfig* config_;
  std::span<const Window> windows_;
  std::size_t values_per_channel_;
  std::unique_ptr<FeatureTransform> transform_;
  std::optional<Augmenter> augmenter_;
  Buffer traces_;
  std::vector<const float*> cached_rows_;  // One per window; null if it is not cached.
  std::vector<Kinematics> pending_kinematics_;
  std::vector<Window> uncached_windows_;
  std::string key_;
  std::vector<FeatureCache::Rows> cache_entries_;
};

/// Standardizes the feature columns and concatenates them in the model's input layout.
class InputAssembler {
 public:
  InputAssembler(FeatureConfig config, const SegmentSet& set, const WindowingConfig& windowing,
                 FeatureCache& cache)
      : config_(std::move(config)),
        windows_(make_windows(set, config_.settings.window, windowing.hop)),
        source_{config_, windowing, windows_} {
    for (const FeatureKind feature : config_.settings.features)
      columns_.emplace_back(config_, feature, windowing, windows_, cache);
  }
  InputAssembler(const InputAssembler&) = delete;
  InputAssembler& operator=(const InputAssembler&) = delete;
  ~InputAssembler() = default;

  const std::vector<Window>& get_windows() const { return windows_; }
  const WindowSource& get_source() const { return source_; }
  std::deque<FeatureColumn>& get_columns() { return columns_; }

  void gather(std::span<const int> indices, float* out) {
    const std::size_t channel_count = config_.get_channel_count();
    const bool is_overlaid = config_.settings.fusion == Fusion::overlay && channel_count > 1;
    if (columns_.size() == 1 && !is_overlaid && config_.feature_means.empty()) {
      columns_[0].gather(indices, out);
      return;
    }
    const std::size_t pixel_count = input_extent_.get_area();
    std::size_t feature_offset = 0;  // Within one channel.
    for (FeatureColumn& column : columns_) {
      const std::size_t value_count = column.get_row_size() / channel_count;
      column_buffer_.resize(
          std::max(column_buffer_.size(), indices.size() * column.get_row_size()));
      column.gather(indices, column_buffer_.data());
      for (std::size_t trace = 0; trace < indices.size() * channel_count; ++trace) {
        const std::size_t channel = trace % channel_count;
        const std::span<float> row =
            std::span(column_buffer_).subspan(trace * value_count, value_count);
        standardize_row(row, feature_offset * channel_count + channel * value_count);
        float* example = out + (trace - channel) * pixel_count;
        if (!is_overlaid) std::ranges::copy(row, example + channel * pixel_count + feature_offset);
#pragma GCC unroll 8
        for (std::size_t i = 0; is_overlaid && i < value_count; ++i)
          example[(feature_offset + i) * channel_count + channel] = row[i];
      }
      feature_offset += value_count;
    }
  }

 private:
  void standardize_row(std::span<float> row, std::size_t first) const {
    if (config_.feature_means.empty()) return;
    for (std::size_t i = 0; i < row.size(); ++i)
      row[i] = (row[i] - config_.feature_means[first + i]) * config_.feature_factors[first + i];
  }

  FeatureConfig config_;
  Extent input_extent_ = compute_input_extent(config_.settings);
  std::vector<Window> windows_;
  WindowSource source_;
  std::deque<FeatureColumn> columns_;
  std::vector<float> column_buffer_;
};

/// Appends the mean and the factor of each of the column's values to `config`.
void fit_column(FeatureColumn& column, std::span<const int> indices, double weight,
                FeatureConfig& config) {
  std::vector<float> rows(indices.size() * column.get_row_size());
  column.gather(indices, rows.data());
  const auto count = static_cast<double>(indices.size());
  const std::size_t value_count = column.get_row_size() / config.get_channel_count();
  for (std::size_t first = 0; first < column.get_row_size(); first += value_count) {
    std::vector<SampleSums> sums(value_count);
    for (std::size_t row = first; row < rows.size(); row += column.get_row_size()) {
      for (std::size_t i = 0; i < value_count; ++i) {
        sums[i] = {sums[i].sum + rows[row + i],
                   sums[i].sum_of_squares + 1.0 * rows[row + i] * rows[row + i]};
      }
    }
    double variance = 0;
    for (const auto [sum, sum_of_squares] : sums) {
      config.feature_means.push_back(static_cast<float>(sum / count));
      variance += (sum_of_squares - sum * sum / count) / count / static_cast<double>(value_count);
    }
    config.feature_factors.resize(
        config.feature_means.size(),
        static_cast<float>(variance > 1e-12 ? weight / std::sqrt(variance) : 0));
  }
}

}  // namespace

Examples make_examples(const FeatureConfig& config, const SegmentSet& set,
                       const WindowingConfig& windowing, FeatureCache& cache) {
  const auto assembler = std::make_shared<InputAssembler>(config, set, windowing, cache);
  Examples examples{.cache_key = dump_json(
                        {config.settings.fusion, config.feature_means, config.feature_factors}),
                    .gather = [assembler](std::span<const int> indices,
                                          float* out) { assembler->gather(indices, out); },
                    .source = &assembler->get_source()};
  for (const FeatureColumn& column : assembler->get_columns())
    examples.cache_key += column.get_key();
  for (const Window& window : assembler->get_windows()) {
    examples.labels.push_back(window.segment->label);
    examples.recording_indices.push_back(window.segment->recording_index);
  }
  return examples;
}

FeatureConfig fit_feature_config(const TrainingSettings& settings, double sample_rate,
                                 const SegmentSet& training, FeatureCache& cache) {
  FeatureConfig config{settings, sample_rate, std::vector<Scale>(training[0]->signal.size())};
  if (settings.scaling == Scaling::global) config.channel_scales = fit_channel_scales(training);
  if (std::ranges::all_of(settings.features, is_waveform)) return config;
  InputAssembler assembler(config, training, {settings.hop, settings.augmentation}, cache);
  const std::vector<int> indices = sample_indices(assembler.get_windows().size(), kMaxFitWindows);
  for (std::size_t i = 0; i < settings.features.size(); ++i) {
    FeatureColumn& column = assembler.get_columns()[i];
    if (is_waveform(settings.features[i])) {
      config.feature_means.resize(config.feature_means.size() + column.get_row_size(), 0);
      config.feature_factors.resize(config.feature_means.size(), 1);
    } else {
      fit_column(column, indices,
                 settings.features[i] == FeatureKind::envelope ? settings.envelope.weight : 1,
                 config);
    }
  }
  return config;
}

}  // namespace lehr

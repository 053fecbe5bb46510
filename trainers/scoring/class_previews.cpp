#include "trainers/scoring/class_previews.h"

#include <array>
#include <utility>

namespace lehr {
namespace {

constexpr int kMaxPreviews = 16;
constexpr int kMaxValues = 2048;
constexpr int kSignificantDigits = 3;

void add_window_preview(const TrainedModel& model, const Segment& segment, FeatureCache& cache,
                        Json& entry) {
  const TrainingSettings& settings = model.feature_config.settings;
  for (int i = 0; i < std::min(settings.window, kMaxValues); ++i)
    entry["waveform"].push_back(round_to_digits(segment.signal[0][i], kSignificantDigits));
  const Shape shape = model.get_architecture().input;
  std::vector<float> input(shape.get_element_count());
  const SegmentSet single_segment{&segment};
  const int hop = static_cast<int>(segment.signal[0].size());
  make_examples(model.feature_config, single_segment, {hop}, cache)
      .gather(std::array{0}, input.data());
  for (std::size_t row = 0; std::cmp_less(row, shape.height); ++row) {
    Json& values = entry["input"].emplace_back();
    for (int x = 0; x < std::min(shape.width, std::max(kMaxValues / shape.height, 1)); ++x) {
      values.push_back(
          round_to_digits(input[(row * shape.width + x) * shape.channels], kSignificantDigits));
    }
  }
  entry.update(
      {{"rate", model.feature_config.sample_rate}, {"features", settings.to_json()["features"]}});
}

}  // namespace

Json make_class_previews(const TrainedModel& model, const SegmentSet& training_set,
                         const SegmentSet& test_set, FeatureCache& cache) {
  Json previews;
  for (const std::string& label : model.class_names)
    previews.push_back({{"label", label}, {"seconds", {0, 0, 0}}});
  for (const SegmentSet* set : {&training_set, &test_set}) {
    for (const Segment* segment : *set) {
      Json& entry = previews[segment->label];
      const std::size_t length = segment->signal[0].size();
      Json& seconds = entry["seconds"][static_cast<std::size_t>(segment->range.part)];
      seconds =
          seconds.get<double>() + static_cast<double>(length) / model.feature_config.sample_rate;
      if (set == &training_set && segment->label < kMaxPreviews && !entry.contains("waveform") &&
          std::cmp_greater_equal(length, model.feature_config.settings.window))
        add_window_preview(model, *segment, cache, entry);
    }
  }
  return previews;
}

}  // namespace lehr

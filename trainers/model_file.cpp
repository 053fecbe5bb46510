#include "trainers/model_file.h"

#include <fmt/format.h>

#include <algorithm>

#include "trainers/models/classical_models.h"
#include "trainers/models/safetensors_file.h"

namespace lehr {
namespace {

// Format 1 is the subset of format 2 with the three convolutional networks on their default
// features.
constexpr int kFormatVersion = 2;

[[noreturn]] void throw_metadata_error(std::string_view key, std::string_view problem) {
  throw InputError(fmt::format("invalid model metadata: {} {}", key, problem));
}

void check_required_keys(const Json& metadata, const StringList& keys) {
  for (const std::string& key : keys) {
    if (!metadata.contains(key)) throw_metadata_error(key, "is missing");
  }
}

/// An absent `value` is valid.
void check_positive(std::string_view key, std::optional<double> value) {
  if (value && *value <= 0)
    throw_metadata_error(key, fmt::format("is {:g}, expected a value > 0", *value));
}

void check_min_length(std::string_view key, std::size_t length, std::size_t min_length) {
  if (length < min_length) {
    throw_metadata_error(key,
                         fmt::format("has length {}, expected at least {}", length, min_length));
  }
}

void check_array_size(std::string_view name, std::size_t size, std::size_t expected_size) {
  if (size != expected_size) {
    throw InputError(
        fmt::format("invalid model array: {} has size {}, expected {}", name, size, expected_size));
  }
}

void validate_metadata(const TrainedModel& model) {
  const FeatureConfig& config = model.feature_config;
  check_min_length("scales", config.channel_scales.size(), 1);
  check_min_length("classes", model.class_names.size(), 2);
  check_positive("sample_rate", config.sample_rate);
  check_positive("narrow_rate", model.resampling.intermediate_rate);
  check_positive("temperature", model.temperature);
  check_data_compatibility({.sample_rate = config.sample_rate, .min_segment_length = SIZE_MAX},
                           config.settings);
}

void validate_arrays(const TrainedModel& model) {
  const FeatureConfig& config = model.feature_config;
  if (model.novelty_detector && !model.novelty_detector->is_compatible(config)) {
    throw InputError(
        "invalid model array: the shape of familiar.centres does not match the model's settings");
  }
  const Architecture architecture = model.get_architecture();
  const bool has_valid_weights =
      config.settings.model == ModelKind::svm
          ? has_valid_svm_shapes(architecture, model.weights)
          : have_same_shapes(model.weights, initialize_weights(architecture, 0));
  if (!has_valid_weights)
    throw InputError("invalid model weights: their names or shapes do not match the settings");
  const std::size_t standardized_count = std::ranges::all_of(config.settings.features, is_waveform)
                                             ? 0
                                             : architecture.input.get_element_count();
  check_array_size("input.mean", config.feature_means.size(), standardized_count);
  check_array_size("input.factor", config.feature_factors.size(), standardized_count);
}

TrainedModel decode_model(SafetensorsFile file) {
  const Json& metadata = file.metadata;
  check_required_keys(metadata, {"format"});
  if (metadata.at("format") > kFormatVersion) {
    throw InputError(fmt::format(
        "its format is {}, but this version supports formats up to {}; use a newer lehr",
        dump_json(metadata.at("format")), kFormatVersion));
  }
  check_required_keys(metadata, {"settings", "sample_rate", "narrow_rate", "classes", "channels",
                                 "scales", "origin"});
  const auto extract_array = [&](const char* name) {
    const auto array = file.arrays.extract(name);
    return array ? array.mapped() : Array();
  };
  std::optional<NoveltyDetector> novelty_detector;
  if (metadata.contains("familiar_bounds"))
    novelty_detector = {extract_array("familiar.centres"), metadata["familiar_bounds"]};
  TrainedModel model{
      .feature_config = {.settings = TrainingSettings::parse(Field(metadata.at("settings"))),
                         .sample_rate = metadata.at("sample_rate"),
                         .feature_means = extract_array("input.mean").values,
                         .feature_factors = extract_array("input.factor").values},
      .class_names = metadata.at("classes"),
      .resampling = {metadata.at("sample_rate")},
      .recording_defaults = {metadata.at("channels"),
                             metadata.value("recorded_rate", 0.0),
                             {metadata.value("rpm", 0.0),
                              metadata.value("fault_orders", FaultOrders())}},
      .provenance = metadata.at("origin"),
      .weights = std::move(file.arrays),
      .novelty_detector = novelty_detector};
  if (metadata.contains("temperature")) model.temperature = metadata["temperature"];
  if (!metadata.at("narrow_rate").is_null())
    model.resampling.intermediate_rate = metadata.at("narrow_rate");
  for (const Json& scale : metadata.at("scales"))
    model.feature_config.channel_scales.push_back({scale.at("mean"), scale.at("factor")});
  validate_metadata(model);
  validate_arrays(model);
  return model;
}

}  // namespace

Architecture TrainedModel::get_architecture() const {
  return make_architecture(feature_config.settings,
                           static_cast<int>(feature_config.channel_scales.size()),
                           static_cast<int>(class_names.size()));
}

std::unique_ptr<Network> TrainedModel::make_cpu_network() const {
  if (feature_config.settings.model == ModelKind::svm) return make_svm_classifier(weights);
  return make_fused_network({get_architecture(), {}, feature_config.settings.batch_size}, weights);
}

void TrainedModel::save(const fs::path& path) const {
  SafetensorsFile file{{{"format", kFormatVersion},
                        {"settings", feature_config.settings.to_json()},
                        {"classes", class_names},
                        {"sample_rate", resampling.target_rate},
                        {"narrow_rate", to_json_or_null(resampling.intermediate_rate)},
                        {"channels", recording_defaults.channels},
                        {"recorded_rate", recording_defaults.sample_rate},
                        {"rpm", recording_defaults.kinematics.rpm},
                        {"fault_orders", recording_defaults.kinematics.fault_orders},
                        {"origin", provenance}},
                       weights};
  for (const Scale& scale : feature_config.channel_scales)
    file.metadata["scales"].push_back({{"mean", scale.mean}, {"factor", scale.factor}});
  if (!feature_config.feature_means.empty()) {
    file.arrays["input.mean"] = {{std::ssize(feature_config.feature_means)},
                                 feature_config.feature_means};
    file.arrays["input.factor"] = {{std::ssize(feature_config.feature_factors)},
                                   feature_config.feature_factors};
  }
  if (temperature) file.metadata["temperature"] = *temperature;
  if (novelty_detector) {
    file.metadata["familiar_bounds"] = novelty_detector->thresholds;
    file.arrays["familiar.centres"] = novelty_detector->centroids;
  }
  file.write(path);
}

TrainedModel TrainedModel::load(const fs::path& path) {
  SafetensorsFile file = SafetensorsFile::read(path);
  try {
    return decode_model(std::move(file));
  } catch (const std::exception& error) {
    throw InputError(fmt::format("cannot load {}: {}", path.string(), error.what()));
  }
}

}  // namespace lehr

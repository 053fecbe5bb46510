#include "trainers/spec/default_space.h"

#include <fmt/format.h>

#include <array>
#include <bit>
#include <map>
#include <numbers>

namespace lehr {
namespace {

// The spaces of the convolutional networks, indexed by ModelKind. Each start point trains in
// seconds, so that the first result is available early.
constexpr std::array kNetworkSpaces{
    R"({
  "learning_rate": {"type": "float", "low": 1e-3, "high": 2e-2, "log": true, "start": 5e-3},
  "epochs": {"type": "int", "low": 2, "high": 15, "log": true, "start": 4},
  "batch_size": {"type": "ordinal", "values": [16, 32, 64, 128], "start": 32},
  "weight_decay": {"type": "float", "low": 1e-6, "high": 3e-3, "log": true, "start": 1e-4},
  "schedule": {"type": "choice", "values": ["cosine", "step"]},
  "kernels": {"type": "list", "length": {"low": 2, "high": 4},
              "item": {"type": "ordinal", "values": [3, 5]}, "start": [3, 3, 3]},
  "filters": {"type": "list", "length": "kernels",
              "item": {"type": "ordinal", "values": [16, 32, 48, 64]}, "start": [16, 32, 64]},
  "dense": {"type": "ordinal", "values": [32, 64, 128], "start": 64}})",
    R"({
  "learning_rate": {"type": "float", "low": 3e-4, "high": 6e-3, "log": true, "start": 3e-3},
  "epochs": {"type": "int", "low": 3, "high": 20, "log": true, "start": 3},
  "batch_size": {"type": "ordinal", "values": [16, 24, 32, 64], "start": 24},
  "weight_decay": {"type": "float", "low": 1e-6, "high": 1e-3, "log": true, "start": 1e-5},
  "schedule": {"type": "choice", "values": ["cosine", "step"]},
  "first_kernel": {"type": "ordinal", "values": [32, 64, 128, 256], "start": 128},
  "first_stride": {"type": "ordinal", "values": [8, 16, 32], "start": 32},
  "kernels": {"type": "list", "length": {"low": 2, "high": 4},
              "item": {"type": "ordinal", "values": [3, 5, 7]}, "start": [5, 5, 5]},
  "filters": {"type": "list", "length": "kernels",
              "item": {"type": "ordinal", "values": [16, 32, 64]}, "start": [32, 32, 32]},
  "reconstruction": {"type": "ordinal", "values": [0, 0.05, 0.5], "start": 0}})",
    R"({
  "learning_rate": {"type": "float", "low": 3e-4, "high": 2e-2, "log": true, "start": 3e-3},
  "epochs": {"type": "int", "low": 3, "high": 30, "log": true, "start": 5},
  "batch_size": {"type": "ordinal", "values": [16, 32, 64, 128], "start": 32},
  "weight_decay": {"type": "float", "low": 1e-6, "high": 1e-2, "log": true, "start": 1e-4},
  "schedule": {"type": "choice", "values": ["cosine", "step"]},
  "first_kernel": {"type": "ordinal", "values": [32, 64, 128, 256], "start": 64},
  "first_stride": {"type": "ordinal", "values": [8, 16], "start": 16},
  "first_filters": {"type": "ordinal", "values": [16, 32], "start": 16},
  "kernels": {"type": "list", "length": {"low": 2, "high": 6},
              "item": {"type": "ordinal", "values": [3, 5, 7]}, "start": [3, 3, 3, 3]},
  "filters": {"type": "list", "length": "kernels",
              "item": {"type": "ordinal", "values": [16, 32, 48, 64]}, "start": [32, 64, 64, 64]},
  "dense": {"type": "ordinal", "values": [50, 100, 200], "start": 100}})"};

// The space of the other models and of `model: auto`. Convolutional networks keep their default
// layers here.
constexpr const char* kGenericModelSpace = R"({
  "class_weights": {"type": "choice", "values": ["balanced"]},
  "shrinkage": {"type": "float", "low": 0.05, "high": 0.99, "start": 0.5},
  "cost": {"type": "float", "low": 0.1, "high": 1000, "log": true, "start": 10},
  "gamma": {"type": "float", "low": 0.01, "high": 3, "log": true, "start": 0.3},
  "hidden": {"type": "list", "length": {"low": 1, "high": 2},
             "item": {"type": "ordinal", "values": [32, 64, 128, 256]}, "start": [128]},
  "learning_rate": {"type": "float", "low": 5e-4, "high": 1e-2, "log": true, "start": 3e-3},
  "epochs": {"type": "int", "low": 5, "high": 40, "log": true, "start": 10},
  "weight_decay": {"type": "float", "low": 1e-6, "high": 1e-2, "log": true, "start": 1e-4},
  "schedule": {"type": "choice", "values": ["cosine"]},
  "reconstruction": {"type": "ordinal", "values": [0]}})";

constexpr const char* kFeatureSpace = R"({
  "wavelet": {"type": "choice", "values": ["db10", "db4", "sym8", "coif3"]},
  "level": {"type": "int", "low": 3, "high": 6, "start": 5},
  "modes": {"type": "int", "low": 3, "high": 6, "start": 5},
  "bands": {"type": "ordinal", "values": [16, 24, 32, 48, 64, 96, 128], "start": 64},
  "axis": {"type": "choice", "values": ["shaft", "faults"]},
  "order_low": {"type": "ordinal", "values": [0.5, 1.5, 2.5], "start": 0.5},
  "order_high": {"type": "ordinal", "values": [6, 8, 12], "start": 12},
  "tolerance": {"type": "ordinal", "values": [0, 0.015, 0.03, 0.06], "start": 0},
  "envelope_weight": {"type": "ordinal", "values": [0.5, 1, 2, 4], "start": 1},
  "dilution": {"type": "ordinal", "values": [0, 0.75, 1.5, 3], "start": 0},
  "colouring": {"type": "ordinal", "values": [0, 3, 6], "start": 0},
  "noise": {"type": "ordinal", "values": [0, 0.1, 0.3, 1], "start": 0}})";

// `features: envelope` is meant to generalize to other bearings and machines. Validation on the
// training bearings would reward overfitting to what distinguishes them, the shaft harmonics and
// the weakest spectral lines, so these ranges are restricted.
constexpr const char* kEnvelopeOnlyOverrides = R"({
  "order_low": {"type": "ordinal", "values": [2.5]},
  "dilution": {"type": "ordinal", "values": [0.75, 1.5], "start": 1.5},
  "noise": {"type": "ordinal", "values": [0]},
  "shrinkage": {"type": "float", "low": 0.95, "high": 0.995, "start": 0.95}})";

// Warm-start points. Each has achieved a good validation score under at least one kind of split.
constexpr const char* kInitialCandidates = R"([
  {"model": "linear", "features": "spectrum+envelope"},
  {"model": "linear", "features": "spectrum"},
  {"model": "linear", "features": "envelope", "order_low": 2.5, "dilution": 1.5, "shrinkage": 0.95},
  {"model": "linear", "features": "envelope", "order_low": 2.5, "order_high": 6, "dilution": 1.5, "shrinkage": 0.95},
  {"model": "linear", "features": "envelope", "axis": "faults", "tolerance": 0.03, "dilution": 1.5, "shrinkage": 0.95},
  {"model": "linear", "features": "envelope", "shrinkage": 0.95},
  {"model": "linear", "features": "spectrum+envelope", "bands": 32, "envelope_weight": 2},
  {"model": "linear", "features": "spectrum", "bands": 128, "shrinkage": 0.2},
  {"model": "linear", "features": "packet_energy"},
  {"model": "svm", "features": "spectrum"},
  {"model": "bp", "features": "spectrum"},
  {"model": "bp", "features": "spectrum+envelope"},
  {"model": "wdcnn", "features": "raw"},
  {"model": "wpt_cnn", "features": "packets"}])";

// The best augmentation strength varies most between datasets, so each of these is queued for a
// network. The first is the better start point for `raw` features, and the last for all others.
constexpr const char* kInitialAugmentations = R"([
  {"dilution": 1.5, "colouring": 3, "noise": 0.3},
  {"dilution": 3, "colouring": 0, "noise": 0},
  {"dilution": 0, "colouring": 0, "noise": 0}])";

// Summary features change little between overlapping windows, so a large hop suffices.
constexpr int kHopsPerWindow = 4;
constexpr double kMinEnvelopeShrinkage = 0.7;

Json make_set_parameter(const Json& values, const char* type = "choice") {
  return {{"type", type}, {"values", values}};
}

StringList get_feature_choices(const DatasetInfo& dataset, bool include_waveforms) {
  StringList choices{"spectrum", "packet_energy", "emd_energy"};
  if (dataset.missing_rpm_reason.empty())
    choices.insert(choices.begin(), {"spectrum+envelope", "envelope", "packet_energy+envelope"});
  if (include_waveforms) choices.insert(choices.end(), {"raw", "packets"});
  return choices;
}

/// Returns the power of two nearest to ten revolutions of the slowest shaft, or to 0.2 s if the rpm
/// is unknown. It is clamped to [512, 16384], and then to a quarter of the shortest segment.
int compute_default_window(const DatasetInfo& dataset) {
  const double seconds = dataset.missing_rpm_reason.empty() ? 10 * 60 / dataset.min_rpm : 0.2;
  const double sample_count =
      std::clamp(seconds * dataset.sample_rate * std::numbers::sqrt2, 512.0, 16384.0);
  return static_cast<int>(
      std::bit_floor(std::min(static_cast<std::size_t>(sample_count),
                              std::max<std::size_t>(dataset.min_segment_length / 4, 2))));
}

Json make_feature_space(const DatasetInfo& dataset) {
  Json space = Json::parse(kFeatureSpace);
  if (!dataset.missing_fault_orders_reason.empty()) space.erase("axis");
  const double default_band_high = compute_envelope_band({}, dataset.sample_rate).high;
  // `values` are fractions of the default band_high, and are converted to Hz.
  const auto make_band_edge_parameter = [&](std::vector<double> values, std::size_t start) {
    for (double& value : values)
      value = std::stod(fmt::format("{:.3g}", value * default_band_high));
    return Json{{"type", "ordinal"}, {"values", values}, {"start", values[start]}};
  };
  space["band_low"] = make_band_edge_parameter({1.0 / 32, 1.0 / 16, 1.0 / 8, 1.0 / 4}, 2);
  space["band_high"] = make_band_edge_parameter({0.6, 0.8, 1}, 2);
  return space;
}

Json make_network_space(const Json& fixed_settings, const TrainingSettings& settings) {
  Json space = Json::parse(kNetworkSpaces.at(static_cast<std::size_t>(settings.model)));
  const Field fixed_field(fixed_settings);
  if (!settings.has_native_features()) {
    for (const char* key : {"first_kernel", "first_stride", "kernels", "filters"}) space.erase(key);
  } else if (fixed_field["kernels"].get_json().is_array() ||
             fixed_field["filters"].get_json().is_array()) {
    // A fixed list determines the network's depth.
    for (const char* key : {"kernels", "filters"}) {
      Json& list = space[key];
      list["length"] = settings.kernels.size();
      auto start = list["start"].get<std::vector<int>>();
      start.resize(settings.kernels.size(), int{start.back()});
      list["start"] = start;
    }
  } else if (fixed_field["kernels"].is_present()) {
    space["filters"]["length"] = space["kernels"]["length"];
  }
  return space;
}

Json make_generic_model_space(const Json& fixed_settings, const DatasetInfo& dataset,
                              int fixed_window) {
  const int window =
      fixed_settings.contains("window") ? fixed_window : compute_default_window(dataset);
  Json space{
      {"model", make_set_parameter({"linear", "svm", "bp", "wdcnn", "wpt_cnn", "capsule"})},
      {"features",
       make_set_parameter(get_feature_choices(dataset, !fixed_settings.contains("model")))},
      {"window", make_set_parameter(Json::array({window}), "ordinal")},
      {"hop", make_set_parameter(Json::array({std::max(window / kHopsPerWindow, 1)}), "ordinal")}};
  space.update(Json::parse(kGenericModelSpace));
  return space;
}

/// Adds to each parameter the `when` condition under which its setting applies, and removes the
/// parameters that never apply. Selectors are varied one at a time: no setting depends on two of
/// them, except through `axis`, which itself depends on `features`.
Json add_conditions(const Json& fixed_settings, Json space) {
  const auto get_applicable_keys = [&](const Json& overrides) {
    Json values{{"model", "linear"}};
    if (space.contains("features")) values["features"] = space["features"]["values"][0];
    values.update(fixed_settings);
    values.update(overrides);
    return Field(TrainingSettings::parse(Field(values, "trainer")).to_json()).get_keys();
  };
  StringList applicable_keys = get_applicable_keys(Json::object());
  for (const std::string& selector : get_selector_keys()) {
    if (!space.contains(selector)) continue;
    const Json choices = space[selector]["values"];
    std::map<std::string, Json> choices_by_key;
    for (const Json& choice : choices) {
      for (const std::string& key : get_applicable_keys({{selector, choice}}))
        choices_by_key[key].push_back(choice);
    }
    for (const auto& [key, values] : choices_by_key) {
      applicable_keys.push_back(key);
      if (space.contains(key) && values.size() < choices.size())
        space[key]["when"][selector] = values;
    }
  }
  for (const std::string& key : Field(space).get_keys()) {
    if (!contains(applicable_keys, key)) space.erase(key);
  }
  return space;
}

/// Returns the warm-start points that match the fixed features and need no missing `axis`
/// parameter.
std::vector<Json> select_initial_candidates(const Json& fixed_settings, const Json& space,
                                            const TrainingSettings& settings) {
  std::vector<Json> points;
  for (const Json& point : Json::parse(kInitialCandidates)) {
    const TrainingSettings candidate = TrainingSettings::parse(Field(point));
    if (fixed_settings.contains("features") && candidate.features != settings.features) continue;
    if (point.contains("axis") && !space.contains("axis")) continue;
    points.push_back(point);
  }
  return points;
}

}  // namespace

DefaultSpace make_default_space(const Json& fixed_settings, const DatasetInfo& dataset) {
  Json values = fixed_settings;
  values.emplace("model", "bp");
  const TrainingSettings settings = TrainingSettings::parse(Field(values, "trainer"));
  const bool is_single_cnn = is_convolutional(settings.model);

  Json space = is_single_cnn ? make_network_space(fixed_settings, settings)
                             : make_generic_model_space(fixed_settings, dataset, settings.window);
  space.update(make_feature_space(dataset));
  if (settings.solver.kind == SolverConfig::Kind::sgd) {
    space["learning_rate"].update({{"low", 3e-3}, {"high", 0.3}, {"start", 0.03}});
  }
  const Json augmentations = Json::parse(kInitialAugmentations);
  if (is_single_cnn && settings.features == std::vector{FeatureKind::raw}) {
    for (const auto& [key, value] : augmentations[0].items()) space[key]["start"] = value;
  }
  if (settings.features == std::vector{FeatureKind::envelope})
    space.update(Json::parse(kEnvelopeOnlyOverrides));
  for (const auto& [key, value] : fixed_settings.items()) space.erase(key);

  DefaultSpace result{add_conditions(fixed_settings, space)};
  if (is_single_cnn) {
    result.queued_points.push_back(Json::object());  // The start point.
    std::ranges::copy(augmentations, std::back_inserter(result.queued_points));
  } else {
    result.queued_points = select_initial_candidates(fixed_settings, result.space, settings);
  }
  if (space.contains("model") && space.contains("features")) {
    // Waveform features need the shift invariance of a convolutional model.
    result.constraints = {
        "model == 'wdcnn' or model == 'wpt_cnn' or model == 'capsule' or (features != 'raw' and "
        "features != 'packets')"};
  }
  if (result.space.contains("shrinkage") && space.contains("features")) {
    result.constraints.push_back(
        fmt::format("features != 'envelope' or shrinkage >= {}", kMinEnvelopeShrinkage));
  }
  if (settings.model == ModelKind::wpt_cnn && space.contains("kernels") &&
      space.contains("filters")) {
    // Wide early layers cost up to 20 times as much as the start point, with no better validation
    // score.
    result.constraints = {"filters[0] <= 32", "filters[0] * filters[1] * kernels[1] ^ 2 <= 13000",
                          "filters[1] * filters[2] * kernels[2] ^ 2 <= 52000"};
  }
  return result;
}

TrainingSettings make_baseline_settings(int window, const DatasetInfo& dataset) {
  const Json values{{"model", "linear"},
                    {"features", get_feature_choices(dataset, false)[0]},
                    {"window", window},
                    {"hop", std::max(window / kHopsPerWindow, 1)},
                    {"bands", std::clamp(window / 2, 2, TrainingSettings().bands)},
                    {"class_weights", "balanced"}};
  return TrainingSettings::parse(Field(values));
}

}  // namespace lehr

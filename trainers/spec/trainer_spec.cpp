#include "trainers/spec/trainer_spec.h"

#include <fmt/format.h>

#include <numbers>
#include <utility>

#include "base/units.h"

namespace lehr {
namespace {

// The default window under `model: auto`, where all models must be compared on the same windows.
constexpr int kAutoModelWindow = 2048;

/// Returns the keys of the `trainer` section that are not training settings.
StringList get_section_keys() { return {"data", "device", "cache", "checkpoint", "refit"}; }

StringList parse_string_list(const Field& field) {
  StringList values;
  for (const Field& value : field.get_items()) values.push_back(value.as_string());
  if (field.is_present() && values.empty()) field.throw_error("must list at least one value");
  return values;
}

DataSpec parse_data(const Field& field, const fs::path& base_directory) {
  field.check_keys(
      {"recordings", "label", "where", "healthy", "sample_rate", "window", "hop", "split"});
  DataSpec data{
      .recordings_path = (base_directory / field["recordings"].as_string()).lexically_normal(),
      .healthy_labels = parse_string_list(field["healthy"]),
      .split = Split::parse(field["split"])};
  if (field["label"].is_present()) data.label_column = field["label"].as_string();
  for (const std::string& column : field["where"].get_keys()) {
    if (field["where"][column].is_present())
      data.row_filters[column] = parse_string_list(field["where"][column]);
  }
  if (const Field rate = field["sample_rate"]; rate.is_present()) {
    if (rate.as_double() <= 0)
      rate.throw_error(fmt::format("is {}, but must be above 0", rate.as_double()));
    data.sample_rate = rate.as_double();
  }
  return data;
}

/// Returns the values that suffice to validate a parameter: every value of a set, or both bounds
/// and an interior value of a range. The interior value detects a float range for an integer
/// setting.
std::vector<Json> make_probe_values(const Space& space, const Parameter& parameter) {
  if (parameter.is_list && parameter.item_axes.empty()) return {Json::array()};
  const Domain& domain =
      space.get_axes()[parameter.is_list ? parameter.item_axes[0] : parameter.axis].domain;
  std::vector<Json> values = domain.values;
  if (domain.is_range()) {
    for (const double unit : {0.0, 1.0, 1 / std::numbers::pi}) {
      values.push_back(domain.decode_coordinate(domain.from_unit(unit)));
    }
  }
  for (Json& value : values) value = parameter.is_list ? Json::array({value}) : value;
  return values;
}

/// Returns `fixed_settings` extended with each combination of the searched selectors' values.
std::vector<Json> make_selector_combinations(const Json& fixed_settings, const Space& space) {
  std::vector<Json> combinations(1, fixed_settings);
  for (const Parameter& parameter : space.get_parameters()) {
    if (!contains(get_selector_keys(), parameter.name)) continue;
    for (const Json& combination : std::exchange(combinations, {})) {
      for (const Json& value : make_probe_values(space, parameter))
        combinations.emplace_back(combination)[parameter.name] = value;
    }
  }
  return combinations;
}

/// Throws FieldError unless `key` applies under one of `combinations` and accepts all of `values`.
void check_setting(const std::string& key, const std::vector<Json>& values,
                   const std::vector<Json>& combinations, const std::string& path) {
  StringList valid_keys;
  for (Json combination : combinations) {
    const StringList keys =
        Field(TrainingSettings::parse(Field(combination, "trainer")).to_json()).get_keys();
    std::ranges::copy_if(keys, std::back_inserter(valid_keys),
                         [&](const std::string& name) { return !contains(valid_keys, name); });
    if (!contains(keys, key)) continue;
    for (const Json& value : values) {
      combination[key] = value;
      TrainingSettings::parse(Field(combination, path));
    }
    return;
  }
  const Json first = TrainingSettings::parse(Field(combinations[0])).to_json();
  const std::string scope = combinations.size() > 1
                                ? "the models and features of this study"
                                : fmt::format("{} on {}", to_display_string(first["model"]),
                                              to_display_string(first["features"]));
  throw FieldError(path + "." + key, fmt::format("unknown setting '{}' for {}{}", key, scope,
                                                 format_suggestion(key, valid_keys)));
}

}  // namespace

TrainerSpec TrainerSpec::parse(const Field& trainer, const fs::path& base_directory) {
  TrainerSpec spec{.fixed_settings = Json::object()};
  for (const std::string& key : trainer.get_keys()) {
    if (!contains(get_section_keys(), key) && trainer[key].is_present())
      spec.fixed_settings[key] = trainer[key].get_json();
  }
  StringList models = get_model_names();
  models.emplace_back("auto");
  if (trainer["model"].as_enum_index(models) + 1 == models.size())
    spec.fixed_settings.erase("model");

  const Field data = trainer["data"];
  spec.data = parse_data(data, base_directory);
  for (const char* key : {"window", "hop"}) {
    if (!data[key].is_present()) continue;
    if (spec.fixed_settings.contains(key)) {
      data[key].throw_error(fmt::format("is also set as trainer.{}; remove one of the two", key));
    }
    spec.fixed_settings[key] = data[key].get_json();
    // Validate the value here, so that an error has its path in the `data` section.
    TrainingSettings::parse(
        Field({{"model", "linear"}, {key, data[key].get_json()}}, data.get_path()));
  }
  if (trainer["cache"].is_present())
    spec.cache_bytes = trainer["cache"].as_integer(0, 1 << 24) * (1 << 20);
  if (trainer["checkpoint"].is_present())
    spec.checkpoint_seconds = parse_duration(trainer["checkpoint"]);
  if (trainer["device"].is_present()) {
    // The names are in the order of Device; `auto` cannot be an enumerator.
    spec.device = static_cast<Device>(trainer["device"].as_enum_index({"auto", "cpu", "cuda"}));
  }
  spec.refit = trainer["refit"].as_bool(!spec.data.split.is_by_time());
  if (!spec.refit && spec.data.split.folds.size() > 1) {
    trainer["refit"].throw_error(
        "is false, but must be true with `folds`: cross-validation produces no single model to "
        "test");
  }
  return spec;
}

void TrainerSpec::check_space(const Space& space, const Field& section) const {
  if (!fixed_settings.contains("model") && !section["model"].is_present()) {
    section.throw_error("with `model: auto`, omit `space` or give it a parameter `model`");
  }
  StringList unsearchable_keys = get_section_keys();
  unsearchable_keys.insert(unsearchable_keys.end(),
                           {"split", "recordings", "sample_rate", "label", "where", "healthy"});
  for (const Parameter& parameter : space.get_parameters()) {
    const Field field = section[parameter.name];
    if (contains(unsearchable_keys, parameter.name)) {
      field.throw_error("cannot be searched, because it is not a training setting");
    }
    if (parameter.name == "model" && fixed_settings.contains("model"))
      field.throw_error("needs `model: auto` under trainer");
    if (fixed_settings.contains(parameter.name))
      field.throw_error("is also fixed under trainer; remove one of the two");
    if (!contains(get_selector_keys(), parameter.name)) continue;
    // Every selector applies under these settings.
    check_setting(parameter.name, make_probe_values(space, parameter),
                  std::vector(1, Json{{"model", "linear"}, {"features", "envelope"}}),
                  section.get_path());
  }
  const std::vector<Json> combinations = make_selector_combinations(fixed_settings, space);
  for (const auto& [key, value] : fixed_settings.items())
    check_setting(key, std::vector(1, value), combinations, "trainer");
  for (const Parameter& parameter : space.get_parameters()) {
    check_setting(parameter.name, make_probe_values(space, parameter), combinations,
                  section.get_path());
  }
}

TrainingSettings TrainerSpec::resolve_settings(const Json& params) const {
  Json values = fixed_settings;
  if (!fixed_settings.contains("model")) values.emplace("window", kAutoModelWindow);
  values.update(params);
  return TrainingSettings::parse(Field(values));
}

}  // namespace lehr

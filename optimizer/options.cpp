#include "optimizer/options.h"

#include <fmt/format.h>

#include "base/enum_names.h"

namespace lehr {

OptimizerOptions OptimizerOptions::parse(const Field& field) {
  OptimizerOptions options;
  const Field kind = field.get_json().is_string() ? field : field["kind"];
  if (kind.is_present())
    options.kind = static_cast<Kind>(kind.as_enum_index(get_enum_names<Kind>()));
  if (field.get_json().is_string()) return options;

  field.check_keys(Field(options.to_json()).get_keys());
  for (const Field& name : field["without"].get_items()) {
    options.disabled_components.insert(
        static_cast<AnnealComponent>(name.as_enum_index(get_enum_names<AnnealComponent>())));
  }
  if (const Field temperature = field["temperature"]; temperature.is_present()) {
    options.initial_temperature = temperature.as_double();
    if (options.initial_temperature <= 0) {
      temperature.throw_error(
          fmt::format("is {}, but must be above 0", options.initial_temperature));
    }
  }
  if (const Field cooling = field["cooling"]; cooling.is_present()) {
    options.cooling_factor = cooling.as_double();
    if (options.cooling_factor <= 0 || options.cooling_factor > 1) {
      cooling.throw_error(
          fmt::format("is {}, but must be above 0 and at most 1", options.cooling_factor));
    }
  }
  if (field["points"].is_present())
    options.grid_resolution = static_cast<int>(field["points"].as_integer(2, 10000));
  return options;
}

Json OptimizerOptions::to_json() const {
  Json section{{"kind", get_enum_name(kind)}};
  if (kind == Kind::anneal) section["without"] = Json::array();
  for (const AnnealComponent component : disabled_components) {
    section["without"].push_back(get_enum_name(component));
  }
  if (kind == Kind::classic) {
    section.update({{"temperature", initial_temperature}, {"cooling", cooling_factor}});
  }
  if (kind == Kind::grid) section["points"] = grid_resolution;
  return section;
}

}  // namespace lehr

#include "search_spaces/space_parser.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "search_spaces/constraint.h"
#include "search_spaces/unvisited_points.h"

namespace lehr {
namespace {

constexpr std::size_t kMaxParameterCount = 1000;
constexpr std::int64_t kMaxListLength = 100;

/// `noun` names the domain's elements in the error message: "values" or "lengths".
double encode_or_throw(const Field& field, const Json& value, const Domain& domain,
                       const std::string& noun) {
  const auto coordinate = domain.encode_value(value);
  if (!coordinate) {
    field.throw_error(fmt::format("{} is not among the {}: {}", dump_json(value), noun,
                                  domain.format_description()));
  }
  return *coordinate;
}

/// Parses a list's `length`: an integer or `{low, high}`.
Domain parse_length(const Field& field) {
  if (field.get_json().is_object()) field.check_keys({"low", "high"});
  const auto read_bound = [&](const char* key, std::int64_t min_length) {
    return (field.get_json().is_object() ? field[key] : field)
        .as_integer(min_length, kMaxListLength);
  };
  const std::int64_t low = read_bound("low", 0);
  return Domain::make_integer_range(static_cast<double>(low),
                                    static_cast<double>(read_bound("high", low)));
}

/// Assigns axes in topological order: a parameter follows those that its `when` or `length` refers
/// to, regardless of their order in the file.
class SpaceBuilder {
 public:
  explicit SpaceBuilder(const Field& section) : section_(section), names_(section.get_keys()) {}

  Space build() {
    if (names_.size() > kMaxParameterCount) {
      section_.throw_error(
          fmt::format("has {} parameters; the limit is {}", names_.size(), kMaxParameterCount));
    }
    std::vector<Parameter> parameters;
    parameters.reserve(names_.size());
    for (const std::string& name : names_) parameters.push_back(resolve_parameter(name, section_));
    return {std::move(axes_), std::move(parameters)};
  }

 private:
  /// Returns a parameter, adding its axes on first use. Lookup errors are reported at `referrer`.
  const Parameter& resolve_parameter(const std::string& name, const Field& referrer) {
    if (resolved_.contains(name)) return resolved_.at(name);
    if (!contains(names_, name)) {
      referrer.throw_error(fmt::format("'{}' is not a parameter of the space{}", name,
                                       format_suggestion(name, names_)));
    }
    if (!visited_.insert(name).second) {
      referrer.throw_error(fmt::format(
          "circular dependency: '{}' depends on itself through `when` or `length`", name));
    }
    const Field field = section_[name];
    const bool is_list =
        field["type"].as_enum_index({"list", "float", "int", "ordinal", "choice"}) == 0;
    return resolved_[name] = is_list ? add_list(name, field) : add_scalar(name, field);
  }

  Parameter add_scalar(const std::string& name, const Field& field) {
    Axis axis{Domain::parse(field, {"start", "when", "was"}), parse_conditions(field["when"])};
    if (const Field start = field["start"]; start.is_present()) {
      axis.start = encode_or_throw(start, start.get_json(), axis.domain, "values");
    } else if (field.get_json().contains("start")) {
      axis.start = axis.domain.encode_value(nullptr);
    }
    return {.name = name, .axis = add_axis(std::move(axis))};
  }

  Parameter add_list(const std::string& name, const Field& field) {
    field.check_keys({"type", "length", "item", "start", "when", "was"});
    Parameter list{.name = name, .axis = resolve_length_axis(field), .is_list = true};
    list.is_linked = field["length"].get_json().is_string();
    const Domain length_domain = axes_[list.axis].domain;
    const Domain item_domain = Domain::parse(field["item"], {});
    const std::vector<Field> start = field["start"].get_items();
    if (field["start"].is_present()) {
      const double start_length =
          encode_or_throw(field["start"], start.size(), length_domain, "lengths");
      const double shared_length = axes_[list.axis].start.value_or(start_length);
      if (shared_length != start_length) {
        field["start"].throw_error(fmt::format(
            "has length {}, but must match the start of the list whose length it shares, which has "
            "length {}",
            start_length, shared_length));
      }
      axes_[list.axis].start = start_length;
    }
    const auto max_length = static_cast<std::size_t>(length_domain.high);
    for (std::size_t i = 0; i < max_length; ++i) {
      Condition length_condition{list.axis};
      for (std::size_t n = i + 1; n <= max_length; ++n) {
        length_condition.coordinates.push_back(static_cast<double>(n));
      }
      Axis axis{item_domain, {length_condition}};
      if (i < start.size()) {
        axis.start = encode_or_throw(start[i], start[i].get_json(), item_domain, "values");
      }
      list.item_axes.push_back(add_axis(std::move(axis)));
    }
    return list;
  }

  /// Adds a length axis, or returns that of the list which `length` names.
  std::size_t resolve_length_axis(const Field& list) {
    const Field length = list["length"];
    if (!length.get_json().is_string())
      return add_axis({parse_length(length), parse_conditions(list["when"])});
    if (list["when"].is_present()) {
      list["when"].throw_error(
          "not allowed on a list that shares another list's length; it is active whenever that "
          "list is");
    }
    const Parameter& other = resolve_parameter(length.as_string(), length);
    if (!other.is_list) length.throw_error(fmt::format("'{}' is not a list parameter", other.name));
    return other.axis;
  }

  std::vector<Condition> parse_conditions(const Field& when) {
    std::vector<Condition> conditions;
    for (const std::string& name : when.get_keys()) {
      const Field values = when[name];
      const Parameter& parent = resolve_parameter(name, values);
      const Domain& domain = axes_[parent.axis].domain;
      if (parent.is_list || domain.step == 0) {
        values.throw_error(
            "a condition must refer to a choice, an ordinal, an int or a float with a step");
      }
      Condition condition{parent.axis};
      for (const Field& value : values.get_items()) {
        condition.coordinates.push_back(encode_or_throw(value, value.get_json(), domain, "values"));
      }
      if (const auto null_coordinate = domain.encode_value(nullptr);
          null_coordinate && !values.is_present())
        condition.coordinates.push_back(*null_coordinate);
      if (condition.coordinates.empty()) values.throw_error("must list at least one value");
      conditions.push_back(std::move(condition));
    }
    return conditions;
  }

  std::size_t add_axis(Axis axis) {
    axes_.push_back(std::move(axis));
    return axes_.size() - 1;
  }

  Field section_;
  StringList names_;
  std::vector<Axis> axes_;
  std::map<std::string, Parameter> resolved_;
  std::set<std::string> visited_;  // Reaching a visited but unresolved name indicates a cycle.
};

}  // namespace

Space parse_space(const Field& parameters, const Field& constraints) {
  Space space = SpaceBuilder(parameters).build();
  Space::ConstraintList parsed;
  for (const Field& field : constraints.get_items())
    parsed.push_back(std::make_shared<Constraint>(field, parameters.get_keys()));
  space.set_constraints(std::move(parsed));
  return space;
}

Point parse_point(const Space& space, const Field& field) {
  StringList names;
  for (const Parameter& parameter : space.get_parameters()) {
    names.push_back(parameter.name);
    const Field value = field[parameter.name];
    if (!value.is_present()) continue;
    const Domain& domain = space.get_axes()[parameter.axis].domain;
    encode_or_throw(value, parameter.is_list ? Json(value.get_items().size()) : value.get_json(),
                    domain, parameter.is_list ? "lengths" : "values");
    if (parameter.item_axes.empty()) continue;
    for (const Field& item : value.get_items()) {
      encode_or_throw(item, item.get_json(), space.get_axes()[parameter.item_axes[0]].domain,
                      "values");
    }
  }
  field.check_keys(names);
  std::optional<Point> point = space.encode_with_defaults(field.get_json());
  if (!point) {
    field.throw_error(
        "invalid point: every key must have a value, a list parameter must be given as a list, and "
        "lists that share a length must be equally long");
  }
  const Json active_params = space.decode_point(*point);
  for (const std::string& name : field.get_keys()) {
    if (!active_params.contains(name)) {
      field[name].throw_error("is inactive at this point, because its `when` condition is not met");
    }
  }
  return std::move(*point);
}

void check_feasible(const Space& space, const Field& section) {
  const Point start = space.get_start_point();
  const auto violation = space.find_violation(start);
  if (!violation) return;
  if (space.get_axes().empty()) section.throw_error(*violation);
  const std::string params = dump_json(space.decode_point(start));
  const bool is_start_explicit =
      std::ranges::all_of(space.get_parameters(), [&](const Parameter& parameter) {
        return start[parameter.axis] == kInactive || section[parameter.name]["start"].is_present();
      });
  if (is_start_explicit) {
    section.throw_error(fmt::format("the start point {} is infeasible: {}", params, *violation));
  }
  Random random(0);
  if (!UnvisitedPoints(space).sample_point(random)) {
    section.throw_error(fmt::format("no feasible point was found; at {}: {}", params, *violation));
  }
}

}  // namespace lehr

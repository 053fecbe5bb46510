#include "studies/config/study.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"
#include "search_spaces/feasible_grid_iterator.h"
#include "search_spaces/space_parser.h"
#include "studies/backend/trial_backend.h"
#include "studies/config/argument_syntax.h"
#include "studies/inputs/input_set.h"

namespace lehr {
namespace {

constexpr int kDefaultTrialCount = 100;
constexpr int kMaxTrialCount = 100'000'000;
constexpr int kMaxWorkerCount = 4096;
constexpr int kDefaultSeedCount = 3;
constexpr std::size_t kMaxNameBytes = 200;
constexpr std::size_t kMaxGridPoints = 1'000'000;
constexpr std::size_t kMaxGridValues = 30'000'000;

/// A grid search without a budget evaluates every point, so the grid's size must be bounded.
void check_grid_size(const Field& budget_field, const Study& study) {
  FeasibleGridIterator grid(study.space, study.optimizer.grid_resolution);
  const std::size_t max_count =
      std::min(kMaxGridPoints, kMaxGridValues / (study.space.get_axes().size() + 1));
  std::size_t point_count = 0;
  while (point_count <= max_count && grid.get_next_point()) ++point_count;
  if (point_count > max_count) {
    budget_field.throw_error(
        fmt::format("is required because the grid has over {} points", max_count));
  }
}

Budget parse_budget(const Field& field, const Study& study) {
  field.check_keys({"trials", "time"});
  Budget budget;
  if (field["trials"].is_present())
    budget.max_trials = field["trials"].as_integer(1, kMaxTrialCount);
  if (field["time"].is_present()) budget.max_seconds = parse_duration(field["time"]);
  if (budget.max_trials || budget.max_seconds || study.program.kind == ProgramConfig::Kind::caller)
    return budget;
  if (study.optimizer.kind == OptimizerOptions::Kind::grid && !study.is_dynamic) {
    check_grid_size(field, study);
  } else {
    budget.max_trials = kDefaultTrialCount;
  }
  return budget;
}

StopConfig parse_stop_config(const Field& field) {
  field.check_keys({"target", "patience"});
  StopConfig stop;
  if (field["target"].is_present()) stop.target = field["target"].as_double();
  if (field["patience"].is_present())
    stop.no_improvement_limit = field["patience"].as_integer(1, kMaxTrialCount);
  return stop;
}

PruningOptions parse_pruning_options(const Field& field, const Study& study) {
  PruningOptions options = PruningOptions::parse(field);
  // A learning curve predicts only one objective, and the published classic algorithm never prunes.
  if (study.objectives.size() > 1 || study.optimizer.kind == OptimizerOptions::Kind::classic)
    options.is_enabled = false;
  return options;
}

ConfirmConfig parse_confirm_config(const Field& field, bool is_enabled_by_default) {
  ConfirmConfig confirm{.seed_count = kDefaultSeedCount};
  if (!field.get_json().is_object())
    return field.as_bool(is_enabled_by_default) ? confirm : ConfirmConfig{};
  field.check_keys({"top", "seeds"});
  if (field["top"].is_present())
    confirm.candidate_count = static_cast<int>(field["top"].as_integer(1, 1000));
  if (field["seeds"].is_present())
    confirm.seed_count = static_cast<int>(field["seeds"].as_integer(1, 1000));
  return confirm;
}

std::string parse_name(const Field& field) {
  std::string name = field.as_string();
  if (name.empty() || name.size() > kMaxNameBytes || name == "." || name == ".." ||
      name.find('/') != std::string::npos || sanitize_text(name) != name) {
    field.throw_error(fmt::format(
        "'{:.60}' is not a valid directory name; expected 1 to {} bytes of printable text without "
        "'/'",
        sanitize_text(name), kMaxNameBytes));
  }
  return name;
}

void check_result_file(const Field& field, const Study& study) {
  const std::string& file = study.program.result.file;
  if (study.worker_count > 1 && !file.empty() && file.find('{') == std::string::npos) {
    field.throw_error(
        fmt::format("would be shared by concurrent trials, because workers is {}; add "
                    "{{trial_dir}} to the path",
                    study.worker_count));
  }
}

void check_space_kind(const Field& root) {
  const ProgramConfig::Kind kind = ProgramConfig::parse_kind(root);
  const Field space = root["space"];
  if (!space.is_present())
    space.throw_error("is missing; expected a map of the parameters to tune");
  if (!space.get_json().is_string()) return;
  if (!has_dynamic_space(root)) {
    space.throw_error(
        fmt::format("is '{:.60}', expected a map of parameters or 'dynamic'", space.as_string()));
  }
  if (kind != ProgramConfig::Kind::worker && kind != ProgramConfig::Kind::caller) {
    space.throw_error(fmt::format(
        "'dynamic' requires `worker`, because a `{}` cannot request parameters; declare them",
        get_enum_name(kind)));
  }
  if (!root["constraints"].get_items().empty()) {
    root["constraints"].throw_error(
        "not allowed with `space: dynamic`; compute a range from the earlier values, or use "
        "`limits`");
  }
}

void parse_queue(const Field& field, Study& study) {
  for (const Field& point : field.get_items()) {
    if (!study.is_dynamic) {
      study.queue.push_back(parse_point(study.space, point));
    } else if (point.get_json().is_object()) {
      study.queued_params.push_back(point.get_json());
    } else {
      point.throw_error(fmt::format("is {:.60}, expected a map of parameter names to values",
                                    dump_json(point.get_json())));
    }
  }
}

Json make_definition(Json tree, const Study& study) {
  tree["seed"] = study.seed;
  tree["budget"] = {{"trials", to_json_or_null(study.budget.max_trials)},
                    {"time", to_json_or_null(study.budget.max_seconds)}};
  tree["workers"] = study.worker_count;
  tree["objective"] = to_json(study.objectives);
  tree["optimizer"] = study.optimizer.to_json();
  tree["prune"] = study.pruning.to_json();
  tree["confirm"] = false;
  if (study.confirm.seed_count > 0) {
    tree["confirm"] = {{"top", study.confirm.candidate_count}, {"seeds", study.confirm.seed_count}};
  }
  tree["reproducible"] = study.is_reproducible;
  return tree;
}

}  // namespace

Study parse_study(const Json& tree, const fs::path& working_directory) {
  const Field root(tree);
  StringList keys = ProgramConfig::get_keys();
  keys.insert(keys.begin(), {"name", "seed", "budget", "workers", "objective", "optimizer", "prune",
                             "confirm", "reproducible", "space", "constraints", "limits", "queue",
                             "warm_start", "stop", "fingerprint", "annotation"});
  root.check_keys(keys);
  Study study{.name = parse_name(root["name"]), .working_directory = working_directory};
  check_space_kind(root);
  study.program = ProgramConfig::parse(root, working_directory);
  study.backend = make_backend(study.program.kind);
  const BackendTraits& traits = study.backend->get_traits();
  if (root["seed"].is_present()) study.seed = root["seed"].as_integer(0);
  if (root["workers"].is_present()) {
    study.worker_count = static_cast<int>(root["workers"].as_integer(1, kMaxWorkerCount));
  }
  study.is_dynamic = has_dynamic_space(root);
  if (!study.is_dynamic) study.space = parse_space(root["space"], root["constraints"]);
  study.optimizer = OptimizerOptions::parse(root["optimizer"]);
  study.budget = parse_budget(root["budget"], study);
  study.stop = parse_stop_config(root["stop"]);
  study.objectives = parse_objectives(root["objective"], traits);
  check_result_file(root["result"]["file"], study);
  study.inputs = std::make_shared<const InputSet>(find_inputs(study, root));
  study.checksums = compute_input_checksums(*study.inputs, working_directory);
  study.program.argument_syntax =
      detect_argument_syntax(study.program.arguments, study.checksums, working_directory);
  for (const Field& limit : root["limits"].get_items()) study.limits.emplace_back(limit);
  if (study.optimizer.kind == OptimizerOptions::Kind::classic && study.objectives.size() > 1) {
    root["objective"].throw_error(
        fmt::format("has {} objectives, but the classic optimizer supports only one; use anneal",
                    study.objectives.size()));
  }
  parse_queue(root["queue"], study);
  if (root["warm_start"].is_present()) {
    study.warm_start_directory =
        (working_directory / root["warm_start"].as_string()).lexically_normal();
  }
  study.pruning = parse_pruning_options(root["prune"], study);
  study.confirm = parse_confirm_config(
      root["confirm"], traits.confirm_by_default && !study.space.get_axes().empty());
  study.is_reproducible = root["reproducible"].as_bool(false);
  study.definition = make_definition(tree, study);
  return study;
}

void check_space_and_queue(const Study& study) {
  if (study.is_dynamic) return;
  const Field root(study.definition);
  check_feasible(study.space, root["space"]);
  const std::vector<Field> queue_fields = root["queue"].get_items();
  for (std::size_t i = 0; i < queue_fields.size(); ++i) {
    if (const auto violation = study.space.find_violation(study.queue[i]))
      queue_fields[i].throw_error("invalid point: " + *violation);
  }
}

}  // namespace lehr

#include "integration/trainer_study.h"

#include <fmt/format.h>

#include <ranges>

#include "integration/trainer_devices.h"
#include "integration/workload_estimate.h"
#include "trainers/signals/windows.h"
#include "trainers/spec/default_space.h"
#include "trainers/spec/resource_estimates.h"

namespace lehr {
namespace {

constexpr std::size_t kMaxWarningCount = 5;
constexpr double kRefitCostMargin = 1.1;

/// Sets `space`, appends to `constraints`, and returns the default space's initial points.
std::vector<Json> add_default_space(Json& tree, const TrainerSpec& spec,
                                    const DatasetInfo& dataset) {
  const DefaultSpace defaults = make_default_space(spec.fixed_settings, dataset);
  StringList constraints;
  for (const Field& constraint : Field(tree)["constraints"].get_items())
    constraints.push_back(constraint.as_string());
  constraints.insert(constraints.end(), defaults.constraints.begin(), defaults.constraints.end());
  tree["space"] = defaults.space;
  if (!constraints.empty()) tree["constraints"] = constraints;
  return defaults.queued_points;
}

/// Appends to the user's queue those of `points` that are valid and not yet queued.
void enqueue_points(Study& study, const std::vector<Json>& points) {
  Json queue = Json::array();
  for (const Point& point : study.queue) queue.push_back(study.space.decode_point(point));
  for (const Json& params : points) {
    const std::optional<Point> point = study.space.encode_with_defaults(params);
    if (!point || study.space.find_violation(*point) || std::ranges::count(study.queue, *point) > 0)
      continue;
    study.queue.push_back(*point);
    queue.push_back(study.space.decode_point(*point));
    study.definition["queue"] = queue;
  }
}

Space::PointValidator make_shape_validator(TrainerSpec spec, DatasetInfo dataset) {
  return [spec = std::move(spec),
          dataset = std::move(dataset)](const Json& params) -> std::optional<std::string> {
    try {
      const TrainingSettings settings = spec.resolve_settings(params);
      check_data_compatibility(dataset, settings);
      make_architecture(settings, dataset.channel_count, dataset.class_count);
      return std::nullopt;
    } catch (const InputError& error) {
      return error.what();
    }
  };
}

/// The estimator returns the maximum double for an invalid architecture.
TrialBackend::CostEstimator make_cost_estimator(TrainerSpec spec, DatasetInfo dataset) {
  return [spec = std::move(spec), dataset = std::move(dataset)](const Json& params) {
    try {
      const TrainingSettings settings = spec.resolve_settings(params);
      const Architecture architecture =
          make_architecture(settings, dataset.channel_count, dataset.class_count);
      return estimate_window_cost(architecture, settings.batch_size) * settings.epochs /
             settings.hop;
    } catch (const InputError&) {
      return std::numeric_limits<double>::max();
    }
  };
}

void check_metric_names(const Field& root) {
  const StringList metric_names = get_metric_names();
  for (const Field& objective : root["objective"].get_items()) {
    if (objective["metric"].is_present()) objective["metric"].as_enum_index(metric_names);
  }
  for (const Field& limit : root["limits"].get_items()) {
    const std::string metric = MetricLimit(limit).get_metric();
    if (contains(metric_names, metric)) continue;
    limit.throw_error(fmt::format("unknown trainer metric '{}'{}", metric,
                                  format_suggestion(metric, metric_names)));
  }
}

/// Returns the ratio of the training samples of a refit to those of a trial, with a margin.
double estimate_refit_cost(const DatasetSummary& summary, int fold_count) {
  std::map<SplitPart, double> sample_counts;
  for (const DatasetSummary::SegmentInfo& segment : summary.segments)
    sample_counts[segment.part] += static_cast<double>(segment.sample_count);
  const double train_count = sample_counts[SplitPart::train];
  const double validation_count = sample_counts[SplitPart::validation];
  return kRefitCostMargin * (train_count + validation_count) /
         (fold_count * train_count + (fold_count - 1) * validation_count);
}

/// Returns the memory of one worker's recordings and feature cache.
double estimate_data_bytes(const TrainerSpec& spec, const DatasetSummary& summary) {
  double sample_count = 0;
  for (const DatasetSummary::SegmentInfo& segment : summary.segments)
    sample_count += static_cast<double>(segment.sample_count);
  return (sample_count * summary.dataset_info.channel_count * sizeof(float)) +
         static_cast<double>(spec.cache_bytes);
}

StringList format_data_notes(const DataPlan& plan, const DatasetSummary& summary,
                             const TrainingSettings& settings) {
  const auto count_windows = [&](SplitPart part) {
    return count_segment_windows(summary, part, settings);
  };
  const std::string search_windows =
      plan.fold_count > 1
          ? fmt::format("{} training and {} validation over {} folds",
                        count_training_windows(summary, settings),
                        count_windows(SplitPart::validation), plan.fold_count)
          : fmt::format("{} training, {} validation", count_windows(SplitPart::train),
                        count_windows(SplitPart::validation));
  return {
      fmt::format("data: {}, {} at {} Hz", format_count(std::ssize(plan.recordings), "recording"),
                  format_count(summary.dataset_info.channel_count, "channel"),
                  plan.resampling.target_rate),
      fmt::format("{} classes: {:.300}", plan.class_names.size(), join(plan.class_names)),
      fmt::format("windows: {}, {} test; {} samples each", search_windows,
                  count_windows(SplitPart::test), settings.window)};
}

/// When the default space searches over `features`, an invalid rpm or fault order column is an
/// error, because it would silently remove the envelope features from the space.
void check_kinematics(const DataPlan& plan, StringList& notes) {
  const auto& cells = plan.recordings[0].recording.cells;
  const DatasetInfo& dataset = plan.dataset_info;
  if (cells.contains("rpm") && !dataset.missing_rpm_reason.empty()) {
    throw InputError(dataset.missing_rpm_reason +
                     "; or set trainer.features to features that need no rpm");
  }
  if ((cells.contains("bpfo") || cells.contains("balls")) &&
      !dataset.missing_fault_orders_reason.empty())
    throw InputError(dataset.missing_fault_orders_reason + "; or set trainer.features");
  if (!cells.contains("rpm")) {
    notes.emplace_back(
        "the table has no rpm column, so the search omits the envelope features, which generalize "
        "best to other machines");
  }
}

/// Leaves `worker_gpus` to assign_devices().
TrainerBackendConfig make_backend_config(const Study& study, const Json& trainer_section,
                                         const TrainerSpec& spec, const DatasetSummary& summary,
                                         int fold_count) {
  TrainerBackendConfig config;
  config.setup = {
      {"study", study.name}, {"trainer", trainer_section}, {"checksums", study.checksums}};
  config.refit_cost = spec.refit ? estimate_refit_cost(summary, fold_count) : 0;
  config.resolve_settings = [directory = study.working_directory](const Json& definition,
                                                                  const Json& params) {
    return TrainerSpec::parse(Field(definition)["trainer"], directory)
        .resolve_settings(params)
        .to_json();
  };
  return config;
}

}  // namespace

LoadedStudy load_trainer_study(Json tree, const fs::path& working_directory) {
  const TrainerSpec spec = TrainerSpec::parse(Field(tree)["trainer"], working_directory);
  const DataPlan plan = make_data_plan(spec.data);
  const DatasetSummary summary = scan_dataset(plan);
  const bool has_explicit_space = !tree["space"].is_null();
  const std::vector<Json> initial_points =
      has_explicit_space ? std::vector<Json>()
                         : add_default_space(tree, spec, summary.dataset_info);

  const Field root(tree);
  Study study = parse_study(tree, working_directory);
  spec.check_space(study.space, root["space"]);
  check_metric_names(root);
  study.space.add_validator(make_shape_validator(spec, summary.dataset_info));
  if (study.optimizer.kind == OptimizerOptions::Kind::anneal) enqueue_points(study, initial_points);
  study.checksums = summary.checksums;
  study.checksums[spec.data.recordings_path.filename().string()] =
      compute_sha256(read_file(spec.data.recordings_path));

  TrainerBackendConfig config =
      make_backend_config(study, tree["trainer"], spec, summary, plan.fold_count);
  const TrainingSettings start_settings =
      spec.resolve_settings(study.space.decode_point(study.space.get_start_point()));
  // The other models spend most of their time on features, which may be cached.
  if (spec.fixed_settings.contains("model") && is_convolutional(start_settings.model))
    config.estimate_cost = make_cost_estimator(spec, summary.dataset_info);
  const std::string device_description = assign_devices(
      study, config, spec.device, root["workers"].is_present(),
      [&] { return estimate_workload(study, spec, summary, plan.fold_count); },
      estimate_data_bytes(spec, summary));
  study.backend = std::make_shared<TrainerBackend>(std::move(config));

  StringList notes = format_data_notes(plan, summary, start_settings);
  if (!has_explicit_space && root["space"]["features"].is_present()) check_kinematics(plan, notes);
  for (const std::string& warning : summary.warnings | std::views::take(kMaxWarningCount))
    notes.push_back("warning: " + warning);
  if (summary.warnings.size() > kMaxWarningCount)
    notes.emplace_back("`lehr data inspect` lists all warnings");
  notes.push_back("split: " + spec.data.split.format_description());
  notes.push_back("device: " + device_description);
  return {.study = std::move(study), .notes = std::move(notes)};
}

}  // namespace lehr

#include "integration/workload_estimate.h"

#include "search_spaces/grid_iterator.h"
#include "trainers/signals/windows.h"
#include "trainers/spec/resource_estimates.h"

namespace lehr {
namespace {

constexpr int kSampleCount = 32;

struct SampledNetwork {
  TrainingSettings settings;
  double step_cost = 0;
  double trial_cost = 0;
  double trial_bytes = 0;
};

SampledNetwork estimate_network(const TrainingSettings& settings, const DatasetSummary& summary,
                                int fold_count) {
  const Architecture architecture = make_architecture(settings, summary.dataset_info.channel_count,
                                                      summary.dataset_info.class_count);
  // With folds, the validation windows are also trained on, at the training hop.
  const std::size_t window_count = count_segment_windows(summary, SplitPart::train, settings) +
                                   count_segment_windows(summary, SplitPart::validation, settings) *
                                       (fold_count > 1 ? settings.window / settings.hop : 1);
  const double window_cost = estimate_window_cost(architecture, settings.batch_size);
  return {settings, window_cost * settings.batch_size,
          window_cost * static_cast<double>(window_count) * settings.epochs * fold_count,
          fold_count * estimate_gpu_bytes(architecture, settings.batch_size, window_count)};
}

/// Returns the trial budget, limited by the size of a small discrete space, or 0 for no limit.
int count_max_trials(const Study& study) {
  constexpr int kMaxPointCount = 1000;
  const bool is_grid = study.optimizer.kind == OptimizerOptions::Kind::grid;
  GridIterator grid(study.space, is_grid ? study.optimizer.grid_resolution : kMaxPointCount);
  int point_count = 0;
  while (point_count < kMaxPointCount && grid.get_next_point()) ++point_count;
  if (point_count == kMaxPointCount) return study.budget.max_trials.value_or(0);
  return std::min(point_count, study.budget.max_trials.value_or(point_count));
}

}  // namespace

Workload estimate_workload(const Study& study, const TrainerSpec& spec,
                           const DatasetSummary& summary, int fold_count) {
  Workload workload{.channel_count = summary.dataset_info.channel_count,
                    .class_count = summary.dataset_info.class_count,
                    .trial_count = count_max_trials(study),
                    .max_seconds = study.budget.max_seconds.value_or(0)};
  std::vector<SampledNetwork> networks;
  int valid_count = 0;
  Random random(0);
  for (int i = 0; i < kSampleCount; ++i) {
    const Point point = i == 0 ? study.space.get_start_point() : study.space.sample_point(random);
    if (study.space.find_violation(point)) continue;
    ++valid_count;
    const TrainingSettings settings = spec.resolve_settings(study.space.decode_point(point));
    if (is_network(settings.model))
      networks.push_back(estimate_network(settings, summary, fold_count));
  }
  if (networks.empty()) return workload;

  std::ranges::sort(networks, {}, &SampledNetwork::step_cost);
  const SampledNetwork& median = networks[(networks.size() - 1) / 2];
  workload.settings = median.settings.to_json();
  workload.has_only_networks = std::ssize(networks) == valid_count;
  workload.trial_bytes = median.trial_bytes;
  for (const SampledNetwork& network : networks)
    workload.steps_per_trial += network.trial_cost / median.step_cost / valid_count;
  return workload;
}

}  // namespace lehr

#include "studies/scheduler/posterior_selection.h"

#include <algorithm>
#include <set>

#include "optimizer/noise_model.h"

namespace lehr {
namespace {

bool supports_noise_model(const Study& study) {
  return study.objectives.size() == 1 && !study.is_dynamic;
}

int count_search_repeats(StudyReader& reader) {
  return reader.run_user_query("SELECT count(*) FROM trials WHERE generator = 'repeat'").rows[0][0];
}

void add_run_loss(PointSamples& sample, const Outcome& outcome, Goal goal) {
  if (outcome.state != RunState::complete || !outcome.value) return;
  sample.losses.push_back(to_loss(goal, *outcome.value));
  sample.is_eligible = sample.is_eligible && !outcome.violates_limit;
}

/// Groups the complete trials by point, in the order of their numbers.
std::vector<PointSamples> read_point_samples(const Study& study, StudyReader& reader) {
  const Goal goal = study.get_primary_objective().goal;
  std::vector<PointSamples> samples;
  for (const Trial& trial : reader.read_trials()) {
    std::optional<Point> point = study.space.encode_params(trial.params);
    if (trial.exclusion || trial.run.outcome.state != RunState::complete || !point) continue;
    auto sample = trial.generator == GeneratorKind::repeat
                      ? std::ranges::find(samples, *point, &PointSamples::point)
                      : samples.end();
    if (sample == samples.end())
      sample = samples.insert(sample, PointSamples{std::move(*point), trial.get_number()});
    add_run_loss(*sample, trial.run.outcome, goal);
  }
  return samples;
}

/// Returns whether the two best trials have equal values, so that tie-breakers rank them.
bool has_tie_for_best(const std::vector<Trial>& trials) {
  return trials.size() > 1 && trials[0].run.outcome.value == trials[1].run.outcome.value;
}

/// Returns the first `max_count` of `trials` that have distinct parameters.
std::vector<Trial> take_distinct_trials(std::vector<Trial> trials, int max_count) {
  std::vector<Trial> distinct;
  std::set<std::string> seen_params;
  for (Trial& trial : trials) {
    if (std::ssize(distinct) < max_count && seen_params.insert(dump_json(trial.params)).second)
      distinct.push_back(std::move(trial));
  }
  return distinct;
}

}  // namespace

Finalists select_finalists(const Study& study, StudyReader& reader, int max_count) {
  const int repeat_count = count_search_repeats(reader);
  std::vector<Trial> trials = reader.read_best_trials(max_count + repeat_count);
  const bool may_be_noisy = repeat_count > 0 || (max_count > 1 && !has_tie_for_best(trials));
  std::vector<PointSamples> samples;
  if (may_be_noisy && supports_noise_model(study)) samples = read_point_samples(study, reader);
  const bool is_noise_proved = has_differing_repeats(samples);
  const std::optional<NoiseModel> model =
      is_noise_proved || repeat_count == 0 ? NoiseModel::fit(study.space, samples) : std::nullopt;

  std::optional<double> estimate;
  if (model && !trials.empty() && (is_noise_proved || model->has_significant_noise())) {
    std::vector<Trial> ranked_trials;
    for (const std::size_t index : model->rank_samples()) {
      if (is_noise_proved && !estimate)
        estimate = to_loss(study.get_primary_objective().goal, model->estimate_loss(index));
      if (std::ssize(ranked_trials) == max_count) break;
      ranked_trials.push_back(reader.read_trial(model->get_samples()[index].trial_number));
    }
    trials.insert(trials.begin() + (is_noise_proved ? 0 : 1), ranked_trials.begin(),
                  ranked_trials.end());
  }
  return {take_distinct_trials(std::move(trials), max_count), estimate};
}

std::optional<TrialEstimate> select_by_posterior_mean(const Study& study, StudyReader& reader,
                                                      const std::vector<Run>& repeats) {
  if (!supports_noise_model(study)) return std::nullopt;
  const Goal goal = study.get_primary_objective().goal;
  std::vector<PointSamples> samples = read_point_samples(study, reader);
  std::set<int> finalist_numbers;
  for (const Run& repeat : repeats) {
    const auto sample = std::ranges::find(samples, repeat.id.trial, &PointSamples::trial_number);
    if (sample == samples.end()) return std::nullopt;
    add_run_loss(*sample, repeat.outcome, goal);
    finalist_numbers.insert(repeat.id.trial);
  }
  if (!has_differing_repeats(samples)) return std::nullopt;
  const std::optional<NoiseModel> model = NoiseModel::fit(study.space, samples);
  if (!model) return std::nullopt;

  std::vector<std::size_t> ranking = model->rank_samples();
  std::erase_if(ranking, [&](std::size_t index) {
    return !finalist_numbers.contains(model->get_samples()[index].trial_number);
  });
  // A finalist that the model omits could not win.
  if (ranking.empty() || ranking.size() < finalist_numbers.size()) return std::nullopt;
  return TrialEstimate{model->get_samples()[ranking[0]].trial_number,
                       to_loss(goal, model->estimate_loss(ranking[0]))};
}

}  // namespace lehr

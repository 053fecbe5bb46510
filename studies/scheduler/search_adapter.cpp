#include "studies/scheduler/search_adapter.h"

#include <fmt/format.h>

#include <map>
#include <stdexcept>
#include <utility>

#include "optimizer/dynamic_search.h"
#include "search_spaces/suggestion.h"
#include "studies/backend/suggestions.h"
#include "studies/backend/trial_backend.h"

namespace lehr {
namespace {

Trial make_trial_record(const Proposal& proposal, Goal goal, std::size_t curve_count) {
  Trial trial{.run = {.id = {proposal.number}},
              .parent = proposal.parent,
              .temperature = proposal.temperature,
              .known_curve_count = static_cast<int>(curve_count),
              .generator = proposal.generator};
  if (proposal.prune_threshold) trial.prune_threshold = to_loss(goal, *proposal.prune_threshold);
  return trial;
}

/// The result has no `point`.
Proposal restore_proposal(const Trial& trial, Goal goal) {
  Proposal proposal{.number = trial.get_number(),
                    .parent = trial.parent,
                    .temperature = trial.temperature,
                    .generator = trial.generator};
  if (trial.prune_threshold) proposal.prune_threshold = to_loss(goal, *trial.prune_threshold);
  return proposal;
}

/// Discrete annealing finds no improvement while it is hot, so `stop.patience` would end it there.
OptimizerOptions get_optimizer_options(const Study& study) {
  OptimizerOptions options = study.optimizer;
  if (study.stop.no_improvement_limit)
    options.disabled_components.insert(AnnealComponent::neighbors);
  return options;
}

OptimizationProblem make_problem(const Study& study, StudyStore& store) {
  OptimizationProblem problem{&study.space, static_cast<std::uint64_t>(study.seed),
                              study.get_primary_objective().goal, study.queue};
  problem.allows_repeats = !study.backend->get_traits().produces_model;
  if (const TrialBackend::CostEstimator estimate_cost = study.backend->get_cost_estimator()) {
    problem.cost_estimator = [&study, estimate_cost](const Point& point) {
      return estimate_cost(study.space.decode_point(point));
    };
  }
  for (const Json& params : store.read_warm_start_points()) {
    if (auto point = study.space.encode_with_defaults(params))
      problem.queued_points.push_back(std::move(*point));
  }
  return problem;
}

class DeclaredSpaceAdapter final : public SearchAdapter {
 public:
  DeclaredSpaceAdapter(const Study& study, StudyStore& store)
      : space_(&study.space),
        goal_(study.get_primary_objective().goal),
        optimizer_(make_optimizer(get_optimizer_options(study), make_problem(study, store))),
        pruner_(study.space, study.pruning) {}

  std::optional<Trial> propose_trial(int trial_number, const BudgetStatus& budget) override {
    std::optional<Proposal> proposal = optimizer_->ask(trial_number, budget);
    if (!proposal) return std::nullopt;
    Trial trial = make_trial_record(*proposal, goal_, pruner_.get_curve_count());
    trial.params = space_->decode_point(proposal->point);
    optimizer_->mark_pending(proposals_[trial_number] = std::move(*proposal));
    return trial;
  }

  bool is_exhausted() const override { return true; }

  void check_trial(const Trial& trial) const override {
    const Point point = encode_params(trial.params);
    if (const std::optional<std::string> violation = space_->find_violation(point)) {
      throw InputError(
          fmt::format("invalid parameters {}: {}", dump_json(trial.params), *violation));
    }
  }

  void restore_trial(const Trial& trial) override {
    Proposal& proposal = proposals_[trial.get_number()] = restore_proposal(trial, goal_);
    proposal.point = encode_params(trial.params);
    optimizer_->mark_pending(proposal);
  }

  Json suggest_value(int /*trial_number*/, const std::string& /*name*/,
                     const Json& /*distribution*/) override {
    throw std::logic_error("suggest_value() requires a dynamic space");
  }

  void restart_trial(int /*trial_number*/) override {}

  const Pruner* get_pruner() const override { return &pruner_; }

  Proposal get_proposal(int trial_number) const override { return proposals_.at(trial_number); }

  void reopen_trial(Proposal proposal) override {
    const int trial_number = proposal.number;
    proposals_[trial_number] = std::move(proposal);
  }

  std::optional<EarlyStop> decide_stop(int trial_number, const LearningCurve& curve,
                                       std::optional<double> reported_progress,
                                       std::size_t curve_count, bool can_pause) override {
    return pruner_.decide_stop(proposals_.at(trial_number), curve, reported_progress, curve_count,
                               can_pause);
  }

  std::optional<bool> tell(int trial_number, TrialResult result, const LearningCurve& curve,
                           double loss_penalty) override {
    const Proposal proposal = std::move(proposals_.extract(trial_number).mapped());
    if (result.is_complete()) {
      pruner_.add_curve(proposal.point, curve, result.losses[0]);
      result.losses[0] += loss_penalty;
    }
    return optimizer_->tell(proposal, result);
  }

 private:
  Point encode_params(const Json& params) const {
    std::optional<Point> point = space_->encode_params(params);
    if (!point) {
      throw InputError(
          fmt::format("the parameters {} are outside the search space", dump_json(params)));
    }
    return std::move(*point);
  }

  const Space* space_;
  Goal goal_;
  std::unique_ptr<Optimizer> optimizer_;
  Pruner pruner_;
  std::map<int, Proposal> proposals_;  // Of the pending trials.
};

class DynamicSpaceAdapter final : public SearchAdapter {
 public:
  DynamicSpaceAdapter(const Study& study, StudyStore& store)
      : store_(&store),
        goal_(study.get_primary_objective().goal),
        search_(get_optimizer_options(study), {.seed = static_cast<std::uint64_t>(study.seed),
                                               .goal = goal_,
                                               .queued_params = study.queued_params,
                                               .warm_start_params = store.read_warm_start_points(),
                                               .pruning = study.pruning,
                                               .allows_repeats = true}),
        is_program_changed_(store.has_change_after_last_trial()) {}

  std::optional<Trial> propose_trial(int trial_number, const BudgetStatus& budget) override {
    // Only a trial can show whether an edit has extended an exhausted space.
    std::optional<DynamicProposal> proposal =
        search_.ask(trial_number, budget, std::exchange(is_program_changed_, false));
    if (!proposal) return std::nullopt;
    Trial trial = make_trial_record(*proposal, goal_, search_.get_curve_count());
    trial.params = trial.distributions = Json::object();
    search_.mark_pending(*proposal);
    trial.plan = std::move(proposal->plan);
    return trial;
  }

  bool is_exhausted() const override { return search_.is_exhausted(); }

  void check_trial(const Trial& trial) const override {
    for (const auto& [name, value] : trial.params.items()) {
      if (!trial.distributions.contains(name))
        throw InputError(fmt::format("parameter '{:.60}' has no distribution", name));
    }
    for (const auto& [name, distribution] : trial.distributions.items()) {
      if (!trial.params.contains(name))
        throw InputError(fmt::format("parameter '{:.60}' has no value", name));
      ParameterRequest::parse(name, remove_annotation(distribution));
    }
  }

  void restore_trial(const Trial& trial) override {
    const int trial_number = trial.get_number();
    search_.mark_pending({restore_proposal(trial, goal_), store_->read_plan(trial_number)});
    // An unfinished trial requests its parameters again.
    if (!is_finished(trial.run.outcome.state)) return;
    for (const auto& [name, distribution] : trial.distributions.items())
      search_.set_value(trial_number, name, remove_annotation(distribution), trial.params.at(name));
  }

  Json suggest_value(int trial_number, const std::string& name, const Json& distribution) override {
    return search_.suggest(trial_number, name, distribution);
  }

  void end_replay() override { search_.end_replay(); }

  void restart_trial(int trial_number) override { search_.restart_trial(trial_number); }

  const Pruner* get_pruner() const override { return nullptr; }

  Proposal get_proposal(int /*trial_number*/) const override {
    throw std::logic_error("get_proposal() requires a declared space");
  }

  void reopen_trial(Proposal /*proposal*/) override {
    throw std::logic_error("reopen_trial() requires a declared space");
  }

  std::optional<EarlyStop> decide_stop(int trial_number, const LearningCurve& curve,
                                       std::optional<double> reported_progress,
                                       std::size_t curve_count, bool /*can_pause*/) override {
    const auto forecast =
        search_.forecast_if_prunable(trial_number, curve, reported_progress, curve_count);
    return forecast ? std::optional(EarlyStop{*forecast}) : std::nullopt;
  }

  // Only the built-in trainer has a loss penalty, and its space is declared.
  std::optional<bool> tell(int trial_number, TrialResult result, const LearningCurve& curve,
                           double /*loss_penalty*/) override {
    return search_.tell(trial_number, result, curve);
  }

 private:
  StudyStore* store_;
  Goal goal_;
  DynamicSearch search_;
  bool is_program_changed_;
};

}  // namespace

std::unique_ptr<SearchAdapter> make_search_adapter(const Study& study, StudyStore& store) {
  if (study.is_dynamic) return std::make_unique<DynamicSpaceAdapter>(study, store);
  return std::make_unique<DeclaredSpaceAdapter>(study, store);
}

}  // namespace lehr

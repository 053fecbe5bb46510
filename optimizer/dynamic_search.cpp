#include "optimizer/dynamic_search.h"

#include <algorithm>
#include <deque>

#include "optimizer/dynamic_model.h"
#include "search_spaces/request_trie.h"

namespace lehr {
namespace {

// Inferring the space and replaying the trials takes time linear in their number n. It is repeated
// after at least n / kReinferenceDivisor trials, which bounds the amortized cost per trial.
constexpr std::size_t kReinferenceDivisor = 16;
// A new pruner receives this many of the most recent curves.
constexpr std::size_t kRetainedCurveCount = 256;

}  // namespace

struct DynamicSearch::State {
  struct ToldResult {
    const DynamicTrial* trial;
    TrialResult result;
  };
  struct RetainedCurve {
    std::size_t index;
    const DynamicTrial* trial;
    LearningCurve curve;
    double final_loss;
  };

  bool is_grid() const { return options.kind == OptimizerOptions::Kind::grid; }

  std::uint64_t get_trial_seed(int trial_number) const {
    return Random(problem.seed, RandomStream::proposal, trial_number).next_uint64();
  }

  RequestTrie::ValueChooser make_chooser(const TrialPlan& plan, int trial_number) const {
    return [&plan, seed = get_trial_seed(trial_number)](const ParameterRequest& request) {
      return plan.choose_value(request, seed);
    };
  }

  /// Returns the model of the current space, or null if no trial has requested a parameter.
  const std::shared_ptr<DynamicModel>& get_model() {
    if (model || !space || space->get_sources().empty()) return model;
    // The trie enumerates a grid. Random search then supplies only the prune thresholds.
    model = std::make_shared<DynamicModel>(
        space, is_grid() ? OptimizerOptions{OptimizerOptions::Kind::random} : options, problem);
    for (const auto& [trial, result] : results) {
      model->mark_pending(*trial);
      model->tell(*trial, result);
    }
    for (const auto& entry : pending_models) model->mark_pending(trials.at(entry.first));
    for (const auto& [index, trial, curve, final_loss] : curves)
      model->add_curve(index, *trial, curve, final_loss);
    return model;
  }

  /// Adds a finished trial to the trie, and infers the space again if it is outdated.
  void learn_requests(const TrialTrace& trace) {
    using PathEnd = RequestTrie::PathEnd;
    const bool is_predicted = space && space->predicts_requests(trace.suggestions, true);
    const PathEnd early_end = is_predicted ? PathEnd::stopped : PathEnd::interrupted;
    trie.add_path(trace.suggestions, trace.is_complete ? PathEnd::complete : early_end);
    traces.push_back(&trace);
    if (!is_predicted &&
        (trace.is_complete || !space || !space->predicts_requests(trace.suggestions, false))) {
      is_space_outdated = true;
    }
    if (!is_space_outdated || traces.size() < next_inference_count) return;
    space = std::make_shared<InferredSpace>(traces);
    model.reset();
    is_space_outdated = false;
    next_inference_count = traces.size() + traces.size() / kReinferenceDivisor;
  }

  /// Pads `result` and the earlier complete results to equal numbers of limits.
  TrialResult align_limits(TrialResult result) {
    if (!result.is_complete()) return result;
    if (result.limit_violations.size() > limit_count) {
      limit_count = result.limit_violations.size();
      for (ToldResult& earlier : results) {
        if (earlier.result.is_complete()) earlier.result.limit_violations.resize(limit_count);
      }
      model.reset();
    }
    result.limit_violations.resize(limit_count);
    return result;
  }

  /// Makes `plan` avoid the finished trials. If `is_optimized`, only a duplicate of a complete
  /// trial is changed, because the optimizer handles failed and pending ones. Returns false if no
  /// path is open.
  bool avoid_duplicates(TrialPlan& plan, int trial_number, bool is_optimized) const {
    const RequestTrie::ValueChooser choose_value = make_chooser(plan, trial_number);
    std::optional<RequestTrie::Path> path = trie.follow_path(choose_value);
    if (!is_optimized || trie.has_complete_trial(path->end)) {
      std::set<RequestTrie::NodeId> reserved_nodes;
      for (const auto& entry : pending_models) {
        const TrialPlan& other = trials.at(entry.first).plan;
        if (other.preset_values.is_null())
          reserved_nodes.insert(trie.follow_path(make_chooser(other, entry.first)).end);
      }
      Random random(get_trial_seed(trial_number));
      path = trie.find_open_path(choose_value, reserved_nodes, random);
    }
    if (!path) return false;
    for (const SuggestedValue& suggestion : path->suggestions) plan.set_value(suggestion);
    return true;
  }

  /// Returns false if no unvisited point is available.
  bool plan_trial(DynamicTrial& trial, const BudgetStatus& budget) {
    using Kind = OptimizerOptions::Kind;
    const int trial_number = trial.proposal.number;
    if (!preset_plans.empty()) {
      trial.plan = preset_plans.front();
      return true;
    }
    // An inconsistent trie does not predict the requests, so it must not override the optimizer.
    const bool uses_trie = is_grid() || trie.is_consistent();
    if (uses_trie && trie.is_exhausted()) return false;
    const auto proposal = get_model() ? model->ask(trial_number, budget) : std::nullopt;
    if (proposal) trial.proposal = *proposal;
    if (is_grid()) {
      trial.plan.mode = TrialPlan::Mode::grid;
    } else if (proposal) {
      trial.plan = TrialPlan::from_point(*space, proposal->point);
    } else if (trial_number == 0 && options.kind != Kind::random) {
      trial.plan.mode = TrialPlan::Mode::start;
    }
    if (proposal && (!uses_trie || proposal->generator == GeneratorKind::repeat)) return true;
    return avoid_duplicates(trial.plan, trial_number, !is_grid() && (proposal || !model));
  }

  OptimizerOptions options;
  DynamicProblem problem;
  RequestTrie trie;
  RequestCache requests;
  std::deque<TrialPlan> preset_plans;  // Those that no trial has used.
  std::map<int, DynamicTrial> trials;
  // For each pending trial, the model that proposed it, or null. Pruning with that model makes the
  // decision independent of the trials that finish in the meantime.
  std::map<int, std::shared_ptr<DynamicModel>> pending_models;
  std::vector<ToldResult> results;
  std::vector<const TrialTrace*> traces;
  std::deque<RetainedCurve> curves;
  std::size_t curve_count = 0;
  std::size_t limit_count = 0;

  std::shared_ptr<const InferredSpace> space;
  bool is_space_outdated = false;
  std::size_t next_inference_count = 0;
  std::shared_ptr<DynamicModel> model;
  bool is_replaying = true;  // If so, tell() builds no model, so that a replay needs only one.
};

DynamicSearch::DynamicSearch(const OptimizerOptions& options, DynamicProblem problem)
    : state_(std::make_unique<State>(State{options, std::move(problem),
                                           RequestTrie(options.kind == OptimizerOptions::Kind::grid
                                                           ? std::optional(options.grid_resolution)
                                                           : std::nullopt)})) {
  for (const Json& params : state_->problem.queued_params)
    state_->preset_plans.push_back({TrialPlan::Mode::queued, params});
  for (const Json& params : state_->problem.warm_start_params)
    state_->preset_plans.push_back({TrialPlan::Mode::warm_start, params});
}

DynamicSearch::~DynamicSearch() = default;

std::optional<DynamicProposal> DynamicSearch::ask(int trial_number, const BudgetStatus& budget,
                                                  bool allow_repeats) {
  end_replay();
  DynamicTrial trial{.proposal = {.number = trial_number}};
  if (!state_->plan_trial(trial, budget)) {
    // The requests may depend on more than the values, so only `grid` leaves a budget unspent.
    const bool spends_budget = state_->problem.allows_repeats && budget.spent_fraction > 0 &&
                               !state_->is_grid() && is_exhausted();
    if (!allow_repeats && !spends_budget) return std::nullopt;
    trial = {.proposal = {.number = trial_number}};
  }
  trial.proposal.point = {};
  return DynamicProposal{std::move(trial.proposal), trial.plan.to_json()};
}

bool DynamicSearch::is_exhausted() const {
  return state_->preset_plans.empty() && state_->trie.is_exhausted();
}

void DynamicSearch::mark_pending(const DynamicProposal& proposal) {
  DynamicTrial& trial = state_->trials[proposal.number];
  trial = {static_cast<const Proposal&>(proposal),
           TrialPlan::from_json(proposal.plan, state_->requests)};
  if (!trial.plan.preset_values.is_null()) {
    std::erase_if(state_->preset_plans, [&](const TrialPlan& plan) {
      return plan.preset_values == trial.plan.preset_values;
    });
  }
  state_->pending_models[proposal.number] = state_->model;
  if (state_->model) state_->model->mark_pending(trial);
}

Json DynamicSearch::suggest(int trial_number, const std::string& name, const Json& distribution) {
  DynamicTrial& trial = state_->trials.at(trial_number);
  RequestPointer request = state_->requests.get_request(name, distribution);
  if (const SuggestedValue* earlier = find_suggestion(trial.trace.suggestions, name))
    return earlier->value;
  Json value = trial.plan.choose_value(*request, state_->get_trial_seed(trial_number));
  trial.trace.suggestions.push_back({std::move(request), value});
  return value;
}

void DynamicSearch::set_value(int trial_number, const std::string& name, const Json& distribution,
                              const Json& value) {
  DynamicTrial& trial = state_->trials.at(trial_number);
  const RequestPointer request = state_->requests.get_request(name, distribution);
  if (find_suggestion(trial.trace.suggestions, name) != nullptr) return;
  const std::optional<double> coordinate = request->domain.encode_value(value);
  trial.is_valid = trial.is_valid && coordinate;
  trial.trace.suggestions.push_back(
      {request, coordinate ? request->domain.decode_coordinate(*coordinate) : value});
}

void DynamicSearch::restart_trial(int trial_number) {
  DynamicTrial& trial = state_->trials.at(trial_number);
  trial.trace = {};
  trial.is_valid = true;
}

std::optional<bool> DynamicSearch::tell(int trial_number, TrialResult result,
                                        const LearningCurve& curve) {
  State& state = *state_;
  DynamicTrial& trial = state.trials.at(trial_number);
  trial.trace.is_complete = result.is_complete();
  if (trial.has_valid_values()) state.learn_requests(trial.trace);
  result = state.align_limits(std::move(result));
  if (!state.is_replaying) state.get_model();
  state.pending_models.erase(trial_number);
  state.results.push_back({&trial, result});
  const auto is_accepted = state.model ? state.model->tell(trial, result) : std::nullopt;
  if (result.is_complete() && curve.get_step_count() > 0) {
    if (state.model) state.model->add_curve(state.curve_count, trial, curve, result.losses[0]);
    state.curves.push_back({state.curve_count++, &trial, curve, result.losses[0]});
    if (state.curves.size() > kRetainedCurveCount) state.curves.pop_front();
  }
  return is_accepted;
}

void DynamicSearch::end_replay() { state_->is_replaying = false; }

std::size_t DynamicSearch::get_curve_count() const { return state_->curve_count; }

std::optional<double> DynamicSearch::forecast_if_prunable(int trial_number,
                                                          const LearningCurve& curve,
                                                          std::optional<double> reported_progress,
                                                          std::size_t curve_count) {
  const auto pending = state_->pending_models.find(trial_number);
  if (pending == state_->pending_models.end()) return std::nullopt;
  if (!pending->second) pending->second = state_->get_model();
  if (!pending->second) return std::nullopt;
  return pending->second->forecast_if_prunable(state_->trials.at(trial_number), curve,
                                               reported_progress, curve_count);
}

}  // namespace lehr

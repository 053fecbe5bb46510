#include "trainers/trainer.h"

#include <fmt/format.h>

#include <cmath>

#include "trainers/inference/calibration.h"
#include "trainers/scoring/class_previews.h"
#include "trainers/scoring/test_evaluation.h"
#include "trainers/spec/default_space.h"

namespace lehr {
namespace {

RecordingDefaults find_recording_defaults(const DataPlan& plan) {
  const PlannedRecording& first = plan.recordings.front();
  RecordingDefaults defaults{first.recording.channels, first.recording.sample_rate,
                             first.kinematics};
  for (const PlannedRecording& planned : plan.recordings) {
    if (planned.recording.channels != defaults.channels) defaults.channels.clear();
    if (planned.recording.sample_rate != defaults.sample_rate) defaults.sample_rate = 0;
    if (planned.kinematics.rpm != defaults.kinematics.rpm) defaults.kinematics.rpm = 0;
    if (planned.kinematics.fault_orders != defaults.kinematics.fault_orders)
      defaults.kinematics.fault_orders = {};
  }
  return defaults;
}

void save_model(const TrainedModel& model, const fs::path& path) {
  create_directories_synced(path.parent_path());
  model.save(path);
}

void check_finite_loss(double loss, std::string_view phase) {
  if (!std::isfinite(loss))
    throw NonFiniteLossError(fmt::format("the loss is NaN or infinite {}", phase));
}

WorkerMessage make_step_message(int epoch, int epoch_count, const Json& metrics) {
  return {.step = epoch,
          .total_steps = epoch_count,
          .metrics = metrics,
          .has_checkpoint = epoch < epoch_count};
}

/// Trains for all epochs. Returns `std::nullopt` if the loss diverges, which can happen even though
/// the same settings converged on a fold.
std::optional<TrainedModel> refit_model(TrainedModel untrained_model, const SegmentSet& set,
                                        std::uint64_t seed, const TrainingContext& context,
                                        Checkpoint checkpoint) {
  const int epochs = untrained_model.feature_config.settings.epochs;
  TrainingRun run(std::move(untrained_model), set, seed, context);
  for (Json losses = checkpoint.restore({&run, 1}); std::ssize(losses) < epochs;) {
    const double loss = run.run_epoch();
    if (!std::isfinite(loss)) return std::nullopt;
    losses.push_back(loss);
    if (std::ssize(losses) < epochs) checkpoint.save_if_due({&run, 1}, losses);
  }
  return run.get_model();
}

Predictions predict_segments(const TrainedModel& model, const SegmentSet& set,
                             const TrainingContext& context) {
  Predictions predictions;
  TrainingRun(model, context).predict(set, predictions);
  return predictions;
}

}  // namespace

Trainer::Trainer(const Json& setup)
    : spec_(TrainerSpec::parse(Field(setup.at("trainer")), fs::current_path())),
      plan_(make_data_plan(spec_.data)),
      checksums_(setup.at("checksums")),
      study_name_(setup.at("study")) {
  const fs::path& table_path = spec_.data.recordings_path;
  verify_checksum(table_path, table_path.filename().string(), checksums_);
  segments_ = load_segments(plan_, {SplitPart::train, SplitPart::validation}, checksums_);
  refit_set_ = filter_segments(segments_);
  for (int fold = 0; fold < plan_.fold_count; ++fold) {
    const auto is_held_out = [&](const Segment& segment) {
      return segment.range.is_same_partition({.part = SplitPart::validation, .fold = fold});
    };
    folds_.push_back({filter_segments(segments_, std::not_fn(is_held_out)),
                      filter_segments(segments_, is_held_out)});
  }
}

Json Trainer::handle_request(const TrialRequest& request, const TrainingContext& context,
                             const StepCallback& on_step) const {
  return request.is_test ? run_test(request, context) : run_training(request, context, on_step);
}

TrainedModel Trainer::make_untrained_model(const TrainingSettings& settings) const {
  return {.feature_config = {settings},
          .class_names = plan_.class_names,
          .resampling = plan_.resampling,
          .recording_defaults = find_recording_defaults(plan_),
          .provenance = {{"study", study_name_},
                         {"split", spec_.data.split.format_model_origin()},
                         {"data", checksums_}}};
}

Checkpoint Trainer::make_checkpoint(const TrialRequest& request,
                                    const TrainingSettings& settings) const {
  return {request.trial_directory,
          {request.trial, request.seed, settings.to_json(), checksums_},
          spec_.checkpoint_seconds};
}

// The folds advance one epoch at a time, so that the pruner sees their pooled learning curve.
Json Trainer::run_training(const TrialRequest& request, const TrainingContext& context,
                           const StepCallback& on_step) const {
  TrainedModel model = make_untrained_model(spec_.resolve_settings(request.params));
  model.provenance.update(
      {{"trial", request.trial}, {"repeat", request.repeat}, {"seed", request.seed}});
  const int epochs = model.feature_config.settings.epochs;
  std::vector<TrainingRun> runs;
  runs.reserve(folds_.size());
  for (const Fold& fold : folds_) runs.emplace_back(model, fold.training, request.seed, context);

  // Replay the saved epochs, so that the runner makes the same pruning decisions as before.
  Checkpoint checkpoint = make_checkpoint(request, model.feature_config.settings);
  Json history = checkpoint.restore(runs);
  int epoch = 1;
  for (const Json& saved_metrics : history) {
    const StepAction action = on_step(make_step_message(epoch++, epochs, saved_metrics));
    if (action == StepAction::pause) checkpoint.save_paused(runs, history);
    if (action == StepAction::stop || action == StepAction::pause) return saved_metrics;
  }

  Json metrics;
  Predictions predictions;
  StepAction action = StepAction::proceed;
  for (; epoch <= epochs && action == StepAction::proceed; ++epoch) {
    predictions = {};
    double train_loss = 0;
    std::int64_t step_count = 0;
    for (std::size_t i = 0; i < folds_.size(); ++i) {
      train_loss += runs[i].run_epoch() / static_cast<double>(folds_.size());
      runs[i].predict(folds_[i].validation, predictions);
      step_count += runs[i].get_step_count();
    }
    check_finite_loss(train_loss + predictions.loss_sum, fmt::format("in epoch {}", epoch));
    metrics = predictions.compute_metrics();
    metrics.update({{"train_loss", train_loss},
                    {"parameters", runs[0].get_parameter_count()},
                    {"steps", step_count}});
    // Models without epochs have no learning curve to prune by.
    if (is_network(model.feature_config.settings.model))
      action = on_step(make_step_message(epoch, epochs, metrics));
    history.push_back(metrics);
    if (epoch < epochs && action == StepAction::proceed) checkpoint.save_if_due(runs, history);
  }
  if (action == StepAction::pause) checkpoint.save_paused(runs, history);
  if (action == StepAction::stop || action == StepAction::pause) return metrics;

  Predictions augmented_predictions;
  for (std::size_t i = 0; i < folds_.size(); ++i)
    runs[i].predict_augmented(folds_[i].validation, augmented_predictions);
  // Round to 2 decimals: further digits are noise, and would override the tie-break by model size.
  metrics["robustness"] = std::round(100 * augmented_predictions.compute_accuracy()) / 100;
  if (request.model_file.empty()) return metrics;
  model = runs[0].get_model();
  model.temperature = fit_temperature(predictions);
  save_model(model, request.model_file);
  return metrics;
}

Json Trainer::run_test(const TrialRequest& request, const TrainingContext& context) const {
  // Retrain if the weights were deleted. Such a trial can still be selected if all better trials
  // are excluded.
  if (!fs::exists(request.model_file)) {
    TrialRequest retrain_request = request;
    retrain_request.trial_directory.clear();
    run_training(retrain_request, context,
                 [](const WorkerMessage& /*step*/) { return StepAction::proceed; });
  }
  TrainedModel model = TrainedModel::load(request.model_file);
  const TrainingSettings settings = model.feature_config.settings;
  // Do not refit a model that was stopped by a time limit, which the refit would exceed as well.
  const bool refit =
      spec_.refit && model.provenance.value("epochs", settings.epochs) == settings.epochs;
  const auto refitted_model = refit ? refit_model(model, refit_set_, request.seed, context,
                                                  make_checkpoint(request, settings))
                                    : std::nullopt;
  model = refitted_model.value_or(model);
  model.provenance["refit"] = refitted_model.has_value();
  model.novelty_detector = fit_novelty_detector(
      model.feature_config, refitted_model ? refit_set_ : folds_[0].training, folds_);
  const TestFiles files(request.trial_directory);
  save_model(model, files.model);

  const std::vector<Segment> segments = load_segments(plan_, {SplitPart::test}, checksums_);
  const SegmentSet test_set = filter_segments(segments);
  // Score the reloaded file, so that the test covers exactly what was saved.
  const Predictions predictions =
      predict_segments(TrainedModel::load(files.model), test_set, context);
  check_finite_loss(predictions.loss_sum, "on the test data");
  TestEvaluation evaluation = evaluate_predictions(predictions, plan_);
  evaluation.details.update(
      {{"refit", refitted_model.has_value()},
       {"portraits", make_class_previews(model, refit_set_, test_set, *context.cache)},
       {"baseline",
        score_baseline(settings.window, test_set, refitted_model.has_value(), context)}});
  replace_file_atomically(files.evaluation, dump_json(evaluation.details));
  return evaluation.metrics;
}

Json Trainer::score_baseline(int window_length, const SegmentSet& test_set, bool refit,
                             const TrainingContext& context) const try {
  const TrainingSettings settings = make_baseline_settings(window_length, plan_.dataset_info);
  const auto fit_baseline = [&](const SegmentSet& set) {
    TrainingRun run(make_untrained_model(settings), set, 0, context);
    run.run_epoch();
    return run;
  };
  Predictions validation_predictions;
  for (const Fold& fold : folds_)
    fit_baseline(fold.training).predict(fold.validation, validation_predictions);
  Predictions test_predictions;
  fit_baseline(refit ? refit_set_ : folds_[0].training).predict(test_set, test_predictions);
  return {{"model", "linear"},
          {"features", settings.to_json()["features"]},
          {"validation", validation_predictions.compute_metrics()},
          {"test", test_predictions.compute_metrics()}};
} catch (const InputError& error) {
  // A baseline failure (for example, with a window of 2 samples) does not fail the test.
  return {{"error", error.what()}};
}

}  // namespace lehr

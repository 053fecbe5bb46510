#include "tools/cli/predict.h"

#include <fmt/format.h>

#include <algorithm>

#include "integration/study_results.h"
#include "tools/cli/errors.h"
#include "trainers/onnx/export.h"

namespace lehr {
namespace {

void print_note(const std::string& message) { print_line("note: " + message, stderr); }

RowPrinter make_row_printer(const std::vector<Recording>& recordings, const StringList& class_names,
                            OutputFormat format) {
  const auto is_shorter = [](const std::string& a, const std::string& b) {
    return a.size() < b.size();
  };
  return {format,
          {{"file", std::ranges::max(recordings, is_shorter, &Recording::file).file.size()},
           {"label", std::ranges::max(class_names, is_shorter).size()},
           {"start", 9}}};
}

/// Appends the prediction's columns to `row` and prints it. Only JSON has all probabilities.
void print_prediction(RowPrinter& printer, Json row, const StringList& class_names,
                      std::span<const double> probabilities, std::optional<bool> is_novel) {
  const auto maximum = std::ranges::max_element(probabilities);
  row["label"] = class_names[maximum - probabilities.begin()];
  row["confidence"] = *maximum;
  row["unfamiliar"] = to_json_or_null(is_novel);
  if (printer.get_format() == OutputFormat::json) {
    for (std::size_t i = 0; i < class_names.size(); ++i)
      row["probabilities"][class_names[i]] = probabilities[i];
  }
  printer.print_row(row);
}

}  // namespace

int execute_predict(const fs::path& model_path, const PredictionInputs& inputs,
                    const RecordingOptions& options, bool is_per_window, OutputFormat format) {
  const TrainedModel model = TrainedModel::load(resolve_model_path(model_path));
  const std::vector<Recording> recordings = list_input_recordings(inputs);
  if (!model.temperature) {
    print_note(
        "the model file has no calibration (format 1), so `confidence` is a ranking score, not a "
        "probability");
  }

  RowPrinter printer = make_row_printer(recordings, model.class_names, format);
  std::string current_file;
  PredictionCallbacks callbacks{.on_warning = print_note, .on_stdin_block = flush_stdout};
  if (is_per_window) {
    callbacks.on_window = [&](long index, double start_seconds, const WindowPrediction& window) {
      print_prediction(printer,
                       {{"file", current_file}, {"window", index}, {"start", start_seconds}},
                       model.class_names, window.probabilities, window.is_novel);
    };
  }
  RecordingPredictor predictor(model, options, callbacks);
  int exit_code = kExitSuccess;
  for (const Recording& recording : recordings) {
    current_file = recording.file;
    try {
      const RecordingPrediction prediction = predictor.predict_recording(recording);
      if (is_per_window) continue;
      print_prediction(printer, {{"file", current_file}, {"windows", prediction.window_count}},
                       model.class_names, prediction.probabilities, prediction.is_novel);
    } catch (const InputError& error) {
      print_line(error.what(), stderr);
      exit_code = kExitInvalidInput;
    }
  }
  printer.finish_table();
  return exit_code;
}

void execute_export(const fs::path& model_path, const fs::path& onnx_path,
                    const RecordingOptions& options) {
  const TrainedModel model = TrainedModel::load(resolve_model_path(model_path));
  // The protobuf field `producer_name`, with its tag and length.
  check_output_file(onnx_path, "\x12\x04lehr");
  const Kinematics kinematics{options.rpm.value_or(0),
                              resolve_fault_orders(model, options, nullptr)};
  replace_file_atomically(onnx_path, export_onnx(model, kinematics));

  const TrainingSettings& settings = model.feature_config.settings;
  print_line("wrote " + onnx_path.string());
  print_entry("input", fmt::format("windows [examples, {}, {}], at {:g} Hz",
                                   model.feature_config.channel_scales.size(), settings.window,
                                   model.resampling.target_rate));
  if (settings.uses_feature(FeatureKind::envelope) && !options.rpm)
    print_entry("", "rpm [examples]");
  if (model.resampling.intermediate_rate) {
    print_entry("", fmt::format("the training data had mixed sample rates, so first resample "
                                "through {:g} Hz",
                                *model.resampling.intermediate_rate));
  }
  print_entry("output", fmt::format("probabilities [examples, {}], of {:.300}",
                                    model.class_names.size(), join(model.class_names)));
}

}  // namespace lehr

// `lehr predict` and `lehr export`. In both, `model_path` is a study directory or a model file.
#pragma once

#include "tools/cli/output.h"
#include "trainers/inference/recording_predictor.h"

namespace lehr {

/// Prints one row for each recording, or for each window if `is_per_window`. An invalid recording
/// is reported and skipped. Returns the exit code.
int execute_predict(const fs::path& model_path, const PredictionInputs& inputs,
                    const RecordingOptions& options, bool is_per_window, OutputFormat format);

/// Writes the model as ONNX, and prints the graph's inputs and output.
void execute_export(const fs::path& model_path, const fs::path& onnx_path,
                    const RecordingOptions& options);

}  // namespace lehr

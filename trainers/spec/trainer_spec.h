// The configuration of the built-in trainer: the `trainer` section of a study file.
#pragma once

#include <map>
#include <optional>

#include "base/files.h"
#include "search_spaces/space.h"
#include "trainers/spec/settings.h"
#include "trainers/spec/split.h"

namespace lehr {

/// The `trainer.data` section.
struct DataSpec {
  fs::path recordings_path;            ///< The recording table.
  std::string label_column = "label";  ///< The column of the class labels.
  /// `where`: a row is used only if it has one of the listed values in each of these columns.
  std::map<std::string, StringList> row_filters;
  StringList healthy_labels;          ///< If empty, they are inferred from the label names.
  std::optional<double> sample_rate;  ///< In Hz. Defaults to the lowest rate in the table.
  Split split;
};

/// In a study file, `automatic` is spelled `auto`.
enum class Device : std::uint8_t { automatic, cpu, cuda };

struct TrainerSpec {
  /// The settings that are not searched, including `window` and `hop` from the `data` section. With
  /// `model: auto`, there is no `model` key.
  Json fixed_settings;
  DataSpec data;
  Device device = Device::automatic;
  std::size_t cache_bytes = std::size_t{256} << 20U;  ///< The feature cache size of each worker.
  double checkpoint_seconds = 60;                     ///< The interval between checkpoints.
  bool refit = false;  ///< Retrain the selected trial on the training and validation data.

  /// Relative paths are resolved against `base_directory`. Throws FieldError.
  static TrainerSpec parse(const Field& trainer, const fs::path& base_directory);

  /// Validates the fixed settings and the parameters of `space`, which was parsed from `section`.
  /// Throws FieldError if a key applies to no point of the space, is both fixed and searched, or
  /// can take a value outside the setting's range.
  void check_space(const Space& space, const Field& section) const;

  /// Merges a trial's `params` with the fixed settings and the defaults. Throws FieldError.
  TrainingSettings resolve_settings(const Json& params) const;
};

/// Returns the names of the metrics that every training run reports.
inline StringList get_metric_names() {
  return {"accuracy", "macro_f1", "loss", "train_loss", "robustness", "parameters", "steps"};
}

}  // namespace lehr

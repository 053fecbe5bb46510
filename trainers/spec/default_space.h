// The default search space of a trainer study that has no `space` section, and the baseline model.
#pragma once

#include "trainers/spec/feature_shapes.h"

namespace lehr {

/// The generated `space`, `constraints` and `queue` sections of a study file.
struct DefaultSpace {
  Json space;
  StringList constraints;
  /// The cheapest points come first. A point may be incompatible with the dataset, and keys that
  /// are not in `space` are to be ignored.
  std::vector<Json> queued_points;
};

/// Returns the space for the model in `fixed_settings`, or for all models if it names none. The
/// space omits the fixed settings and the features that the dataset cannot provide.
DefaultSpace make_default_space(const Json& fixed_settings, const DatasetInfo& dataset);

/// Returns the settings of the linear baseline that a study's selected model is compared with.
/// `window` is that model's window length in samples.
TrainingSettings make_baseline_settings(int window, const DatasetInfo& dataset);

}  // namespace lehr

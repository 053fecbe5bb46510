// Novelty (out-of-distribution) detection: flags windows that differ from all training data, which
// a classifier would still assign to a class.
#pragma once

#include <array>

#include "trainers/features/features.h"
#include "trainers/models/weights.h"

namespace lehr {

/// Compares a window's coarse log spectrum with the mean spectrum of each training recording. It is
/// independent of the model, whose features may be insensitive to the change.
struct NoveltyDetector {
  /// Two distances to the nearest centroid: Euclidean, and with both spectra normalized to unit
  /// length. The second detects a flat spectrum, such as that of white noise, whose Euclidean
  /// distance to every centroid is small.
  using Distances = std::array<double, 2>;

  Array centroids;         ///< [recording][channel][band]
  Distances thresholds{};  ///< A window is novel if either distance exceeds its threshold.

  /// Returns the configuration that computes the detector's spectra for a model.
  static FeatureConfig make_spectrum_config(const FeatureConfig& model_config);
  /// Whether the shape of `centroids` matches the model's channel count and window length.
  bool is_compatible(const FeatureConfig& model_config) const;

  /// Returns one flag per example. The examples must be computed with make_spectrum_config(). A
  /// silent window is novel.
  std::vector<bool> detect_novel_windows(const Examples& examples,
                                         const FeatureConfig& model_config) const;
};

/// Computes the centroids from `training`, and the thresholds from the distances between each
/// fold's validation windows and the centroids of that fold's training data.
NoveltyDetector fit_novelty_detector(const FeatureConfig& model_config, const SegmentSet& training,
                                     const std::vector<Fold>& folds);

}  // namespace lehr

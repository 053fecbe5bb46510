// The hyperparameters of one training run, whether fixed in the study file or searched.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "base/field.h"

namespace lehr {

// The enumerator names are the values in study files and model files; settings.cpp describes them
// for base/enum_names.h. The predicates below depend on the order of ModelKind and FeatureKind.
enum class ModelKind : std::uint8_t { wpt_cnn, capsule, wdcnn, bp, svm, linear };
enum class FeatureKind : std::uint8_t {
  raw,
  packets,
  emd,
  packet_energy,
  emd_energy,
  spectrum,
  envelope
};
enum class Scaling : std::uint8_t { window, global, none };
enum class Fusion : std::uint8_t { overlay, stack, single };
enum class Schedule : std::uint8_t { constant, cosine, step };
enum class OrderAxis : std::uint8_t { shaft, faults };
enum class ClassWeights : std::uint8_t { none, balanced };

/// Returns the names of ModelKind, in declaration order.
const StringList& get_model_names();
/// Returns the names of FeatureKind, in declaration order.
const StringList& get_feature_names();

/// Returns the keys of the selectors: the settings whose values determine which others apply.
inline StringList get_selector_keys() { return {"model", "features", "axis"}; }

inline bool is_convolutional(ModelKind model) { return model <= ModelKind::wdcnn; }
/// Returns whether the model is trained in epochs. The other models are fitted in one step.
inline bool is_network(ModelKind model) { return model <= ModelKind::bp; }
/// Returns whether the feature has a time axis. The other features are shift-invariant summaries of
/// a window.
inline bool is_waveform(FeatureKind feature) { return feature <= FeatureKind::emd; }

/// The gradient descent optimizer of a network.
struct SolverConfig {
  enum class Kind : std::uint8_t { adam, sgd };

  /// Adam's moment decay rates and epsilon.
  static constexpr double kBeta1 = 0.9;
  static constexpr double kBeta2 = 0.999;
  static constexpr double kEpsilon = 1e-8;

  Kind kind = Kind::adam;
  double momentum = 0.9;  ///< SGD only.
  double weight_decay =
      0;  ///< L2 regularization: `weight_decay * weight` is added to the gradient.
};

/// The maximum strength of each data augmentation. Each window gets a random fraction of each.
struct AugmentationConfig {
  double dilution = 0;   ///< Noise with the window's own spectrum, relative to its amplitude.
  double colouring = 0;  ///< A smooth random gain over frequency, in +/- dB.
  double noise = 0;      ///< White noise, relative to the window's amplitude.

  bool is_enabled() const { return dilution > 0 || colouring > 0 || noise > 0; }
};

/// The settings of the envelope spectrum. An order is a multiple of the shaft frequency.
struct EnvelopeSettings {
  double band_low = 0;   ///< In Hz; 0 selects band_high / 8.
  double band_high = 0;  ///< In Hz; 0 selects 0.43 * sample rate.
  bool whiten = true;
  OrderAxis axis = OrderAxis::shaft;
  double order_low = 0.5;
  double order_high = 12;
  double tolerance = 0;  ///< Widens each bin on both sides by this fraction of its order.
  double weight = 1;     ///< `envelope_weight`: the scale relative to the other features.
};

/// The members are named after the study file keys, which docs/models.md and docs/features.md
/// describe. The defaults here are those of `wpt_cnn`.
struct TrainingSettings {
  ModelKind model = ModelKind::wpt_cnn;
  std::vector<FeatureKind> features{FeatureKind::packets};

  int window = 400;  ///< In samples, like `hop`.
  int hop = 25;
  Scaling scaling = Scaling::window;
  Fusion fusion = Fusion::overlay;
  std::string wavelet = "db4";
  int level = 3;
  int modes = 5;
  int bands = 64;
  EnvelopeSettings envelope;
  AugmentationConfig augmentation;
  ClassWeights class_weights = ClassWeights::none;

  int first_kernel = 64;
  int first_stride = 16;
  int first_filters = 16;
  std::vector<int> kernels{3, 3, 3};
  std::vector<int> filters{16, 32, 64};  ///< The same length as `kernels`.
  bool batch_norm = true;
  int dense = 64;
  int capsule_size = 16;
  int routing = 3;
  std::vector<int> decoder{512, 1024};
  double reconstruction = 0.5;
  std::vector<int> hidden{128};

  double learning_rate = 1e-3;
  int epochs = 30;
  int batch_size = 32;
  Schedule schedule = Schedule::constant;
  SolverConfig solver;

  double shrinkage = 0.5;
  double cost = 10;
  double gamma = 1;
  int windows_per_class = 300;

  /// Parses `model`, which is required, and the settings that apply to that model and its features.
  /// A missing setting gets the model's default, and other keys are ignored. Throws FieldError.
  static TrainingSettings parse(const Field& values);
  /// Serializes every setting that applies; the inverse of parse().
  Json to_json() const;
  /// Returns only the settings on which the values of `feature` depend.
  Json get_feature_settings(FeatureKind feature) const;

  bool uses_feature(FeatureKind feature) const { return std::ranges::count(features, feature) > 0; }
  /// Returns whether the model is convolutional and has the features that it was designed for.
  bool has_native_features() const;
};

}  // namespace lehr

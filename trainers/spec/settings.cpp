#include "trainers/spec/settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <limits>
#include <set>

#include "base/enum_names.h"
#include "trainers/spec/feature_shapes.h"
#include "trainers/spec/wavelets.h"

namespace lehr {

// These are not in settings.h, so that the CUDA compiler does not have to parse Boost.Describe.
BOOST_DESCRIBE_ENUM(ModelKind, wpt_cnn, capsule, wdcnn, bp, svm, linear)
BOOST_DESCRIBE_ENUM(FeatureKind, raw, packets, emd, packet_energy, emd_energy, spectrum, envelope)
BOOST_DESCRIBE_ENUM(Scaling, window, global, none)
BOOST_DESCRIBE_ENUM(Fusion, overlay, stack, single)
BOOST_DESCRIBE_ENUM(Schedule, constant, cosine, step)
BOOST_DESCRIBE_ENUM(OrderAxis, shaft, faults)
BOOST_DESCRIBE_ENUM(ClassWeights, none, balanced)
BOOST_DESCRIBE_ENUM(SolverConfig::Kind, adam, sgd)

namespace {

constexpr int kMaxSize = 1 << 24;
constexpr double kMaxOrder = 1000;
constexpr double kMaxGain = 1000;
constexpr double kUnbounded = std::numeric_limits<double>::infinity();

// In the visit_ functions, `s` is a TrainingSettings, and `v` is a SettingsReader or a
// SettingsWriter. visit_int() takes a minimum and a maximum; visit_double() has the minimum 0.

void visit_feature_settings(auto& s, FeatureKind feature, auto& v) {
  if (feature == FeatureKind::packets || feature == FeatureKind::packet_energy) {
    v.visit_string("wavelet", s.wavelet, get_wavelet_names());
    v.visit_int("level", s.level, 1, 24);
  }
  if (feature == FeatureKind::emd || feature == FeatureKind::emd_energy)
    v.visit_int("modes", s.modes, 1, 32);
  if (feature == FeatureKind::spectrum) v.visit_int("bands", s.bands, 2, kMaxSize);
  if (feature != FeatureKind::envelope) return;
  v.visit_double("band_low", s.envelope.band_low, kUnbounded);
  v.visit_double("band_high", s.envelope.band_high, kUnbounded);
  v.visit_bool("whiten", s.envelope.whiten);
  v.visit_enum("axis", s.envelope.axis);
  v.visit_double("tolerance", s.envelope.tolerance, 0.5);
  if (s.envelope.axis == OrderAxis::faults) return;
  v.visit_double("order_low", s.envelope.order_low, kMaxOrder);
  v.visit_double("order_high", s.envelope.order_high, kMaxOrder);
}

void visit_convolution_settings(auto& s, auto& v) {
  if (s.model != ModelKind::wpt_cnn) {
    v.visit_int("first_kernel", s.first_kernel, 1, kMaxSize);
    v.visit_int("first_stride", s.first_stride, 1, kMaxSize);
    v.visit_int("first_filters", s.first_filters, 1, kMaxSize);
  }
  v.visit_sizes("kernels", s.kernels);
  v.visit_sizes("filters", s.filters);
  v.visit_bool("batch_norm", s.batch_norm);
  if (s.model == ModelKind::capsule) {
    v.visit_int("capsule_size", s.capsule_size, 1, 1024);
    v.visit_int("routing", s.routing, 1, 100);
    v.visit_sizes("decoder", s.decoder);
    v.visit_double("reconstruction", s.reconstruction, kUnbounded);
  } else {
    v.visit_int("dense", s.dense, 0, kMaxSize);
  }
}

/// The schema that parsing and serialization share: each setting's key, the condition under which
/// it applies, and its valid range.
void visit_settings(auto& s, auto& v) {
  v.visit_enum("model", s.model);
  v.visit_features("features", s.features);
  v.visit_int("window", s.window, 2, kMaxSize);
  v.visit_int("hop", s.hop, 1, kMaxSize);
  v.visit_enum("scaling", s.scaling);
  v.visit_enum("fusion", s.fusion);
  for (const FeatureKind feature : s.features) visit_feature_settings(s, feature, v);
  if (s.uses_feature(FeatureKind::envelope) && s.features.size() > 1)
    v.visit_double("envelope_weight", s.envelope.weight, kMaxGain);
  v.visit_double("dilution", s.augmentation.dilution, kMaxGain);
  v.visit_double("colouring", s.augmentation.colouring, 60);
  v.visit_double("noise", s.augmentation.noise, kMaxGain);
  v.visit_enum("class_weights", s.class_weights);

  if (is_convolutional(s.model)) visit_convolution_settings(s, v);
  if (s.model == ModelKind::bp) v.visit_sizes("hidden", s.hidden);
  if (s.model == ModelKind::linear) v.visit_double("shrinkage", s.shrinkage, 1);
  if (s.model == ModelKind::svm) {
    v.visit_double("cost", s.cost, kUnbounded);
    v.visit_double("gamma", s.gamma, kUnbounded);
    v.visit_int("windows_per_class", s.windows_per_class, 1, kMaxSize);
  }
  if (!is_network(s.model)) return;
  v.visit_double("learning_rate", s.learning_rate, kUnbounded);
  v.visit_int("epochs", s.epochs, 1, kMaxSize);
  v.visit_int("batch_size", s.batch_size, 1, kMaxSize);
  v.visit_enum("schedule", s.schedule);
  v.visit_enum("solver", s.solver.kind);
  v.visit_double("momentum", s.solver.momentum, 1);
  v.visit_double("weight_decay", s.solver.weight_decay, kUnbounded);
}

/// Serializes the visited settings to a JSON object.
class SettingsWriter {
 public:
  template <typename Enum>
  void visit_enum(const char* key, Enum value) {
    values_[key] = get_enum_name(value);
  }
  void visit_string(const char* key, const std::string& value,
                    const StringList& /*allowed_values*/) {
    values_[key] = value;
  }
  void visit_int(const char* key, int value, int /*low*/, int /*high*/) { values_[key] = value; }
  void visit_double(const char* key, double value, double /*high*/) { values_[key] = value; }
  void visit_bool(const char* key, bool value) { values_[key] = value; }
  void visit_sizes(const char* key, const std::vector<int>& value) { values_[key] = value; }
  void visit_features(const char* key, const std::vector<FeatureKind>& value) {
    StringList names;
    for (const FeatureKind feature : value) names.push_back(get_enum_name(feature));
    values_[key] = join(names, "+");
  }

  const Json& get_values() const { return values_; }

 private:
  Json values_;
};

/// Parses and validates the visited settings. A setting whose key is absent keeps its value.
class SettingsReader {
 public:
  explicit SettingsReader(Field values) : values_(std::move(values)) {}

  template <typename Enum>
  void visit_enum(const char* key, Enum& value) {
    if (values_[key].is_present())
      value = static_cast<Enum>(values_[key].as_enum_index(get_enum_names<Enum>()));
  }
  void visit_string(const char* key, std::string& value, const StringList& allowed_values) {
    if (values_[key].is_present())
      value = allowed_values[values_[key].as_enum_index(allowed_values)];
  }
  void visit_int(const char* key, int& value, int low, int high) {
    if (values_[key].is_present()) value = static_cast<int>(values_[key].as_integer(low, high));
  }
  void visit_double(const char* key, double& value, double high) {
    if (values_[key].is_present()) value = values_[key].as_double();
    if (value < 0) values_[key].throw_error(fmt::format("is {}, but must be at least 0", value));
    if (value > high)
      values_[key].throw_error(fmt::format("is {}, but must be at most {}", value, high));
  }
  void visit_bool(const char* key, bool& value) { value = values_[key].as_bool(value); }
  void visit_sizes(const char* key, std::vector<int>& value) {
    if (values_[key].is_present()) value.clear();
    for (const Field& item : values_[key].get_items()) {
      value.push_back(static_cast<int>(item.as_integer(1, kMaxSize)));
    }
  }
  /// Accepts a list or names joined by `+`. The result is sorted and has no duplicates.
  void visit_features(const char* key, std::vector<FeatureKind>& value) {
    if (!values_[key].is_present()) return;
    std::set<FeatureKind> features;
    for (const Field& item : values_[key].get_items()) {
      for (const std::string& name : split(item.as_string(), '+')) {
        features.insert(static_cast<FeatureKind>(
            Field(Json(trim(name)), item.get_path()).as_enum_index(get_feature_names())));
      }
    }
    if (features.empty())
      values_[key].throw_error("must list at least one of " + join(get_feature_names()));
    value.assign(features.begin(), features.end());
  }

 private:
  Field values_;
};

TrainingSettings make_default_settings(ModelKind model) {
  if (model == ModelKind::wpt_cnn) return {};
  TrainingSettings settings{.model = model, .features = {FeatureKind::raw}, .window = 2048};
  if (model == ModelKind::wdcnn) {
    settings.kernels = {3, 3, 3, 3};
    settings.filters = {32, 64, 64, 64};
    settings.dense = 100;
  } else if (model == ModelKind::capsule) {
    settings.first_stride = 8;
    settings.filters = {32, 64, 64};
    settings.batch_norm = false;
    settings.epochs = 120;
    settings.batch_size = 24;
    settings.solver.weight_decay = 1e-5;
  } else {
    settings.features = {FeatureKind::spectrum};
    if (!is_network(model)) settings.epochs = 1;
  }
  return settings;
}

/// Sets the defaults that depend on other settings, for the keys that `values` lacks.
void apply_dependent_defaults(TrainingSettings& settings, const Field& values) {
  const auto set_default = [&](const char* key, auto& setting, auto value) {
    if (!values[key].is_present()) setting = value;
  };
  set_default("hop", settings.hop, std::max(1, settings.window / 16));
  if (settings.uses_feature(FeatureKind::packet_energy)) set_default("level", settings.level, 5);
  if (settings.envelope.axis == OrderAxis::faults)
    set_default("tolerance", settings.envelope.tolerance, 0.03);
  if (!settings.uses_feature(FeatureKind::raw) && !settings.uses_feature(FeatureKind::emd)) {
    set_default("first_kernel", settings.first_kernel, 5);
    set_default("first_stride", settings.first_stride, 1);
  }
}

/// Returns the model's default length of `kernels`. With non-native features, it is limited to the
/// number of times that pooling can halve the input.
std::size_t compute_default_depth(const TrainingSettings& settings) {
  const std::size_t native_depth = make_default_settings(settings.model).kernels.size();
  if (settings.has_native_features() || settings.model == ModelKind::capsule) return native_depth;
  const Extent input = compute_input_extent(settings);
  const int length = settings.model == ModelKind::wdcnn ? input.width / settings.first_stride / 4
                                                        : std::max(input.height, input.width);
  return std::clamp<std::size_t>(std::bit_width(static_cast<unsigned>(length) / 2),
                                 settings.model == ModelKind::wdcnn ? 0 : 1, native_depth);
}

/// Resizes `kernels` and `filters` to the length of the longer list in `values`, or to the default
/// depth if neither is a list. A shorter list repeats its last entry, and a scalar applies to every
/// layer.
void resize_layer_lists(TrainingSettings& settings, const Field& values) {
  std::optional<std::size_t> depth;
  for (const char* key : {"kernels", "filters"}) {
    if (values[key].get_json().is_array())
      depth = std::max(depth.value_or(0), values[key].get_json().size());
  }
  const TrainingSettings defaults = make_default_settings(settings.model);
  const auto resize_list = [&](std::vector<int>& list, const std::vector<int>& default_list) {
    const int last = list.empty() ? default_list.back() : list.back();
    list.resize(depth.value_or(compute_default_depth(settings)), last);
  };
  resize_list(settings.kernels, defaults.kernels);
  resize_list(settings.filters, defaults.filters);
}

}  // namespace

const StringList& get_model_names() { return get_enum_names<ModelKind>(); }

const StringList& get_feature_names() { return get_enum_names<FeatureKind>(); }

TrainingSettings TrainingSettings::parse(const Field& values) {
  TrainingSettings settings = make_default_settings(
      static_cast<ModelKind>(values["model"].as_enum_index(get_model_names())));
  SettingsReader reader(values);
  visit_settings(settings, reader);
  apply_dependent_defaults(settings, values);
  if (is_convolutional(settings.model)) resize_layer_lists(settings, values);
  return settings;
}

Json TrainingSettings::to_json() const {
  SettingsWriter writer;
  visit_settings(*this, writer);
  return writer.get_values();
}

Json TrainingSettings::get_feature_settings(FeatureKind feature) const {
  SettingsWriter writer;
  writer.visit_features("features", {feature});
  visit_feature_settings(*this, feature, writer);
  return writer.get_values();
}

bool TrainingSettings::has_native_features() const {
  return is_convolutional(model) && features == make_default_settings(model).features;
}

}  // namespace lehr

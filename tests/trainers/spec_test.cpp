// Tests of the training settings, architectures, default spaces and the model file.
#include <functional>
#include <map>
#include <set>

#include "tests/test_utils.h"
#include "trainers/model_file.h"
#include "trainers/spec/default_space.h"
#include "trainers/training_run.h"

namespace lehr {
namespace {

using testing::ElementsAre;

TrainingSettings parse_settings(const std::string& text) {
  return TrainingSettings::parse(Field(Json::parse(text)));
}

TEST(Architecture, CapsuleLayerSizesMatchPaper) {
  const Architecture network =
      make_architecture(parse_settings(R"({"model": "capsule", "fusion": "stack"})"), 2, 4);
  const auto& first = std::get<Convolution>(network.layers[0]);
  EXPECT_EQ(first.kernel.get_area(), 2 * 64);
  EXPECT_EQ(first.padding.width, 28);
  EXPECT_EQ(first.get_output_shape().get_element_count(), 256 * 16);
  EXPECT_EQ(network.find_capsule_layer()->primary_count, 2048);
  EXPECT_EQ(network.decoder.front().input_count, 64);
  EXPECT_EQ(network.decoder.back().output_count, 4096);
}

TEST(Architecture, WdcnnAndWptCnnHaveExpectedLayerSizes) {
  EXPECT_EQ(
      std::get<Dense>(make_architecture(parse_settings(R"({"model": "wdcnn"})"), 1, 10).layers[5])
          .input_count,
      192);
  const Architecture wpt_cnn = make_architecture(parse_settings(R"({"model": "wpt_cnn"})"), 1, 12);
  EXPECT_EQ(wpt_cnn.input.height, 8);
  EXPECT_EQ(wpt_cnn.input.width, 50);
  EXPECT_EQ(std::get<Dense>(wpt_cnn.layers[3]).input_count, 6 * 64);
}

TEST(Architecture, IncompatibleShapesAreRejected) {
  const std::map<std::string, std::string> cases{
      {R"({"model": "wdcnn", "window": 400})", "conv5 has an input of 1 x 1"},
      {R"({"model": "wpt_cnn", "kernels": [3, 3, 3, 3, 3, 3]})", "conv6 has an input of 1 x 1"},
      {R"({"model": "wpt_cnn", "level": 9})", "512 bands"},
      {R"({"model": "capsule", "window": 24, "filters": [3]})",
       "not a multiple of the primary capsule size 8"},
      {R"({"model": "wpt_cnn", "filters": [1000000, 1000000]})", "the limit is"}};
  for (const auto& [text, message] : cases) {
    EXPECT_THAT([&] { make_architecture(parse_settings(text), 1, 4); },
                throws_input_error(message));
  }
}

/// Expects each name in `cases`, as the value of the setting `key`, to parse to its enumerator and
/// to serialize back to the same name. `get_value` reads the setting from a TrainingSettings.
template <typename Enum>
void expect_stored_names(const std::string& key, const auto& get_value,
                         const std::map<std::string, Enum>& cases) {
  for (const auto& [name, value] : cases) {
    const TrainingSettings settings =
        TrainingSettings::parse(Field({{"model", "bp"}, {"features", "envelope"}, {key, name}}));
    EXPECT_EQ(std::invoke(get_value, settings), value) << key << ": " << name;
    EXPECT_EQ(settings.to_json()[key], name);
  }
}

// Study files, stored studies and model files contain these names.
TEST(TrainingSettings, EnumeratorNamesEqualStoredNames) {
  EXPECT_THAT(get_model_names(), ElementsAre("wpt_cnn", "capsule", "wdcnn", "bp", "svm", "linear"));
  EXPECT_THAT(get_feature_names(), ElementsAre("raw", "packets", "emd", "packet_energy",
                                               "emd_energy", "spectrum", "envelope"));
  EXPECT_THAT(get_part_names(), ElementsAre("train", "validation", "test"));
  expect_stored_names<Scaling>(
      "scaling", &TrainingSettings::scaling,
      {{"window", Scaling::window}, {"global", Scaling::global}, {"none", Scaling::none}});
  expect_stored_names<Fusion>(
      "fusion", &TrainingSettings::fusion,
      {{"overlay", Fusion::overlay}, {"stack", Fusion::stack}, {"single", Fusion::single}});
  expect_stored_names<Schedule>(
      "schedule", &TrainingSettings::schedule,
      {{"constant", Schedule::constant}, {"cosine", Schedule::cosine}, {"step", Schedule::step}});
  expect_stored_names<ClassWeights>(
      "class_weights", &TrainingSettings::class_weights,
      {{"none", ClassWeights::none}, {"balanced", ClassWeights::balanced}});
  expect_stored_names<OrderAxis>(
      "axis", [](const TrainingSettings& settings) { return settings.envelope.axis; },
      {{"shaft", OrderAxis::shaft}, {"faults", OrderAxis::faults}});
  expect_stored_names<SolverConfig::Kind>(
      "solver", [](const TrainingSettings& settings) { return settings.solver.kind; },
      {{"adam", SolverConfig::Kind::adam}, {"sgd", SolverConfig::Kind::sgd}});
}

TEST(TrainingSettings, LongerLayerListDeterminesDepth) {
  EXPECT_THAT(parse_settings(R"({"model": "wpt_cnn", "kernels": [5]})").filters, ElementsAre(16));
  EXPECT_THAT(parse_settings(R"({"model": "wpt_cnn", "kernels": [5, 5, 5, 5]})").filters,
              ElementsAre(16, 32, 64, 64));
  EXPECT_THAT(parse_settings(R"({"model": "wpt_cnn", "kernels": 7})").kernels,
              ElementsAre(7, 7, 7));
  EXPECT_THAT(parse_settings(R"({"model": "wpt_cnn", "kernels": [5], "filters": [8, 9]})").kernels,
              ElementsAre(5, 5));
}

void check_trainer_spec(const std::string& fixed_settings, const std::string& section = "{}") {
  TrainerSpec{Json::parse(fixed_settings)}.check_space(make_space(section),
                                                       Field(Json::parse(section), "space"));
}

TEST(TrainingSettings, InvalidSettingErrorNamesCause) {
  const std::string models = R"({"model": {"type": "choice", "values": ["linear", "bp"]}})";
  const std::vector<std::array<std::string, 3>> cases{
      {R"({"model": "wpt_cnn", "bach_size": 3})", "{}",
       "unknown setting 'bach_size' for wpt_cnn on packets; did you mean 'batch_size'?"},
      {R"({"model": "wdcnn", "wavelet": "db4"})", "{}",
       "unknown setting 'wavelet' for wdcnn on raw"},
      {R"({"model": "wdcnn", "learning_rate": -1})", "{}", "at least 0"},
      {R"({"model": "svm", "features": "spectrum + envelop"})", "{}", "did you mean 'envelope'?"},
      {R"({"gamma": 1})", models, "unknown setting 'gamma' for the models and features"},
      {R"({"epochs": 0})", models, "trainer.epochs"},
      {R"({"model": "bp"})", models, "needs `model: auto`"},
      {"{}", "{}", "give it a parameter `model`"}};
  for (const auto& [fixed_settings, space, message] : cases)
    EXPECT_THAT([&] { check_trainer_spec(fixed_settings, space); }, throws_input_error(message));
  EXPECT_NO_THROW(check_trainer_spec(R"({"epochs": 2, "shrinkage": 0.1})", models));
}

TEST(TrainingSettings, FeatureOrderCaseAndDuplicatesAreNormalized) {
  for (const char* text : {R"("Envelope + spectrum")", R"(["spectrum", "envelope", "spectrum"])"}) {
    EXPECT_EQ(parse_settings(std::string(R"({"model": "bp", "features": )") + text + "}")
                  .to_json()["features"],
              "spectrum+envelope");
  }
}

/// Expects the default space to pass validation, and its start point to be feasible and to have a
/// valid architecture. Returns the settings of the start point.
TrainingSettings check_default_start(const Json& fixed_settings) {
  SCOPED_TRACE(dump_json(fixed_settings));
  const DatasetInfo dataset{.sample_rate = 12'000, .min_segment_length = 30'000, .min_rpm = 1800};
  const TrainerSpec spec{fixed_settings};
  const DefaultSpace defaults = make_default_space(fixed_settings, dataset);
  const Space space = make_space(dump_json(defaults.space), dump_json(defaults.constraints));
  EXPECT_FALSE(space.find_violation(space.get_start_point()));
  spec.check_space(space, Field(defaults.space));
  TrainingSettings start = spec.resolve_settings(space.decode_point(space.get_start_point()));
  check_data_compatibility(dataset, start);
  EXPECT_NO_THROW(make_architecture(start, 1, 4));
  return start;
}

TEST(DefaultSpace, IsValidForEachNetworkWithFixedSettings) {
  for (const char* model : {"wpt_cnn", "capsule", "wdcnn"}) {
    for (const char* extra : {"{}", R"({"epochs": 2, "solver": "sgd"})", R"({"kernels": [3, 3]})",
                              R"({"kernels": 3})", R"({"filters": [8, 8]})", R"({"filters": 8})"}) {
      Json fixed_settings = Json::parse(extra);
      fixed_settings["model"] = model;
      const TrainingSettings start = check_default_start(fixed_settings);
      if (dump_json(fixed_settings).find('[') != std::string::npos) {
        EXPECT_EQ(start.kernels.size(), 2);
      }
    }
  }
}

TEST(DefaultSpace, IsValidForEveryModelAndFeature) {
  StringList features = get_feature_names();
  features.insert(features.end(), {"spectrum+envelope", "raw+emd_energy"});
  for (const std::string& name : features) {
    for (const std::string& model : get_model_names()) {
      EXPECT_EQ(
          check_default_start(
              {{"model", model}, {"features", name}, {"window", model == "linear" ? 640 : 1024}})
              .to_json()["features"],
          name);
    }
    EXPECT_EQ(check_default_start({{"features", name}, {"window", 640}}).model, ModelKind::linear);
  }
}

TEST(DefaultSpace, AutoModelActivatesExactlyTheApplicableSettings) {
  const TrainerSpec spec{Json::object()};
  const DefaultSpace defaults = make_default_space(
      spec.fixed_settings, {.sample_rate = 12'000, .min_segment_length = 30'000, .min_rpm = 1800});
  const Space space = make_space(dump_json(defaults.space));
  Random random(1);
  std::set<std::string> sampled_models;
  for (int i = 0; i < 500; ++i) {
    const Json params = space.decode_point(space.sample_point(random));
    const StringList searched_keys = Field(defaults.space).get_keys();
    const Json applicable_settings = spec.resolve_settings(params).to_json();
    for (const std::string& name : searched_keys) {
      EXPECT_EQ(params.contains(name), applicable_settings.contains(name))
          << name << " in " << params;
    }
    sampled_models.insert(to_display_string(params["model"]));
    EXPECT_EQ(params["window"], 4096);
  }
  EXPECT_EQ(sampled_models.size(), get_model_names().size());
}

TEST(TrainingRun, LearningRateFollowsEachSchedule) {
  const auto compute_rates = [](Schedule schedule) {
    std::vector<double> rates(4);
    for (int step = 0; step < 4; ++step)
      rates[step] = compute_learning_rate({.learning_rate = 2, .schedule = schedule}, step, 4);
    return rates;
  };
  const auto is_near = [](const std::vector<double>& expected) {
    return testing::Pointwise(testing::DoubleNear(1e-4), expected);
  };
  EXPECT_THAT(compute_rates(Schedule::constant), is_near({2, 2, 2, 2}));
  EXPECT_THAT(compute_rates(Schedule::cosine), is_near({2, 1.7071, 1, 0.2929}));
  EXPECT_THAT(compute_rates(Schedule::step), is_near({2, 2, 0.2, 0.02}));
}

TEST(ModelFile, RoundTripsExactlyAndRejectsCorruption) {
  TrainedModel model{
      .feature_config =
          {.settings = parse_settings(
               R"({"model": "bp", "features": "packet_energy", "wavelet": "sym5", "level": 1})"),
           .channel_scales = {{0.1F, 3.3F}},
           .feature_means = {1, 2},
           .feature_factors = {3, 4}},
      .class_names = {"healthy", "0.007\" pit"},
      .resampling = {12000, 11520}};
  model.weights = initialize_weights(model.get_architecture(), 1);
  const TemporaryDirectory directory;
  model.save(directory.get_path() / "a");
  TrainedModel::load(directory.get_path() / "a").save(directory.get_path() / "b");
  const std::string bytes = read_file(directory.get_path() / "a");
  EXPECT_TRUE(read_file(directory.get_path() / "b") == bytes);

  for (const std::size_t offset : {std::size_t{3}, bytes.find("11520"), bytes.size() - 9}) {
    std::string corrupted = bytes;
    corrupted[offset] = '7';
    EXPECT_THAT([&] { TrainedModel::load(directory.write_file("c", corrupted)); },
                throws_input_error("is damaged"));
    EXPECT_THAT([&] { TrainedModel::load(directory.write_file("c", bytes.substr(0, offset))); },
                throws_input_error("is damaged"));
  }
}

}  // namespace
}  // namespace lehr

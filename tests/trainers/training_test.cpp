// Tests of complete trainings on the fused CPU kernels, the feature cache, model file validation
// and the worker loop.
#include <cmath>
#include <cstdlib>
#include <utility>

#include "tests/test_utils.h"
#include "trainers/features/features.h"
#include "trainers/libtorch/aten_network.h"
#include "trainers/models/safetensors_file.h"
#include "trainers/training_run.h"
#include "trainers/worker_loop.h"

namespace {
thread_local long allocation_count = 0;
}

// Counts the allocations of the whole test program. If these are inlined, GCC reports a mismatched
// new and delete.
[[gnu::noinline]] void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  ++allocation_count;
  return std::malloc(std::max<std::size_t>(size, 1));
}
[[gnu::noinline]] void* operator new(std::size_t size) {
  if (void* memory = operator new(size, std::nothrow)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/) noexcept {
  std::free(memory);
}

namespace lehr {
namespace {

/// Returns one two-channel segment for each of three classes: a weak tone in Gaussian noise, with a
/// different frequency per class.
std::vector<Segment> make_tone_segments(std::uint64_t seed, int length, SegmentRange range = {}) {
  Random random(seed);
  std::vector<Segment> segments;
  for (int label = 0; label < 3; ++label) {
    Segment& segment = segments.emplace_back(Signal(2), label, label, range);
    for (int i = 0; i < length; ++i) {
      for (auto& channel : segment.signal) {
        channel.push_back(
            static_cast<float>(0.4 * std::sin((0.4 + 0.9 * label) * i) + random.sample_normal()));
      }
    }
  }
  return segments;
}

TrainingSettings make_settings(const char* overrides) {
  Json values{{"window", 128},        {"hop", 48},   {"kernels", {3, 3}},
              {"filters", {16, 16}},  {"epochs", 3}, {"schedule", "cosine"},
              {"learning_rate", 5e-3}};
  values.update(Json::parse(overrides));
  return TrainingSettings::parse(Field(values));
}

class NetworkTrainingTest : public testing::TestWithParam<const char*> {
 protected:
  TrainingSettings settings = make_settings(GetParam());
  FeatureCache cache{1 << 19};  // Too small to hold all windows.
  std::vector<Segment> segments = make_tone_segments(1, 20'000);
  SegmentSet training = filter_segments(segments);
};

TEST_P(NetworkTrainingTest, FusedAccuracyMatchesAten) {
  AtenDevice cpu("cpu");
  const std::vector<Segment> held_out = make_tone_segments(2, 40'000, {SplitPart::validation});
  const auto compute_mean_accuracy = [&](const NetworkFactory& make_network) {
    Predictions predictions;
    for (int seed = 0; seed < 5; ++seed) {
      TrainingRun run({.feature_config = {settings}, .class_names = {"a", "b", "c"}}, training,
                      seed, {&cache, make_network});
      for (int epoch = 1; epoch <= settings.epochs; ++epoch) run.run_epoch();
      run.predict(filter_segments(held_out), predictions);
    }
    return predictions.compute_accuracy();
  };
  const double reference_accuracy =
      compute_mean_accuracy(std::bind_front(&AtenDevice::make_network, &cpu));
  // The comparison is only informative if the accuracy is above chance and below 100 %.
  EXPECT_THAT(reference_accuracy, testing::AllOf(testing::Gt(0.6), testing::Lt(0.995)));
  EXPECT_NEAR(compute_mean_accuracy(make_fused_network), reference_accuracy, 0.01);
}

TEST_P(NetworkTrainingTest, SecondEpochDoesNotAllocate) {
  const TrainingTask task{make_architecture(settings, 2, 3), settings.solver, settings.batch_size,
                          make_examples(fit_feature_config(settings, 1, training, cache), training,
                                        {settings.hop}, cache)};
  const long initial_count = allocation_count;
  const auto network = make_fused_network(task, initialize_weights(task.architecture, 1));
  const std::vector<int> order = task.examples.list_indices();
  const std::vector<double> learning_rates(order.size(), 1e-3);
  network->train_epoch(order, learning_rates);
  const long count_after_warmup = allocation_count;
  network->train_epoch(order, learning_rates);
  EXPECT_EQ(allocation_count, count_after_warmup);
  EXPECT_GT(count_after_warmup, initial_count);
}

INSTANTIATE_TEST_SUITE_P(
    Models, NetworkTrainingTest,
    testing::Values(
        R"({"model": "wpt_cnn", "level": 3})",
        R"({"model": "wdcnn", "first_kernel": 16, "first_stride": 4})",
        R"({"model": "capsule", "first_kernel": 64, "decoder": [32], "batch_norm": true})"));

TEST(FeatureCache, SubsetOfFoldsReusesCachedFeatures) {
  std::vector<Segment> segments =
      make_tone_segments(1, 2000, {.part = SplitPart::validation, .fold = 0});
  std::ranges::move(make_tone_segments(2, 2000, {.part = SplitPart::validation, .fold = 1}),
                    std::back_inserter(segments));
  const FeatureConfig config{make_settings(R"({"model": "linear"})"), 12'000, {{}, {}}};
  const auto compute_features = [&](const SegmentSet& set, FeatureCache& cache) {
    const Examples examples = make_examples(config, set, {48, {.dilution = 1}}, cache);
    std::vector<float> values(2UL * examples.get_count() * config.settings.bands);
    examples.gather(examples.list_indices(), values.data());
    return values;
  };
  const SegmentSet second_fold =
      filter_segments(segments, [](const Segment& segment) { return segment.range.fold == 1; });
  FeatureCache empty_cache(0);
  FeatureCache cache(1 << 20);
  const std::vector<float> expected = compute_features(second_fold, empty_cache);
  EXPECT_EQ(compute_features(filter_segments(segments), cache),
            compute_features(filter_segments(segments), empty_cache));

  // Modify the samples, so that only the cache can return the original features.
  for (Segment& segment : segments) std::ranges::reverse(segment.signal[0]);
  EXPECT_EQ(compute_features(second_fold, cache), expected);
  EXPECT_NE(compute_features(second_fold, empty_cache), expected);
}

TEST(FeatureCache, EvictsLeastRecentlyUsedUnreferencedEntries) {
  FeatureCache cache(100 * sizeof(float));
  std::string computed_keys;
  const auto get_rows = [&](const std::string& key, std::size_t rows) {
    return cache.get_or_compute(key, rows, 10,
                                [&](std::span<float> /*rows*/) { computed_keys += key; });
  };
  for (const char* key : {"a", "b", "a", "c", "a", "b"}) get_rows(key, 4);
  EXPECT_EQ(computed_keys, "abcb");

  const FeatureCache::Rows referenced_rows = get_rows("a", 4);
  EXPECT_EQ(get_rows("large", 50)->size(), 60);
  EXPECT_EQ(get_rows("a", 4), referenced_rows);
}

/// Saves a valid linear model, applies `modify` to the file's contents, and loads the result.
TrainedModel load_modified_model(const std::function<void(SafetensorsFile&)>& modify) {
  const std::vector<Segment> segments = make_tone_segments(1, 2000);
  FeatureCache cache(0);
  TrainingRun run({.feature_config = {make_settings(R"({"model": "linear"})")},
                   .class_names = {"a", "b", "c"},
                   .resampling = {12'000}},
                  filter_segments(segments), 0, {&cache, make_fused_network});
  run.run_epoch();
  const TemporaryDirectory directory;
  const fs::path path = directory.get_path() / "model.safetensors";
  run.get_model().save(path);
  SafetensorsFile file = SafetensorsFile::read(path);
  modify(file);
  file.write(path);
  return TrainedModel::load(path);
}

TEST(ModelFile, InvalidMetadataThrowsWithKeyAndValue) {
  const std::map<std::string, std::string> cases{
      {R"({"sample_rate": 0})", "sample_rate is 0, expected a value > 0"},
      {R"({"narrow_rate": -1})", "narrow_rate is -1, expected a value > 0"},
      {R"({"temperature": 0})", "temperature is 0, expected a value > 0"},
      {R"({"classes": ["a"]})", "classes has length 1, expected at least 2"},
      {R"({"scales": []})", "scales has length 0, expected at least 1"},
      {R"({"classes": ["a", "b"]})", "invalid model weights"},
      {R"({"familiar_bounds": [1, 1]})", "the shape of familiar.centres"}};
  for (const auto& [patch, message] : cases) {
    const auto apply_patch = [&](SafetensorsFile& file) {
      file.metadata.update(Json::parse(patch));
    };
    EXPECT_THAT([&] { load_modified_model(apply_patch); }, throws_input_error(message));
  }
}

TEST(ModelFile, MissingKeyOrArrayThrowsWithItsName) {
  const auto erase_key = [](SafetensorsFile& file) { file.metadata.erase("channels"); };
  EXPECT_THAT([&] { load_modified_model(erase_key); }, throws_input_error("channels is missing"));
  const auto erase_array = [](SafetensorsFile& file) { file.arrays.erase("input.factor"); };
  EXPECT_THAT([&] { load_modified_model(erase_array); },
              throws_input_error("input.factor has size 0"));
}

/// Serves one request whose handler throws `error`, and returns the reply.
template <typename Error>
WorkerMessage serve_failing_request(const Error& error) {
  std::optional<Json> request = Json::parse(TrialRequest().to_line());
  WorkerMessage reply;
  serve_requests({[&] { return std::exchange(request, std::nullopt); },
                  [&](const WorkerMessage& message) { reply = message; }},
                 [&](const TrialRequest& /*request*/, const StepCallback& /*on_step*/) -> Json {
                   throw Error(error);
                 });
  return reply;
}

TEST(WorkerLoop, ErrorFlagsDependOnExceptionTypeNotText) {
  const WorkerMessage diverged = serve_failing_request(NonFiniteLossError("diverged"));
  EXPECT_TRUE(diverged.is_non_finite);
  EXPECT_FALSE(diverged.is_fatal);
  const WorkerMessage failed = serve_failing_request(std::runtime_error("NaN"));
  EXPECT_EQ(failed.error, "NaN");
  EXPECT_FALSE(failed.is_non_finite);
  EXPECT_TRUE(serve_failing_request(FatalError("device lost")).is_fatal);
}

}  // namespace
}  // namespace lehr

// The CUDA kernels against a reference, on the host emulator or on a GPU.
#include <gmock/gmock.h>

#include <cmath>
#include <future>

#include "base/text.h"
#include "tests/trainers/network_test_case.h"
#include "tests/trainers/reference_network.h"
#include "trainers/cuda/network.h"
#include "trainers/features/features.h"
#include "trainers/gpu/self_check.h"
#include "trainers/gpu/synthetic_problem.h"

namespace lehr::cuda {
namespace {

class CudaKernels : public testing::Test {
 protected:
  void SetUp() override {
    try {
      check_gpu_driver();
      count_gpus();
    } catch (const GpuError& error) {
      GTEST_SKIP() << "needs a GPU: " << error.what();
    }
    gpu = open_gpu(0);
  }

  NetworkFactory make_factory(KernelOptions options = {.is_precise = true}) {
    return [this, options](const TrainingTask& task, const Weights& weights) {
      return std::make_unique<CudaNetwork>(task, weights, cache, options);
    };
  }

  void expect_matches_reference(const NetworkTestCase& test_case, const KernelOptions& options) {
    SCOPED_TRACE(dump_json(test_case.settings.to_json()));
    expect_near(test_case.train_and_score(make_factory(options)),
                test_case.train_and_score(make_reference_network), test_case.initial_weights);
  }

  std::unique_ptr<Gpu> gpu;
  DeviceExampleCache cache{0};
  Random random{1};
};

TrainingSettings parse_settings(const char* text) {
  return TrainingSettings::parse(Field(Json::parse(text)));
}

/// One small network of each kind.
std::vector<NetworkTestCase> make_small_test_cases(Random& random) {
  std::vector<NetworkTestCase> test_cases;
  for (const char* text : {
           R"({"model": "wpt_cnn", "window": 96, "filters": [6, 9], "batch_size": 12})",
           R"({"model": "wdcnn", "window": 256, "filters": [5, 8], "batch_size": 9,
               "solver": "sgd"})",
           R"({"model": "capsule", "window": 128, "filters": [8, 8], "decoder": [20],
               "batch_size": 5})",
           R"({"model": "bp", "features": "raw", "window": 50, "hidden": [7, 30]})",
       }) {
    test_cases.emplace_back(parse_settings(text), 1, 3, random);
  }
  return test_cases;
}

void expect_identical(const Weights& actual, const Weights& expected) {
  ASSERT_TRUE(have_same_shapes(actual, expected));
  for (const auto& [name, array] : expected)
    EXPECT_EQ(actual.at(name).values, array.values) << name;
}

TEST(IndexMap, MatchesDivisionUpToTheLargestIndex) {
  Random random(1);
  for (int i = 0; i < 100'000; ++i) {
    const int divisor =
        1 + static_cast<int>(random.sample_index((1UL << random.sample_index(32)) / 2 + 1));
    const int dividend =
        static_cast<int>(i % 2 == 0 ? random.sample_index(1UL << 31U) : INT_MAX - i);
    ASSERT_EQ(make_divisor(divisor).divide(dividend), dividend / divisor) << divisor;
  }
  const IndexMap map = make_index_map(1000, -70, {3, 20}, {5, 2});
  for (int i = 0; i < 60; ++i)
    EXPECT_EQ(map.get_offset(i), 1000 - i / 15 * 70 + i / 5 % 3 * 20 + i % 5 * 2);
}

TEST(Scheduler, OrdersOnlyTasksThatShareAWrittenBuffer) {
  std::array<float, 5> buffers{};
  const auto make_copy = [&](const char* label, int source, int destination) {
    return LabeledTask{label, Copy{.source = &buffers.at(source),
                                   .destination = &buffers.at(destination),
                                   .value_count = 1}};
  };
  const Schedule schedule = make_schedule(
      std::vector{make_copy("first", 0, 1), make_copy("reads first's output", 1, 2),
                  make_copy("overwrites its input", 0, 1), make_copy("independent", 0, 3)});
  EXPECT_THAT(schedule.labels, testing::ElementsAre("first", "independent", "reads first's output",
                                                    "overwrites its input"));
  EXPECT_THAT(schedule.phases, testing::SizeIs(3));
}

TEST_F(CudaKernels, RandomLayoutsAndTilingsMatchReference) {
  for (int i = 0; i < 60; ++i) {
    const NetworkTestCase test_case(random);
    expect_matches_reference(test_case, {.max_tile_columns = random.sample_bernoulli(0.3) ? 16 : 32,
                                         .depth_tiles_per_warp = 1 << random.sample_index(5),
                                         .windows_per_thread = 1 << random.sample_index(3),
                                         .is_precise = true});
  }
}

TEST_F(CudaKernels, MultiTileBlocksAndManyClassesMatchReference) {
  for (const char* text : {
           // More row groups than row blocks.
           R"({"model": "wpt_cnn", "window": 480, "filters": [3], "dense": 0, "batch_size": 70,
               "solver": "sgd"})",
           // More examples than threads.
           R"({"model": "bp", "features": "raw", "window": 9, "hidden": [], "batch_size": 300})",
           // Several tiles of primaries, of examples and of values.
           R"({"model": "capsule", "window": 300, "kernels": [], "capsule_size": 18,
               "batch_size": 17, "first_filters": 8, "decoder": []})",
       }) {
    expect_matches_reference({parse_settings(text), 1, 35, random}, {.is_precise = true});
  }
}

TEST_F(CudaKernels, Tf32ResultsAreCloseToFloat32) {
  for (const NetworkTestCase& test_case : make_small_test_cases(random)) {
    const NetworkTestResult fast = test_case.train_and_score(make_factory({}));
    const NetworkTestResult precise = test_case.train_and_score(make_factory());
    EXPECT_NEAR(fast.loss / precise.loss, 1, 2e-3);
    EXPECT_LE(compute_distance(fast.scores, precise.scores), 2e-2 * compute_norm(precise.scores));
  }
}

TEST_F(CudaKernels, LargeInputOffsetLossMatchesReference) {
  NetworkTestCase test_case(parse_settings(R"({"model": "wdcnn", "window": 256, "first_kernel": 16,
      "filters": [8], "batch_size": 8, "solver": "sgd"})"),
                            1, 3, random);
  for (float& value : test_case.inputs) value = 3000 + static_cast<float>(random.sample_normal());
  // As after some training, the running mean is near that of the convolution.
  const std::vector<float>& taps = test_case.initial_weights.at("conv1.weight").values;
  std::vector<float>& means = test_case.initial_weights.at("conv1.mean").values;
  for (std::size_t i = 0; i < taps.size(); ++i) means[i % means.size()] += 3000 * taps[i];
  const auto get_first_loss = [&](const NetworkFactory& make_network) {
    const TrainingTask task = test_case.make_task();
    return train_in_order(*make_network(task, test_case.initial_weights), task, 0);
  };
  EXPECT_NEAR(get_first_loss(make_factory({})) / get_first_loss(make_reference_network), 1, 5e-3);
}

TEST_F(CudaKernels, ConcurrentTrialsInEachLaunchModeAreBitIdentical) {
  // The emulator permutes the blocks itself. On a GPU, a race needs many steps under load.
  const bool is_emulated = gpu->get_status().name == "host emulator";
  std::vector<NetworkTestCase> test_cases = make_small_test_cases(random);
  for (const char* model : {"wpt_cnn", "wdcnn", "capsule"}) {
    if (!is_emulated)
      test_cases.emplace_back(TrainingSettings::parse(Field(Json{{"model", model}})), 1, 4, random);
  }
  for (const NetworkTestCase& test_case : test_cases) {
    const int batch_size = test_case.settings.batch_size;
    const TrainingTask task =
        make_synthetic_task(test_case.architecture, test_case.settings.solver, batch_size,
                            (is_emulated ? 3 : 203) * batch_size + 2, 1);
    const auto train = [&](LaunchMode mode) {
      const auto network = make_factory({.launch_mode = mode})(task, test_case.initial_weights);
      train_in_order(*network, task, 1e-3);
      return network->get_weights();
    };
    const Weights expected = train(LaunchMode::graph);
    std::vector<std::future<Weights>> trials(is_emulated ? 2 : 16);
    for (int index = 0; auto& trial : trials) {
      const LaunchMode mode = index++ % 4 == 0 ? LaunchMode::graph : LaunchMode::overlapped;
      trial = std::async(std::launch::async, [&, mode] {
        gpu->attach_thread();
        return train(mode);
      });
    }
    for (auto& trial : trials) expect_identical(trial.get(), expected);
  }
}

TEST_F(CudaKernels, ResumingFromCheckpointIsBitIdentical) {
  for (const NetworkTestCase& test_case : make_small_test_cases(random)) {
    const auto original = make_factory({})(test_case.make_task(), test_case.initial_weights);
    test_case.train_epoch(*original);
    const auto resumed = make_factory({})(test_case.make_task(), original->get_weights());
    resumed->set_moments(original->get_moments(), 2);
    EXPECT_EQ(test_case.train_epoch(*resumed), test_case.train_epoch(*original));
    expect_identical(resumed->get_weights(), original->get_weights());
    expect_identical(resumed->get_moments(), original->get_moments());
  }
}

TEST_F(CudaKernels, NaNWeightGivesNaNLoss) {
  for (NetworkTestCase& test_case : make_small_test_cases(random)) {
    const char* name =
        test_case.settings.model == ModelKind::bp ? "hidden1.weight" : "conv1.weight";
    // The NaN that a GPU produces, which adding a rounding bit would turn into zero.
    test_case.initial_weights.at(name).values[0] = std::bit_cast<float>(0x7fffffffU);
    EXPECT_TRUE(std::isnan(test_case.train_and_score(make_factory({})).loss))
        << test_case.settings.to_json();
  }
}

/// Two recordings of two channels. The second channel of the second one is constant.
std::vector<Segment> make_segments(int length, Random& random) {
  std::vector<Segment> segments;
  for (int recording = 0; recording < 2; ++recording) {
    Signal signal(2, std::vector<float>(length + 3 * recording, 4));
    for (float& sample : signal[0]) sample = static_cast<float>(2 + 5 * random.sample_normal());
    for (float& sample : signal[1])
      sample -= recording == 0 ? static_cast<float>(random.sample_normal()) : 0;
    segments.push_back({.signal = signal, .recording_index = recording});
  }
  return segments;
}

TEST_F(CudaKernels, DeviceFeaturesMatchCpuFeatures) {
  for (const char* text : {
           R"({"model": "wpt_cnn", "window": 400, "wavelet": "db10", "level": 6, "dilution": 3})",
           R"({"model": "wpt_cnn", "window": 53, "fusion": "stack", "scaling": "none"})",
           R"({"model": "wpt_cnn", "window": 90, "scaling": "global", "colouring": 6})",
           R"({"model": "wdcnn", "window": 2048, "dilution": 1.5, "colouring": 3, "noise": 0.3})",
           R"({"model": "wdcnn", "window": 7, "fusion": "single", "noise": 1})",
           // Too long for shared memory.
           R"({"model": "wdcnn", "window": 4999, "scaling": "none", "dilution": 1, "noise": 1})",
           // More traces than one launch takes.
           R"({"model": "wdcnn", "window": 2, "hop": 1})",
           // Uploaded from the CPU.
           R"({"model": "bp", "window": 200, "features": "raw+spectrum", "noise": 1})",
       }) {
    SCOPED_TRACE(text);
    const TrainingSettings settings = parse_settings(text);
    const int hop_count = settings.window == 2 ? 520 : 2;
    const std::vector<Segment> segments =
        make_segments(settings.window + hop_count * settings.hop, random);
    FeatureCache no_cache(0);
    const FeatureConfig config =
        fit_feature_config(settings, 12'000, filter_segments(segments), no_cache);
    const Examples examples = make_examples(config, filter_segments(segments),
                                            {settings.hop, settings.augmentation}, no_cache);
    const std::size_t size =
        1UL * compute_input_extent(settings).get_area() * config.get_channel_count();
    std::vector<float> expected(examples.get_count() * size);
    examples.gather(examples.list_indices(), expected.data());
    EXPECT_LE(compute_distance(make_device_examples(examples, size).inputs.download(), expected),
              2e-5 * compute_norm(expected));
  }
}

TEST_F(CudaKernels, SelfCheckPassesForEachModel) {
  EXPECT_NO_THROW(check_adam(*gpu));
  for (const NetworkTestCase& test_case : make_small_test_cases(random)) {
    EXPECT_NO_THROW(check_network(*gpu, test_case.architecture, test_case.settings.batch_size,
                                  initialize_weights(test_case.architecture, 1)));
  }
}

TEST_F(CudaKernels, ThousandTrialsLeakNoDeviceMemory) {
  const NetworkTestCase test_case(
      parse_settings(R"({"model": "bp", "features": "raw", "window": 8, "hidden": [],
          "batch_size": 2})"),
      1, 2, random);
  const auto run_trials = [&](int thread_count) {
    for (int i = 0; i < thread_count; ++i) {
      std::async(std::launch::async, [&] {
        gpu->attach_thread();
        for (int trial = 0; trial < 10; ++trial) test_case.train_and_score(make_factory({}));
        synchronize();
      }).get();
    }
    gpu->release_memory();
    return gpu->get_status().free_bytes;
  };
  const double free_bytes = run_trials(2);
  EXPECT_GE(run_trials(100), free_bytes);
}

}  // namespace
}  // namespace lehr::cuda

// lehr-time JOB: times one operation of the CPU trainer. JOB is a JSON object whose `what` is:
// - `step` or `features`: a training step or feature extraction on noise, for `settings`,
//   `channels` and `classes`;
// - `predict`: inference on one window of noise, with the model file `model`;
// - `read`: reading all signals of `file`;
// - `peak`: register-only arithmetic, for the peak FLOPS.
// `avx2` restricts the kernels to AVX2. The first output line is JSON that describes the job. Each
// input line is a duration in seconds for which to repeat the operation, and the reply is its
// median time in milliseconds.
#include <hwy/targets.h>

#include <algorithm>
#include <chrono>
#include <iostream>

#include "base/random.h"
#include "tools/bench/peak_flops.h"
#include "trainers/inference/predictor.h"
#include "trainers/kernels/cpu.h"
#include "trainers/readers/sample_stream.h"

namespace lehr {
namespace {

// The number of batches that the steps cycle through, as in the PyTorch baseline.
constexpr int kBatchCount = 8;

void serve_timing_requests(Json description, int operations_per_call,
                           const std::function<void()>& operation) {
  using Clock = std::chrono::steady_clock;
  description["instructions"] = get_instruction_set();
  std::cout << dump_json(description) << '\n';
  for (double seconds = 0; std::cin >> seconds;) {
    std::vector<double> durations_ms;
    const auto deadline = Clock::now() + std::chrono::duration<double>(seconds);
    while (durations_ms.empty() || Clock::now() < deadline) {
      const auto start = Clock::now();
      operation();
      durations_ms.push_back(
          std::chrono::duration<double, std::milli>(Clock::now() - start).count());
    }
    std::ranges::sort(durations_ms);
    std::cout << durations_ms[durations_ms.size() / 2] / operations_per_call << '\n';
  }
}

Signal make_noise_signal(std::size_t channel_count, std::size_t sample_count, Random& random) {
  Signal signal(channel_count, std::vector<float>(sample_count));
  for (std::vector<float>& channel : signal) {
    for (float& sample : channel) sample = static_cast<float>(random.sample_normal());
  }
  return signal;
}

void time_prediction(const TrainedModel& model) {
  Random random(1);
  const Signal window = make_noise_signal(model.feature_config.channel_scales.size(),
                                          model.feature_config.settings.window, random);
  Predictor predictor(model);
  predictor.begin_recording(model.resampling.target_rate, {1800},
                            [](const WindowPrediction& /*prediction*/) {});
  serve_timing_requests({}, 1, [&] {
    predictor.add_samples(window);
    predictor.flush();
  });
}

void read_all_signals(const std::string& file) {
  SampleStream stream(file);
  stream.select_channels(stream.get_metadata().signal_channels, {});
  stream.read_all();
}

void time_training(const Json& job) {
  const TrainingSettings settings = TrainingSettings::parse(Field(job.at("settings")));
  const Architecture architecture =
      make_architecture(settings, job.at("channels"), job.at("classes"));
  Random random(1);
  std::vector<Segment> segments(std::size_t{kBatchCount} * settings.batch_size);
  for (Segment& segment : segments) {
    segment = {.signal = make_noise_signal(job.at("channels"), settings.window, random),
               .label = static_cast<int>(random.sample_index(architecture.class_count)),
               .kinematics = {1800}};
  }
  FeatureCache disabled_cache(0);
  const SegmentSet segment_set = filter_segments(segments);
  const Examples examples =
      make_examples(fit_feature_config(settings, 12'000, segment_set, disabled_cache), segment_set,
                    {1, settings.augmentation}, disabled_cache);
  const std::vector<int> order = examples.list_indices();
  const std::ptrdiff_t input_size = architecture.input.get_element_count();
  std::vector<float> inputs(order.size() * input_size);
  const auto compute_features = [&] { examples.gather(order, inputs.data()); };
  if (job.at("what") == "features") {
    serve_timing_requests({}, 1, compute_features);
    return;
  }
  compute_features();
  const Examples precomputed_examples{
      .labels = examples.labels, .gather = [&](std::span<const int> indices, float* output) {
        std::copy_n(&inputs[indices[0] * input_size], indices.size() * input_size, output);
      }};
  const Weights weights = initialize_weights(architecture, 1);
  const auto network = make_fused_network(
      {architecture, settings.solver, settings.batch_size, precomputed_examples}, weights);
  const std::vector<double> learning_rates(kBatchCount, settings.learning_rate);
  serve_timing_requests({{"parameters", count_parameters(weights)}}, kBatchCount,
                        [&] { network->train_epoch(order, learning_rates); });
}

void run_job(const Json& job) {
  if (job.value("avx2", false)) hwy::SetSupportedTargetsForTest(HWY_AVX2);
  const std::string operation_name = job.at("what");
  if (operation_name == "peak")
    serve_timing_requests({{"operations", run_fma_loop()}}, 1, run_fma_loop);
  if (operation_name == "read")
    serve_timing_requests({}, 1, [&] { read_all_signals(job.at("file")); });
  if (operation_name == "predict")
    time_prediction(TrainedModel::load(job.at("model").get<std::string>()));
  if (operation_name == "step" || operation_name == "features") time_training(job);
}

}  // namespace
}  // namespace lehr

int main(int argc, char** argv) try {
  if (argc != 2) throw std::runtime_error("usage: lehr-time JOB");
  lehr::run_job(lehr::Json::parse(argv[1]));
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

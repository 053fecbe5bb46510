// lehr-probe: exposes the trainer's features and networks to the Python reference tests. Each line
// of stdin is the path of a safetensors file. The probe overwrites that file with the results, and
// then prints "done".
//
// Input: the array `windows` [window][channel][sample], optional weights, and metadata such as
// `settings`, `classes`, `labels`, `steps` and `form`.
// Output: `features`. If the input has weights, also the scores `before` and `after` training for
// `steps` steps, the `losses` of those steps, and the trained weights.
#include <iostream>

#include "tests/trainers/reference_network.h"
#include "trainers/features/features.h"
#include "trainers/gpu/gpu.h"
#include "trainers/models/safetensors_file.h"

namespace lehr {
namespace {

std::vector<Segment> make_segments(const Array& windows, const Json& metadata) {
  std::vector<Segment> segments(windows.shape[0]);
  auto next_sample = windows.values.begin();
  for (int i = 0; i < windows.shape[0]; ++i) {
    Segment& segment = segments[i];
    for (int channel = 0; channel < windows.shape[1]; ++channel, next_sample += windows.shape[2]) {
      segment.signal.emplace_back(next_sample, next_sample + windows.shape[2]);
    }
    segment.recording_index = i;
    if (metadata.contains("labels")) segment.label = metadata["labels"][i];
    if (metadata.contains("rpm"))
      segment.kinematics = {metadata["rpm"][i], metadata.value("faults", FaultOrders())};
  }
  return segments;
}

Weights train_network(const TrainingTask& task, const SafetensorsFile& input,
                      double learning_rate) {
  const std::unique_ptr<Gpu> gpu = input.metadata["form"] == "cuda" ? open_gpu(0) : nullptr;
  const auto make_cpu_network =
      input.metadata["form"] == "fused" ? make_fused_network : make_reference_network;
  const auto network = gpu ? gpu->make_network(task, input.arrays, Precision::float32)
                           : make_cpu_network(task, input.arrays);
  const auto compute_scores = [&] {
    return Array{{task.batch_size, task.architecture.class_count},
                 network->compute_scores(task.examples)};
  };
  const Array initial_scores = compute_scores();
  Array losses{{input.metadata["steps"].get<std::int64_t>()}};
  for (int step = 0; step < losses.shape[0]; ++step) {
    losses.values.push_back(static_cast<float>(
        network->train_epoch(task.examples.list_indices(), {&learning_rate, 1})));
  }
  Weights results = network->get_weights();
  results.insert({{"before", initial_scores}, {"after", compute_scores()}, {"losses", losses}});
  return results;
}

SafetensorsFile run_probe(SafetensorsFile input) {
  const TrainingSettings settings = TrainingSettings::parse(Field(input.metadata["settings"]));
  const std::vector<Segment> segments =
      make_segments(input.arrays.extract("windows").mapped(), input.metadata);
  const SegmentSet set = filter_segments(segments);
  const auto window_count = static_cast<int>(segments.size());
  const Architecture architecture = make_architecture(
      settings, static_cast<int>(segments[0].signal.size()), input.metadata["classes"]);

  FeatureCache cache(input.metadata.value("cache_bytes", 0));
  FeatureConfig config =
      fit_feature_config(settings, input.metadata.value("rate", 0.0), set, cache);
  if (!input.metadata.value("centred", true)) config.feature_means.clear();
  const Examples examples =
      make_examples(config, set, {settings.window, settings.augmentation}, cache);
  const Shape& shape = architecture.input;
  Array features{{window_count, shape.height, shape.width, shape.channels},
                 std::vector<float>(segments.size() * shape.get_element_count())};
  examples.gather(examples.list_indices(), features.values.data());

  Weights results;
  if (!input.arrays.empty()) {
    const TrainingTask task{architecture, settings.solver, window_count, examples,
                            input.metadata.value("class_weights", std::vector<float>())};
    results = train_network(task, input, settings.learning_rate);
  }
  results["features"] = features;
  return {Json::object(), results};
}

}  // namespace
}  // namespace lehr

int main() try {
  for (std::string path; std::getline(std::cin, path);) {
    lehr::run_probe(lehr::SafetensorsFile::read(path)).write(path);
    std::cout << "done\n";
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

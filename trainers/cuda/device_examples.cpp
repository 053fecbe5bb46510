#include "trainers/cuda/device_examples.h"

#include <fmt/format.h>

#include <cmath>

#include "trainers/features/augmenter.h"
#include "trainers/features/features.h"
#include "trainers/features/transform_plans.h"
#include "trainers/gpu/distance.h"

namespace lehr::cuda {
namespace {

// Features from the CPU come in chunks that stay in its cache until they are uploaded.
constexpr std::size_t kChunkValues = 1 << 17;
// Short launches let the steps of other trials run in between.
constexpr std::size_t kTracesPerLaunch = 2048;
constexpr int kMaxBlocks = 256;
constexpr int kMaxWorkspaceValues = 1 << 24;
constexpr int kCheckedExampleCount = 4;
constexpr double kTolerance = 1e-2;

void upload_inputs(const Examples& examples, std::size_t example_size,
                   const DeviceArray<float>& inputs) {
  const std::size_t chunk_size = std::max<std::size_t>(1, kChunkValues / example_size);
  std::vector<float> chunk(chunk_size * example_size);
  for_each_batch<int>(examples.list_indices(), chunk_size, [&](std::span<const int> indices) {
    examples.gather(indices, chunk.data());
    inputs.upload(std::span(chunk).first(indices.size() * example_size), indices[0] * example_size);
  });
}

/// The device's tables for one WindowSource.
class FeaturePlan {
 public:
  explicit FeaturePlan(const WindowSource& source) : source_(&source) {
    const TrainingSettings& settings = source.feature_config.settings;
    const bool is_overlaid = settings.fusion == Fusion::overlay;
    task_ = {.window = settings.window,
             .is_scaled_by_window = settings.scaling == Scaling::window,
             .value_count = compute_input_extent(settings).get_area(),
             .output_stride = is_overlaid ? source.feature_config.get_channel_count() : 1};
    upload_signals();
    if (source.windowing.augmentation.is_enabled()) upload_roots();
    if (settings.uses_feature(FeatureKind::packets)) upload_filters();
    // No level of the packets has more values than the last.
    task_.work_size = round_up(std::max(2 * task_.fft_size, task_.value_count), kVectorSize);
    task_.block_count = std::clamp(kMaxWorkspaceValues / task_.work_size, 1, kMaxBlocks);
    if (task_.fits_scratch()) return;
    workspace_ = DeviceArray<float>(2UL * task_.block_count * task_.work_size);
    task_.workspace = workspace_.data();
  }

  void compute_inputs(const DeviceArray<float>& inputs) const {
    const std::vector<Trace> traces = list_traces();
    const DeviceArray<Trace> device_traces(traces);
    std::vector<LabeledTask> launches;
    for (std::size_t first = 0; first < traces.size(); first += kTracesPerLaunch) {
      Features task = task_;
      task.traces = device_traces.data() + first;
      task.trace_count = static_cast<int>(std::min(kTracesPerLaunch, traces.size() - first));
      task.block_count = std::min(task.block_count, task.trace_count);
      task.output = inputs.data();
      launches.push_back({"features", task});
    }
    run_once(launches);
  }

 private:
  void upload_signals() {
    const int channel_count = source_->feature_config.get_channel_count();
    std::size_t sample_count = 0;
    for (const Window& window : source_->windows) {
      if (first_samples_.try_emplace(window.segment, sample_count).second)
        sample_count += channel_count * window.segment->signal[0].size();
    }
    samples_ = DeviceArray<float>(sample_count);
    task_.samples = samples_.data();
    for (const auto& [segment, first] : first_samples_) {
      for (int channel = 0; channel < channel_count; ++channel)
        samples_.upload(segment->signal[channel], first + channel * segment->signal[0].size());
    }
  }

  void upload_roots() {
    task_.fft_size = find_fft_size(task_.window);
    std::vector<float> roots;
    for (int i = 0; i < task_.fft_size; ++i) {
      const double angle = -2 * std::numbers::pi * i / task_.fft_size;
      roots.push_back(static_cast<float>(std::cos(angle)));
      roots.push_back(static_cast<float>(std::sin(angle)));
    }
    roots_ = DeviceArray<float>(roots);
    task_.roots = roots_.data();
  }

  void upload_filters() {
    const WaveletPacketPlan plan(source_->feature_config.settings);
    std::vector<float> filters;
    for (std::size_t tap = 0; tap < plan.low_pass.size(); ++tap)
      filters.insert(filters.end(), {plan.low_pass[tap], plan.high_pass[tap]});
    std::vector<int> sources;
    for (const Offsets& level : plan.source_indices)
      sources.insert(sources.end(), level.begin(), level.end());
    filters_ = DeviceArray<float>(filters);
    packet_sources_ = DeviceArray<int>(sources);
    task_.level_count = static_cast<int>(plan.source_indices.size());
    task_.tap_count = static_cast<int>(plan.low_pass.size());
    task_.filters = filters_.data();
    task_.packet_sources = packet_sources_.data();
  }

  std::vector<Trace> list_traces() const {
    const FeatureConfig& config = source_->feature_config;
    const std::size_t channel_stride = task_.output_stride > 1 ? 1 : task_.value_count;
    std::vector<Trace> traces;
    traces.reserve(source_->windows.size() * config.get_channel_count());
    for (const Window& window : source_->windows) {
      const std::size_t first_output = traces.size() * task_.value_count;
      for (int channel = 0; channel < config.get_channel_count(); ++channel) {
        const Scale scale =
            config.settings.scaling == Scaling::global ? config.channel_scales[channel] : Scale{};
        Trace& trace =
            traces.emplace_back(first_samples_.at(window.segment) +
                                    channel * window.segment->signal[0].size() + window.start,
                                first_output + channel * channel_stride, scale.mean, scale.factor);
        if (task_.fft_size > 0) {
          trace.augmentation =
              sample_augmentation_params(source_->windowing.augmentation, task_.fft_size,
                                         make_augmentation_random(window, channel));
        }
      }
    }
    return traces;
  }

  const WindowSource* source_;
  Features task_;
  std::map<const Segment*, std::size_t> first_samples_;
  DeviceArray<float> samples_;
  DeviceArray<float> roots_;
  DeviceArray<float> filters_;
  DeviceArray<int> packet_sources_;
  DeviceArray<float> workspace_;
};

void check_inputs(const Examples& examples, std::size_t example_size,
                  const DeviceArray<float>& inputs) {
  std::vector<float> expected(example_size);
  std::vector<float> actual(example_size);
  for (const int index : sample_indices(examples.get_count(), kCheckedExampleCount)) {
    examples.gather({&index, 1}, expected.data());
    download_bytes(std::as_writable_bytes(std::span(actual)), inputs.data() + index * example_size);
    const double error = compute_distance(actual, expected);
    if (error <= kTolerance * compute_norm(expected)) continue;
    throw GpuError(fmt::format(
        "{} disagrees with the CPU: the features of window {} have a relative error of {:.2g}",
        get_device_status().name, index, error / compute_norm(expected)));
  }
}

bool is_computed_on_device(const Examples& examples) {
  if (examples.source == nullptr) return false;
  const std::vector<FeatureKind>& features = examples.source->feature_config.settings.features;
  return features == std::vector{FeatureKind::raw} || features == std::vector{FeatureKind::packets};
}

}  // namespace

DeviceExamples make_device_examples(const Examples& examples, std::size_t example_size) {
  DeviceExamples device{DeviceArray<float>(examples.get_count() * example_size),
                        DeviceArray<int>(examples.labels)};
  if (is_computed_on_device(examples)) {
    FeaturePlan(*examples.source).compute_inputs(device.inputs);
    check_inputs(examples, example_size, device.inputs);
  } else {
    upload_inputs(examples, example_size, device.inputs);
  }
  synchronize();  // Other streams may use them.
  return device;
}

}  // namespace lehr::cuda

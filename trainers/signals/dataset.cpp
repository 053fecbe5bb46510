#include "trainers/signals/dataset.h"

#include <fmt/format.h>

#include <algorithm>

#include "trainers/readers/sample_stream.h"
#include "trainers/signals/leak_detector.h"

namespace lehr {
namespace {

std::string format_channel_name(const Recording& recording, std::size_t channel) {
  if (recording.channels.empty()) return recording.file;
  return fmt::format("{} in {}", recording.channels[channel], recording.file);
}

Signal read_signal(const Recording& recording) {
  SampleStream stream(recording.path);
  stream.select_channels(recording.channels, recording.sample_rate);
  return stream.read_all();
}

class DatasetScanner {
 public:
  explicit DatasetScanner(const DataPlan& plan)
      : plan_(&plan), summary_{plan.dataset_info}, leak_detector_(plan) {}

  void add_recording(const PlannedRecording& planned) {
    const Recording& recording = planned.recording;
    const Signal signal = read_signal(recording);
    if (!summary_.checksums.contains(recording.file))
      summary_.checksums[recording.file] = compute_file_sha256(recording.path);
    DatasetInfo& dataset_info = summary_.dataset_info;
    if (summary_.segments.empty()) dataset_info.channel_count = static_cast<int>(signal.size());
    if (dataset_info.channel_count != std::ssize(signal)) {
      throw InputError(fmt::format("has {}, but the preceding recordings have {}",
                                   format_count(std::ssize(signal), "channel"),
                                   dataset_info.channel_count));
    }
    std::vector<ChannelStatistics>& statistics =
        summary_.channel_statistics.emplace_back(signal.size());
    for (std::size_t channel = 0; channel < signal.size(); ++channel) {
      statistics[channel].add_samples(signal[channel]);
      for (const std::string& warning : statistics[channel].get_warnings()) {
        summary_.warnings.push_back(format_channel_name(recording, channel) + " " + warning);
        if (statistics[channel].is_constant()) throw InputError(summary_.warnings.back());
      }
    }
    leak_detector_.add_recording(planned, summary_.checksums[recording.file], signal);
    for (const SegmentRange& range : planned.ranges) {
      const auto [begin, end] = range.get_sample_range(signal[0].size());
      const std::size_t length =
          plan_->resampling.compute_output_length(end - begin, recording.sample_rate);
      if (summary_.segments.empty() || length < dataset_info.min_segment_length) {
        dataset_info.min_segment_length = length;
        dataset_info.shortest_segment_name =
            fmt::format("the {} part of {}", to_string(range.part), recording.file);
      }
      summary_.segments.push_back(
          {static_cast<int>(summary_.channel_statistics.size()) - 1, range.part, length,
           range.part == SplitPart::train ||
               (range.part == SplitPart::validation && plan_->fold_count > 1)});
    }
  }

  const DatasetSummary& get_summary() const { return summary_; }

 private:
  const DataPlan* plan_;
  DatasetSummary summary_;
  LeakDetector leak_detector_;
};

}  // namespace

DatasetSummary scan_dataset(const DataPlan& plan) {
  DatasetScanner scanner(plan);
  for (const PlannedRecording& planned : plan.recordings) {
    try {
      scanner.add_recording(planned);
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", planned.recording.location, error.what()));
    }
  }
  return scanner.get_summary();
}

void verify_checksum(const fs::path& path, const std::string& name, const Checksums& checksums) {
  const auto stored = checksums.find(name);
  if (stored == checksums.end() || stored->second != compute_file_sha256(path)) {
    throw InputError(path.string() + " has changed since the study began (checksum mismatch)");
  }
}

std::vector<Segment> load_segments(const DataPlan& plan, const std::vector<SplitPart>& parts,
                                   const Checksums& checksums) {
  std::vector<Segment> segments;
  for (int index = 0; index < std::ssize(plan.recordings); ++index) {
    const auto& [recording, label, ranges, kinematics] = plan.recordings[index];
    const auto is_requested = [&](const SegmentRange& range) {
      return std::ranges::count(parts, range.part) > 0;
    };
    if (std::ranges::none_of(ranges, is_requested)) continue;
    verify_checksum(recording.path, recording.file, checksums);
    const Signal signal = read_signal(recording);
    for (const SegmentRange& range : ranges) {
      if (!is_requested(range)) continue;
      const auto [begin, end] = range.get_sample_range(signal[0].size());
      Segment& segment = segments.emplace_back(Signal(), label, index, range, kinematics);
      for (const std::vector<float>& samples : signal) {
        segment.signal.push_back(plan.resampling.resample(
            std::span(samples).subspan(begin, end - begin), recording.sample_rate));
      }
    }
  }
  return segments;
}

}  // namespace lehr

#include "trainers/setup/data_inspection.h"

#include <fmt/format.h>

#include "trainers/readers/sample_stream.h"
#include "trainers/signals/windows.h"

namespace lehr {
namespace {

Json make_empty_result() { return {{"recordings", Json::array()}, {"warnings", Json::array()}}; }

/// Appends one record for each channel, starting with the keys of `recording`, and its warnings.
void add_channel_records(const Json& recording, const StringList& channels,
                         std::optional<double> sample_rate,
                         const std::vector<ChannelStatistics>& statistics, Json& result) {
  for (std::size_t i = 0; i < statistics.size(); ++i) {
    const std::size_t sample_count = statistics[i].get_sample_count();
    Json& record = result["recordings"].emplace_back(recording);
    record.update(
        {{"channel", i < channels.size() ? channels[i] : ""},
         {"sample_rate", to_json_or_null(sample_rate)},
         {"samples", sample_count},
         {"seconds", sample_rate ? Json(static_cast<double>(sample_count) / *sample_rate) : Json()},
         {"rms", statistics[i].get_rms()},
         {"peak", statistics[i].get_peak()}});
    for (const std::string& warning : statistics[i].get_warnings()) {
      result["warnings"].push_back(fmt::format("{}{} {}",
                                               i < channels.size() ? channels[i] + " in " : "",
                                               to_display_string(recording["file"]), warning));
    }
  }
}

/// Reads each channel separately, because their lengths may differ.
void inspect_file(const fs::path& path, const RecordingOptions& options, Json& result) {
  const FileMetadata metadata = SampleStream(path).get_metadata();
  const StringList channels =
      options.channels ? split_channels(*options.channels) : metadata.signal_channels;
  // Without a signal, this throws an InputError that lists the file's contents.
  if (channels.empty()) SampleStream(path).select_channels({}, {});
  for (const std::string& channel : channels) {
    SampleStream stream(path);
    stream.select_channels({channel}, options.sample_rate);
    std::vector<ChannelStatistics> statistics(1);
    for (Signal block; stream.read_block(block);) statistics[0].add_samples(block[0]);
    add_channel_records({{"file", path.string()}}, {channel},
                        options.sample_rate ? options.sample_rate : metadata.sample_rate,
                        statistics, result);
  }
}

template <typename T>
void add_to_total(Json& total, T amount) {
  total = total.get<T>() + amount;
}

}  // namespace

Json inspect_files(const std::vector<fs::path>& paths, const RecordingOptions& options) {
  Json result = make_empty_result();
  for (const fs::path& path : paths) inspect_file(path, options, result);
  return result;
}

Json inspect_dataset(const DataSpec& spec, const std::optional<TrainingSettings>& settings) {
  const DataPlan plan = make_data_plan(spec);
  const DatasetSummary summary = scan_dataset(plan);
  Json result = make_empty_result();
  Json& classes = result["classes"];
  for (const std::string& name : plan.class_names) {
    Json& record = classes.emplace_back(Json{{"label", name}, {"recordings", 0}, {"seconds", 0.0}});
    for (const std::string& part : settings ? get_part_names() : StringList()) record[part] = 0;
  }
  for (std::size_t i = 0; i < plan.recordings.size(); ++i) {
    const auto& [recording, label, ranges, kinematics] = plan.recordings[i];
    Json record{{"file", recording.file}, {"label", plan.class_names[label]}};
    if (settings) record["part"] = ranges.size() > 1 ? "by time" : to_string(ranges[0].part);
    add_channel_records(record, recording.channels, recording.sample_rate,
                        summary.channel_statistics[i], result);
    add_to_total(classes[label]["recordings"], 1);
    add_to_total(classes[label]["seconds"], result["recordings"].back()["seconds"].get<double>());
  }
  if (!settings) return result;
  for (const DatasetSummary::SegmentInfo& segment : summary.segments) {
    Json& record = classes[plan.recordings[segment.recording_index].label];
    add_to_total(record["train"], count_training_windows(segment, *settings));
    if (segment.part != SplitPart::train)
      add_to_total(record[to_string(segment.part)], count_segment_windows(segment, *settings));
  }
  result.update({{"window", settings->window},
                 {"sample_rate", plan.resampling.target_rate},
                 {"split", spec.split.format_description()}});
  if (plan.fold_count > 1) result["folds"] = plan.fold_count;
  return result;
}

}  // namespace lehr

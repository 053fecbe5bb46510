#include "trainers/signals/data_plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "trainers/readers/header_parsing.h"

namespace lehr {
namespace {

// If the split has no validation part, validation uses each training recording from this fraction
// of its length to its end.
constexpr double kValidationStart = 0.8;

using RecordingList = std::vector<Recording>;

[[noreturn]] void throw_data_error(const std::string& key, const std::string& message) {
  throw FieldError("trainer.data." + key, message);
}

bool contains_value(const StringList& values, const std::string& value) {
  return std::ranges::any_of(
      values, [&](const std::string& other) { return are_equivalent_cells(other, value); });
}

/// Returns the key of column `name` in Recording::cells. `key` is the study file key for errors.
std::string find_column(const RecordingList& rows, const std::string& name,
                        const std::string& key) {
  std::string column = normalize_column_key(name);
  if (rows[0].cells.contains(column)) return column;
  StringList column_keys;
  for (const auto& [other, cell] : rows[0].cells) column_keys.push_back(other);
  throw_data_error(key, fmt::format("the table has no column '{}'{}", name,
                                    format_suggestion(column, column_keys)));
}

void check_values_exist(const RecordingList& rows, const std::string& column,
                        const StringList& values, const std::string& key) {
  std::set<std::string> distinct;
  for (const Recording& row : rows) distinct.insert(row.cells.at(column));
  const StringList present_values(distinct.begin(), distinct.end());
  for (const std::string& value : values) {
    if (contains_value(present_values, value)) continue;
    throw_data_error(key, fmt::format("no recording has {} = {}; the table has {:.300}", column,
                                      value, join(present_values)));
  }
}

void check_no_empty_cells(const RecordingList& rows, const std::string& column) {
  for (const Recording& row : rows) {
    if (row.cells.at(column).empty())
      throw InputError(fmt::format("{}: {} is empty", row.location, column));
  }
}

RecordingList filter_recordings(const RecordingList& rows, const DataSpec& spec) {
  RecordingList matching_rows = rows;
  for (const auto& [name, values] : spec.row_filters) {
    const std::string column = find_column(rows, name, "where." + name);
    check_values_exist(rows, column, values, "where." + name);
    std::erase_if(matching_rows, [&](const Recording& row) {
      return !contains_value(values, row.cells.at(column));
    });
  }
  if (matching_rows.empty()) throw_data_error("where", "no recording matches all of these filters");
  return matching_rows;
}

void check_split_values(const Split& split, const RecordingList& rows) {
  const std::string column = find_column(rows, split.by, "split.by");
  check_no_empty_cells(rows, column);
  StringList assigned_values;
  const auto check_part = [&](const StringList& values, const std::string& key) {
    check_values_exist(rows, column, values, key);
    for (const std::string& value : values) {
      if (contains_value(assigned_values, value)) {
        throw_data_error(
            key,
            fmt::format("{} is assigned to two parts of the split, which would leak data", value));
      }
    }
    assigned_values.insert(assigned_values.end(), values.begin(), values.end());
  };
  check_part(split.train, "split.train");
  for (const StringList& fold : split.folds)
    check_part(fold, split.folds.size() > 1 ? "split.folds" : "split.validation");
  check_part(split.test, "split.test");
}

std::vector<SegmentRange> make_ranges(const Recording& recording, const Split& split) {
  if (split.is_by_time()) {
    return {{SplitPart::train, 0, split.train_end},
            {SplitPart::validation, split.train_end, split.validation_end},
            {SplitPart::test, split.validation_end, 1}};
  }
  const std::string& value = recording.cells.at(normalize_column_key(split.by));
  for (int fold = 0; fold < std::ssize(split.folds); ++fold) {
    if (contains_value(split.folds[fold], value))
      return {{.part = SplitPart::validation, .fold = fold}};
  }
  if (contains_value(split.test, value)) return {{SplitPart::test}};
  if (!contains_value(split.train, value)) return {};
  if (!split.folds.empty()) return {{SplitPart::train}};
  return {{SplitPart::train, 0, kValidationStart}, {SplitPart::validation, kValidationStart, 1}};
}

void check_has_all_classes(const DataPlan& plan, const std::string& part_name,
                           const std::function<bool(const SegmentRange&)>& is_in_part) {
  std::set<int> found_labels;
  for (const PlannedRecording& planned : plan.recordings) {
    if (std::ranges::any_of(planned.ranges, is_in_part)) found_labels.insert(planned.label);
  }
  StringList present_classes;
  StringList missing_classes;
  for (int label = 0; label < std::ssize(plan.class_names); ++label) {
    (found_labels.contains(label) ? present_classes : missing_classes)
        .push_back(plan.class_names[label]);
  }
  if (missing_classes.empty()) return;
  throw_data_error(
      "split",
      fmt::format(
          "{} has no recording of '{}', only of {:.300}; each part must contain every class",
          part_name, missing_classes[0], join(present_classes)));
}

void check_classes(const DataPlan& plan, const Split& split) {
  if (plan.class_names.size() < 2) {
    throw_data_error(
        "recordings",
        fmt::format("every recording has the label '{}'; a classifier requires at least 2 classes",
                    plan.class_names[0]));
  }
  for (int fold = 0; fold < plan.fold_count; ++fold) {
    check_has_all_classes(plan,
                          plan.fold_count > 1
                              ? "the training data without " + join(split.folds[fold])
                              : "the train part",
                          [&](const SegmentRange& range) {
                            return range.part == SplitPart::train ||
                                   (range.part == SplitPart::validation && range.fold != fold);
                          });
  }
  for (const SplitPart part : {SplitPart::validation, SplitPart::test}) {
    check_has_all_classes(plan, fmt::format("the {} part", to_string(part)),
                          [&](const SegmentRange& range) { return range.part == part; });
  }
}

std::vector<bool> find_healthy_classes(const StringList& classes, const StringList& healthy_names) {
  for (const std::string& name : healthy_names) {
    if (!contains_value(classes, name)) {
      throw_data_error("healthy", fmt::format("there is no class '{}'{}", name,
                                              format_suggestion(name, classes)));
    }
  }
  std::vector<bool> is_healthy;
  for (const std::string& label : classes) {
    const std::string name = fold_case(label);
    const std::string first_word =
        name.substr(0, name.find_first_not_of("abcdefghijklmnopqrstuvwxyz"));
    is_healthy.push_back(healthy_names.empty()
                             ? contains({"normal", "healthy", "good", "ok", "baseline"}, first_word)
                             : contains_value(healthy_names, label));
  }
  return is_healthy;
}

/// Reads each recording's rpm and fault orders. Errors are stored in `plan.dataset_info` instead of
/// thrown, because only the envelope feature needs these cells.
void read_kinematics(DataPlan& plan) {
  const auto try_read_all = [&](const std::function<void(PlannedRecording&)>& read) -> std::string {
    try {
      std::ranges::for_each(plan.recordings, read);
      return "";
    } catch (const InputError& error) {
      return error.what();
    }
  };
  plan.dataset_info.missing_rpm_reason =
      try_read_all([](auto& planned) { planned.kinematics.rpm = read_rpm(planned.recording); });
  plan.dataset_info.missing_fault_orders_reason = try_read_all([](auto& planned) {
    planned.kinematics.fault_orders = read_fault_orders(planned.recording);
  });
  plan.dataset_info.min_rpm =
      std::ranges::min_element(plan.recordings, {}, [](const auto& planned) {
        return planned.kinematics.rpm;
      })->kinematics.rpm;
}

}  // namespace

std::pair<std::size_t, std::size_t> SegmentRange::get_sample_range(std::size_t sample_count) const {
  const auto length = static_cast<double>(sample_count);
  return {std::lround(begin_fraction * length), std::lround(end_fraction * length)};
}

DataPlan make_data_plan(const DataSpec& spec) {
  const RecordingList rows = filter_recordings(read_recording_table(spec.recordings_path), spec);
  const std::string label_column =
      find_column(rows, spec.label_column,
                  spec.label_column == DataSpec().label_column ? "recordings" : "label");
  check_no_empty_cells(rows, label_column);
  if (!spec.split.is_by_time()) check_split_values(spec.split, rows);

  DataPlan plan{.label_column = label_column,
                .fold_count = std::max(static_cast<int>(spec.split.folds.size()), 1)};
  // Labels that differ only in case are one class, named by its first occurrence.
  std::map<std::string, int> labels;
  std::vector<double> sample_rates;
  for (const Recording& row : rows) {
    std::vector<SegmentRange> ranges = make_ranges(row, spec.split);
    if (ranges.empty()) continue;
    const auto [label, is_new] =
        labels.try_emplace(fold_case(row.cells.at(label_column)), labels.size());
    if (is_new) plan.class_names.push_back(row.cells.at(label_column));
    plan.recordings.push_back({row, label->second, std::move(ranges)});
    sample_rates.push_back(row.sample_rate);
  }
  check_classes(plan, spec.split);
  plan.is_healthy = find_healthy_classes(plan.class_names, spec.healthy_labels);
  plan.resampling = ResamplingConfig::from_rates(sample_rates, spec.sample_rate);
  if (plan.resampling.target_rate >
      ResamplingConfig::kMaxUpsamplingFactor * std::ranges::min(sample_rates)) {
    throw_data_error(
        "sample_rate",
        fmt::format("{} Hz is more than {} times a recording's rate of {} Hz; both must be in Hz",
                    plan.resampling.target_rate, ResamplingConfig::kMaxUpsamplingFactor,
                    std::ranges::min(sample_rates)));
  }
  plan.dataset_info = {.sample_rate = plan.resampling.target_rate,
                       .class_count = static_cast<int>(plan.class_names.size())};
  read_kinematics(plan);
  return plan;
}

}  // namespace lehr

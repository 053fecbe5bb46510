#include "studies/runner/file_change_detector.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "studies/inputs/path_patterns.h"

namespace lehr {
namespace {

// A group within these limits is checked before every process.
constexpr std::size_t kMaxEagerFileCount = 32;
constexpr auto kMaxEagerDuration = std::chrono::milliseconds(1);
// After any other check, the next one waits for this multiple of its duration.
constexpr int kCheckIntervalFactor = 30;
// Exceeds the timestamp granularity of common file systems.
constexpr auto kTimestampMargin = std::chrono::seconds(2);

}  // namespace

FileChangeDetector::FileChangeDetector(const Study& study, StudyStore& store, NoteHandler on_note)
    : inputs_(study.inputs.get()),
      working_directory_(study.working_directory),
      store_(&store),
      on_note_(std::move(on_note)),
      redactor_(study.definition),
      stored_checksums_(store.read_checksums()),
      groups_(1) {
  for (const auto& [path, role] : inputs_->files) add_file(groups_.front(), path, role);
  for (const auto& [pattern, role] : inputs_->patterns) {
    if (role < InputRole::likely_input && stored_checksums_[pattern] == kOutputMarker) continue;
    FileGroup& group = groups_.emplace_back(FileGroup{.pattern = pattern, .role = role});
    const StringList patterns{pattern};
    for (const std::string& path : study.checksums | std::views::keys) {
      if (!inputs_->files.contains(path) && matches_any_pattern(patterns, path))
        add_file(group, path, classify_pattern_file(role, path));
    }
  }
  for (const auto& [path, role] : inputs_->absent_paths) {
    if (role < InputRole::likely_input && !stored_checksums_.contains(path))
      absent_paths_.push_back(path);
  }
}

void FileChangeDetector::add_file(FileGroup& group, const std::string& path, InputRole role) {
  const auto stored = stored_checksums_.find(path);
  if (stored == stored_checksums_.end() || is_marker(stored->second)) return;
  FileState state{.role = role,
                  .checksum = stored->second,
                  .metadata = read_file_metadata(working_directory_ / path),
                  .is_verified = role == InputRole::declared};
  // The file may have been modified since its checksum was computed.
  const auto scan_time = inputs_->scan_time.time_since_epoch();
  if (!state.metadata.exists || state.metadata.status_change_time + kTimestampMargin > scan_time)
    state.is_changed = !matches_checksum(working_directory_ / path, state.checksum);
  group.files.emplace(path, std::move(state));
}

std::optional<std::string> FileChangeDetector::find_change() {
  poll_paths();
  std::optional<std::string> change = get_change();
  is_change_reported_ = change.has_value();
  if (!change) invalid_since_.reset();
  for (const FileGroup& group : groups_) {
    if (group.possible_output.empty()) continue;
    on_note_(redactor_.redact_text(
        fmt::format(R"(if the trials write {0}, add "!{0}" to `watch`)", group.possible_output)));
  }
  return change;
}

std::optional<std::string> FileChangeDetector::get_change() const {
  for (const FileGroup& group : groups_) {
    if (group.change) return redactor_.redact_text(*group.change);
  }
  return std::nullopt;
}

bool FileChangeDetector::has_change() const {
  return invalid_since_ || std::ranges::any_of(groups_, &FileGroup::has_data_change);
}

bool FileChangeDetector::accept_result(double duration_seconds) {
  const auto start_time = Clock::now() - std::chrono::duration_cast<Clock::duration>(
                                             std::chrono::duration<double>(duration_seconds));
  if (has_unverified_files_) {
    check_groups(/*is_rate_limited=*/false);
    has_unverified_files_ = false;
    for (FileGroup& group : groups_) {
      remove_outputs(group, [&](const std::string& path, FileState& state) {
        return verify_file(path, state, start_time);
      });
    }
    if (invalid_since_) check_groups(/*is_rate_limited=*/false);
  }
  return !invalid_since_ || start_time < *invalid_since_;
}

bool FileChangeDetector::verify_file(const std::string& path, FileState& state,
                                     Clock::time_point run_start_time) {
  if (const auto suspect_time = state.suspect_time) {
    if (run_start_time < *suspect_time) {
      has_unverified_files_ = true;
      return true;
    }
    if (state.write_time > run_start_time) return false;
    store_->set_checksum(path, state.checksum);
    if (state.is_changed) invalid_since_ = suspect_time;
    state.suspect_time.reset();
  }
  state.is_verified = true;
  return true;
}

void FileChangeDetector::poll_paths() { check_groups(/*is_rate_limited=*/true); }

void FileChangeDetector::finish_checks() {
  check_groups(/*is_rate_limited=*/false);
  if (const auto change = get_change(); change && !is_change_reported_)
    on_note_("warning: " + *change + " while the last trials were running");
}

void FileChangeDetector::check_groups(bool is_rate_limited) {
  for (FileGroup& group : groups_) {
    const Clock::time_point start_time = Clock::now();
    // A glob with few matches may still traverse many directories.
    const bool is_eager = group.files.size() <= kMaxEagerFileCount &&
                          (group.pattern.empty() || group.min_check_duration < kMaxEagerDuration);
    if (is_rate_limited && !is_eager && start_time < group.next_check_time) continue;
    check_group(group);
    group.min_check_duration = std::min(group.min_check_duration, Clock::now() - start_time);
    group.next_check_time = start_time + group.min_check_duration * kCheckIntervalFactor;
  }
  const Clock::time_point start_time = Clock::now();
  if (is_rate_limited && start_time < next_absence_check_time_) return;
  record_created_paths();
  next_absence_check_time_ = start_time + (Clock::now() - start_time) * kCheckIntervalFactor;
}

void FileChangeDetector::check_group(FileGroup& group) {
  group.change.reset();
  group.possible_output.clear();
  group.has_data_change = false;
  remove_outputs(group, std::bind_front(&FileChangeDetector::update_file_state, this));
  for (const auto& [path, state] : group.files) {
    if (!state.is_changed || state.suspect_time) continue;
    // A trial that needs the file fails, and one that does not is unaffected.
    if (!state.metadata.exists && state.role < InputRole::likely_input) continue;
    group.change = path + (state.metadata.exists ? " has changed" : " was removed");
    if (state.role != InputRole::declared && !is_script_path(path)) group.possible_output = path;
    group.has_data_change |= !is_script_path(path);
  }
  if (!group.pattern.empty()) check_added_files(group);
}

void FileChangeDetector::check_added_files(FileGroup& group) {
  if (stored_checksums_[group.pattern] == kOutputMarker) return;
  for (const std::string& path :
       list_pattern_files(group.pattern, inputs_->exclusions, working_directory_)) {
    if (stored_checksums_.contains(path)) continue;
    if (group.role == InputRole::declared) {
      group.change = path + " was added";
      group.has_data_change = true;
    } else {
      // A program commonly writes its caches next to its data.
      record_output(group.pattern);
      on_note_(redactor_.redact_text(path + " was created during a trial, so new files in " +
                                     group.pattern + " count as outputs"));
      if (group.role < InputRole::likely_input) group.files.clear();
    }
    return;
  }
}

bool FileChangeDetector::update_file_state(const std::string& path, FileState& state) {
  const FileAttributes metadata = read_file_metadata(working_directory_ / path);
  if (metadata == state.metadata) return true;
  const bool is_write_time_changed = metadata.write_time != state.metadata.write_time;
  state.metadata = metadata;
  state.is_changed = !matches_checksum(working_directory_ / path, state.checksum);
  if (!state.is_changed && (state.is_verified || !is_write_time_changed)) return true;
  if (state.role == InputRole::likely_output) return false;
  if (state.is_verified) return true;
  if (state.role == InputRole::unknown) return false;
  state.write_time = Clock::now();
  if (!state.suspect_time) {
    state.suspect_time = state.write_time;
    store_->set_checksum(path, kUnverifiedMarker);
  }
  return true;
}

void FileChangeDetector::remove_outputs(
    FileGroup& group, const std::function<bool(const std::string&, FileState&)>& is_input) {
  StringList outputs;
  for (auto& [path, state] : group.files) {
    if (!is_input(path, state)) outputs.push_back(path);
  }
  if (outputs.empty()) return;
  // The trials may overwrite any other file of a directory that they write to.
  if (!group.pattern.empty() && group.role < InputRole::likely_input) {
    outputs = {group.pattern};
    group.files.clear();
  }
  for (const std::string& path : outputs) {
    record_output(path);
    group.files.erase(path);
  }
  on_note_(redactor_.redact_text(fmt::format(
      "treating {:.300} as written by the trials; to check an input for changes, add it to `watch`",
      join(outputs))));
}

void FileChangeDetector::record_created_paths() {
  std::erase_if(absent_paths_, [&](const std::string& path) {
    std::error_code ignored;
    const bool exists = fs::exists(working_directory_ / path, ignored);
    if (exists) record_output(path);
    return exists;
  });
}

void FileChangeDetector::record_output(const std::string& path) {
  stored_checksums_[path] = kOutputMarker;
  store_->set_checksum(path, kOutputMarker);
}

}  // namespace lehr

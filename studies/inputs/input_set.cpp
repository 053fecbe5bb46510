#include "studies/inputs/input_set.h"

#include <fmt/format.h>

#include "studies/config/study.h"
#include "studies/inputs/command_scanner.h"
#include "studies/inputs/input_checksum.h"
#include "studies/inputs/path_patterns.h"

namespace lehr {
namespace {

// The most that is hashed in full, per file or pattern.
constexpr std::uint64_t kMaxHashedBytes = std::uint64_t{1} << 30;
constexpr std::size_t kMaxInferredFileCount = 20'000;

void add_watch_entry(const Field& item, InputCollector& collector, InputSet& inputs) {
  const std::string text = item.as_string();
  const fs::path& working_directory = collector.get_working_directory();
  const std::string key = make_path_key(text, working_directory);
  std::error_code ignored;
  if (fs::is_regular_file(working_directory / key, ignored)) {
    collector.add_file(key, InputRole::declared);
  } else if (text.size() > 1 && text.front() == '!') {
    inputs.exclusions.push_back(make_path_key(text.substr(1), working_directory));
  } else if (!text.empty() && (fs::is_directory(working_directory / key, ignored) ||
                               !list_pattern_files(key, {}, working_directory, 1).empty())) {
    inputs.patterns[key] = InputRole::declared;
  } else {
    item.throw_error(text +
                     (has_wildcard(text) ? " matches no file" : " is not a file or directory"));
  }
}

void remove_excluded_paths(InputSet& inputs, const StringList& outputs) {
  for (InputSet::RoleMap* paths : {&inputs.files, &inputs.patterns, &inputs.absent_paths}) {
    std::erase_if(*paths, [&](const auto& entry) {
      return matches_any_pattern(inputs.exclusions, entry.first) ||
             (entry.second != InputRole::declared && contains(outputs, entry.first));
    });
  }
}

void remove_large_patterns(InputSet& inputs, const fs::path& working_directory) {
  std::erase_if(inputs.patterns, [&](const auto& entry) {
    const auto& [pattern, role] = entry;
    if (role == InputRole::declared ||
        list_pattern_files(pattern, inputs.exclusions, working_directory, kMaxInferredFileCount + 1)
                .size() <= kMaxInferredFileCount)
      return false;
    inputs.warnings.push_back(
        fmt::format("{} has over {} files; to check them for changes, add it to `watch`", pattern,
                    kMaxInferredFileCount));
    return true;
  });
}

/// Skips a file that has an entry already, or that has been deleted since it was listed.
void add_checksums(const StringList& files, const fs::path& working_directory,
                   Checksums& checksums) {
  std::uint64_t total_bytes = 0;
  for (const std::string& file : files)
    total_bytes += read_file_metadata(working_directory / file).size;
  for (const std::string& file : files) {
    const fs::path path = working_directory / file;
    if (checksums.contains(file) || !read_file_metadata(path).exists) continue;
    checksums[file] =
        total_bytes <= kMaxHashedBytes ? compute_file_sha256(path) : compute_sampled_checksum(path);
  }
}

}  // namespace

InputSet find_inputs(const Study& study, const Field& root) {
  InputSet inputs;
  InputCollector collector(fs::weakly_canonical(study.working_directory), inputs);
  if (study.program.kind != ProgramConfig::Kind::trainer) scan_program(study, collector);
  for (const Field& item : root["watch"].get_items()) add_watch_entry(item, collector, inputs);
  for (const Field& item : root["fingerprint"]["files"].get_items()) {
    const fs::path path = item.as_string();
    collector.add_path(path, classify_path("data", path));
  }
  remove_excluded_paths(inputs, collector.get_outputs());
  // An output also is no input if a watched directory contains it. However, an output directory may
  // contain inputs, as with `--out .`.
  for (const std::string& output : collector.get_outputs()) {
    const auto is_inside = [&](const auto& entry) {
      return matches_any_pattern({output}, entry.first);
    };
    if (std::ranges::none_of(inputs.patterns, is_inside)) inputs.exclusions.push_back(output);
  }
  remove_large_patterns(inputs, collector.get_working_directory());
  return inputs;
}

Checksums compute_input_checksums(const InputSet& inputs, const fs::path& working_directory) {
  Checksums checksums;
  for (const auto& [file, role] : inputs.files) {
    if (role == InputRole::declared) {
      checksums[file] = compute_file_sha256(working_directory / file);
    } else {
      add_checksums({file}, working_directory, checksums);
    }
  }
  for (const auto& [pattern, role] : inputs.patterns) {
    add_checksums(list_pattern_files(pattern, inputs.exclusions, working_directory),
                  working_directory, checksums);
    checksums.emplace(pattern, kPatternMarker);
  }
  return checksums;
}

}  // namespace lehr

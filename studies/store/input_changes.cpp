#include "studies/store/input_changes.h"

#include <fmt/format.h>

#include "studies/inputs/input_checksum.h"
#include "studies/inputs/input_set.h"
#include "studies/inputs/path_patterns.h"

namespace lehr {
namespace {

constexpr std::size_t kMaxDescriptionCount = 20;

class InputComparison {
 public:
  InputComparison(const StudyRecord& stored, const Checksums& stored_checksums, const Study& study)
      : study_(&study), inputs_(study.inputs.get()) {
    for (const auto& [stored_key, checksum] : stored_checksums) {
      // A stored key need not be normalized, and an absolute path may outlive a relocation.
      std::string key = make_path_key(stored_key, stored.working_directory);
      const std::string absolute_key = (stored.working_directory / key).lexically_normal();
      if (!study.checksums.contains(key) && study.checksums.contains(absolute_key))
        key = absolute_key;
      if (key != stored_key) changes_.checksum_updates.emplace(stored_key, "");
      stored_checksums_[key] = checksum;
    }
    std::erase_if(changes_.checksum_updates,
                  [&](const auto& entry) { return study.checksums.contains(entry.first); });
    for (const Field& item : Field(stored.definition)["watch"].get_items()) {
      if (const std::string text = item.as_string(); text.starts_with('!'))
        stored_exclusions_.push_back(make_path_key(text.substr(1), stored.working_directory));
    }
  }

  InputChanges compare_inputs() && {
    for (const auto& [path, checksum] : study_->checksums) compare_current_path(path, checksum);
    for (const auto& [path, checksum] : stored_checksums_) {
      if (study_->checksums.contains(path) || checksum == kOutputMarker) continue;
      changes_.checksum_updates[path] = "";
      if (is_removed_input(path, checksum)) changes_.descriptions.push_back(path + " was removed");
    }
    if (const std::size_t count = changes_.descriptions.size(); count > kMaxDescriptionCount) {
      changes_.descriptions.resize(kMaxDescriptionCount);
      changes_.descriptions.push_back(fmt::format("and {} more", count - kMaxDescriptionCount));
    }
    return std::move(changes_);
  }

 private:
  /// How the patterns that contain a path treat it. The pattern with the strictest result decides.
  enum class Coverage : std::uint8_t {
    output,    ///< In a directory of outputs.
    existing,  ///< In an input directory to which the trials add files.
    contents,  ///< Only a modification is a change.
    complete,  ///< An addition or removal is also a change.
  };

  std::string get_stored_checksum(const std::string& path) const {
    const auto entry = stored_checksums_.find(path);
    return entry == stored_checksums_.end() ? "" : entry->second;
  }

  Coverage get_coverage(const std::string& path) const {
    if (inputs_->files.contains(path) || inputs_->patterns.contains(path))
      return Coverage::contents;
    Coverage coverage = Coverage::output;
    for (const auto& [pattern, role] : inputs_->patterns) {
      if (!matches_any_pattern({pattern}, path)) continue;
      const std::string marker = get_stored_checksum(pattern);
      if (marker == kOutputMarker && role != InputRole::declared) {
        if (role == InputRole::likely_input) coverage = std::max(coverage, Coverage::existing);
        continue;
      }
      const bool is_complete =
          marker == kPatternMarker && classify_pattern_file(role, path) > InputRole::likely_output;
      coverage = std::max(coverage, is_complete ? Coverage::complete : Coverage::contents);
    }
    return coverage;
  }

  bool is_declared(const std::string& path) const {
    return std::ranges::any_of(std::array{&inputs_->files, &inputs_->patterns}, [&](auto* roles) {
      return roles->contains(path) && roles->at(path) == InputRole::declared;
    });
  }

  void compare_current_path(const std::string& path, const std::string& checksum) {
    const std::string stored = get_stored_checksum(path);
    if (stored == kOutputMarker && !is_declared(path)) changes_.checksum_updates[path] = stored;
    if (is_marker(stored) || checksum == kOutputMarker) return;
    const Coverage coverage = get_coverage(path);
    if (coverage == Coverage::output || (coverage == Coverage::existing && stored.empty())) {
      changes_.checksum_updates[path] = "";
    } else if (stored.empty()) {
      if (coverage == Coverage::complete && !matches_any_pattern(stored_exclusions_, path))
        changes_.descriptions.push_back(path + " was added");
    } else if (stored != checksum) {
      const bool may_match = is_sampled_checksum(stored) || is_sampled_checksum(checksum);
      if (!may_match || !matches_checksum(study_->working_directory / path, stored))
        changes_.descriptions.push_back(path + " has changed");
    }
  }

  bool is_removed_input(const std::string& path, const std::string& checksum) const {
    std::error_code ignored;
    if (checksum == kUnverifiedMarker || matches_any_pattern(inputs_->exclusions, path) ||
        fs::exists(study_->working_directory / path, ignored))
      return false;
    if (const auto absent = inputs_->absent_paths.find(path); absent != inputs_->absent_paths.end())
      return absent->second >= InputRole::likely_input || is_script_path(path);
    const Coverage coverage = get_coverage(path);
    return inputs_->absent_modules.contains(path) || coverage == Coverage::complete ||
           coverage == Coverage::existing;
  }

  const Study* study_;
  const InputSet* inputs_;
  Checksums stored_checksums_;
  StringList stored_exclusions_;
  InputChanges changes_;
};

}  // namespace

InputChanges find_input_changes(const StudyRecord& stored, const Checksums& stored_checksums,
                                const Study& study) {
  return InputComparison(stored, stored_checksums, study).compare_inputs();
}

}  // namespace lehr

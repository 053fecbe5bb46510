#include "studies/store/study_model.h"

#include <fmt/format.h>
#include <unistd.h>

namespace lehr {

std::optional<std::string> find_model_fault(StudyReader& reader) {
  const std::vector<SelectedRun> selections = reader.read_selected_runs();
  if (selections.empty() || selections.back().model_sha256.empty()) return std::nullopt;
  const fs::path path = get_model_path(reader.get_directory());
  if (!fs::exists(path)) return path.string() + " is missing";
  const bool is_readable = eaccess(path.c_str(), R_OK) == 0;
  if (!is_readable || compute_file_sha256(path) == selections.back().model_sha256)
    return std::nullopt;
  return path.string() + " is not the model that the study tested";
}

void check_study_model(const fs::path& directory) {
  // The model can be shared with accounts that may not read the database.
  if (eaccess(get_database_path(directory).c_str(), R_OK) != 0 ||
      !StudyReader::study_exists(directory))
    return;
  StudyReader reader(directory);
  const std::optional<std::string> fault = find_model_fault(reader);
  // A runner writes a new model before it commits the checksum.
  if (!fault || reader.has_runner()) return;
  throw InputError(fmt::format("{}; to train it again, run: lehr resume {}", *fault,
                               quote_shell_argument(directory)));
}

std::string save_study_model(StudyReader& reader, std::string_view bytes) {
  const fs::path path = get_model_path(reader.get_directory());
  std::string checksum = compute_sha256(bytes);
  if (fs::exists(path)) {
    // After a crash before the commit, the file already has the new contents.
    StringList known_checksums{checksum};
    for (const SelectedRun& selected : reader.read_selected_runs())
      known_checksums.push_back(selected.model_sha256);
    if (!contains(known_checksums, compute_file_sha256(path)))
      fs::rename(path, find_unused_path(reader.get_directory() / "model-replaced.safetensors"));
  }
  replace_file_atomically(path, bytes);
  return checksum;
}

}  // namespace lehr

// InputCollector: adds paths to an InputSet, together with the files that scripts import.
#pragma once

#include <set>
#include <vector>

#include "studies/inputs/input_set.h"

namespace lehr {

/// All paths are absolute or relative to the working directory.
class InputCollector {
 public:
  /// `working_directory` must be absolute, and `inputs` must outlive this object.
  InputCollector(fs::path working_directory, InputSet& inputs)
      : working_directory_(std::move(working_directory)), inputs_(&inputs) {}

  const fs::path& get_working_directory() const { return working_directory_; }
  /// Returns the keys of the paths that were added as InputRole::output.
  const StringList& get_outputs() const { return outputs_; }
  /// Returns fs::file_type::none if the type cannot be determined.
  fs::file_type get_file_type(const fs::path& path) const;
  /// Returns the text of a script, or nothing if it is unreadable or too large to be one.
  std::string read_source(const fs::path& file) const;

  /// Adds a file, a directory, a glob or a missing path. Ignores system files, and directories that
  /// contain the working directory.
  void add_path(const fs::path& path, InputRole role);
  /// Adds a regular file and, if it is a script, what it imports.
  void add_file(const fs::path& file, InputRole role);
  bool has_file(const fs::path& file) const;

  /// Appends an entry of PYTHONPATH.
  void add_module_directory(const fs::path& directory);
  /// Adds the module that `python -m MODULE` runs in `directory`.
  void add_main_module(const std::string& module, const fs::path& directory, InputRole role);
  /// Adds what the Python code `source`, which is located or runs in `directory`, imports.
  void add_python_imports(const std::string& source, const fs::path& directory);

 private:
  using Directories = std::vector<fs::path>;

  bool is_system_path(const fs::path& key) const;
  bool is_data_directory(const fs::path& key, InputRole role) const;
  bool insert_file(const fs::path& file, InputRole role);
  void add_included_files(const fs::path& script);
  void add_imports(const std::string& source, const fs::path& directory, Directories& search_path);
  void add_module(const std::string& module, const Directories& roots, Directories& search_path,
                  InputRole role);
  /// Returns the files of the module, and of its parent packages, if it is located in `root`.
  std::vector<fs::path> find_module_files(const StringList& components, fs::path root);
  Directories make_search_path(const fs::path& script_directory) const;

  fs::path working_directory_;
  InputSet* inputs_;
  StringList outputs_;
  Directories module_directories_;
  std::set<fs::path> scanned_modules_;  // Canonical paths.
};

}  // namespace lehr

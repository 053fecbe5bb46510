#include "studies/inputs/input_collector.h"

#include <unistd.h>

#include <algorithm>

#include "studies/inputs/path_patterns.h"
#include "studies/inputs/script_imports.h"

namespace lehr {
namespace {

constexpr std::uintmax_t kMaxSourceBytes = 4 << 20;

void raise_role(InputSet::RoleMap& roles, const std::string& key, InputRole role) {
  InputRole& stored_role = roles.try_emplace(key, role).first->second;
  stored_role = std::max(stored_role, role);
}

void append_unique_path(std::vector<fs::path>& paths, const fs::path& path) {
  const fs::path normal_path = (path / "").lexically_normal();
  if (std::ranges::count(paths, normal_path) == 0) paths.push_back(normal_path);
}

}  // namespace

fs::file_type InputCollector::get_file_type(const fs::path& path) const {
  std::error_code ignored;
  return fs::status(working_directory_ / path, ignored).type();
}

std::string InputCollector::read_source(const fs::path& file) const try {
  return read_file(working_directory_ / file, kMaxSourceBytes);
} catch (const InputError&) {
  return "";
}

bool InputCollector::is_system_path(const fs::path& key) const {
  if (matches_any_pattern({"/dev", "/proc", "/sys", "/etc", "/**/etc/profile.d"}, key)) return true;
  if (key.parent_path().filename() != "bin" || is_script_path(key)) return false;
  const fs::path prefix = key.parent_path().parent_path();
  return prefix == "/" || prefix == "/usr" || key.filename().string().starts_with("python") ||
         get_file_type(prefix / "pyvenv.cfg") == fs::file_type::regular ||
         get_file_type(prefix / "conda-meta") == fs::file_type::directory;
}

bool InputCollector::is_data_directory(const fs::path& key, InputRole role) const {
  std::error_code ignored;
  const fs::path real_path = fs::canonical(working_directory_ / key, ignored);
  return !is_within_directory(working_directory_, real_path) &&
         real_path != fs::temp_directory_path(ignored) &&
         get_file_type(key / "study.db") == fs::file_type::not_found &&
         (key.is_relative() || role >= InputRole::likely_input);
}

void InputCollector::add_path(const fs::path& path, InputRole role) {
  const std::string key = make_path_key(path, working_directory_);
  if (key.empty() || is_system_path(key)) return;
  const fs::file_type type = get_file_type(key);
  if (role == InputRole::output) {
    outputs_.push_back(key);
  } else if (type == fs::file_type::regular) {
    if (access((working_directory_ / key).c_str(), R_OK) == 0) add_file(key, role);
  } else if (type == fs::file_type::directory) {
    if (is_data_directory(key, role)) raise_role(inputs_->patterns, key, role);
  } else if (!has_wildcard(key)) {
    if (type == fs::file_type::not_found) raise_role(inputs_->absent_paths, key, role);
  } else if (key.find_first_not_of("*/.") != std::string::npos &&
             !list_pattern_files(key, {}, working_directory_, 1).empty()) {
    raise_role(inputs_->patterns, key, role);
  }
}

bool InputCollector::insert_file(const fs::path& file, InputRole role) {
  const std::string key = make_path_key(file, working_directory_);
  const bool is_new = !inputs_->files.contains(key);
  raise_role(inputs_->files, key, role);
  return is_new;
}

bool InputCollector::has_file(const fs::path& file) const {
  return inputs_->files.contains(make_path_key(file, working_directory_));
}

void InputCollector::add_file(const fs::path& file, InputRole role) {
  if (!insert_file(file, role)) return;
  if (file.extension() != ".py") {
    if (is_script_path(file)) add_included_files(file);
    return;
  }
  // Python searches the directory of the link's target.
  std::error_code ignored;
  const fs::path path = working_directory_ / file;
  const fs::path target = fs::is_symlink(path, ignored) ? fs::canonical(path, ignored) : file;
  add_python_imports(read_source(file), target.parent_path());
}

void InputCollector::add_included_files(const fs::path& script) {
  for (const std::string& name : parse_included_files(read_source(script))) {
    const std::string full_name = name + script.extension().string();
    for (const fs::path& file : {script.parent_path() / name, script.parent_path() / full_name,
                                 fs::path(name), fs::path(full_name)}) {
      if (get_file_type(file) != fs::file_type::regular) continue;
      add_path(file, InputRole::likely_input);
      break;
    }
  }
}

void InputCollector::add_module_directory(const fs::path& directory) {
  append_unique_path(module_directories_, directory);
}

InputCollector::Directories InputCollector::make_search_path(
    const fs::path& script_directory) const {
  Directories search_path;
  append_unique_path(search_path, "." / script_directory);
  for (const fs::path& directory : module_directories_) append_unique_path(search_path, directory);
  // An editable installation of the project adds one of these.
  for (const char* directory : {".", "src"}) append_unique_path(search_path, directory);
  return search_path;
}

void InputCollector::add_main_module(const std::string& module, const fs::path& directory,
                                     InputRole role) {
  Directories search_path = make_search_path(directory);
  for (const std::string& name : {module, module + ".__main__"})
    add_module(name, search_path, search_path, role);
}

void InputCollector::add_python_imports(const std::string& source, const fs::path& directory) {
  Directories search_path = make_search_path(directory);
  add_imports(source, directory, search_path);
}

void InputCollector::add_imports(const std::string& source, const fs::path& directory,
                                 Directories& search_path) {
  const PythonImports imports = parse_python_imports(source);
  // The added entry is usually computed from __file__, so every plausible base is searched.
  if (imports.modifies_search_path) {
    for (const fs::path& base : {"." / directory, directory / "..", fs::path(".")}) {
      for (const std::string& literal : imports.search_path_literals)
        append_unique_path(search_path, base / literal);
      append_unique_path(search_path, base);
    }
  }
  for (const std::string& name : imports.config_directories)
    add_path(directory / name, InputRole::likely_input);
  for (const std::string& module : imports.modules) {
    const std::size_t level = std::min(module.find_first_not_of('.'), module.size());
    fs::path package = "." / directory;
    for (std::size_t i = 1; i < level; ++i) package /= "..";
    add_module(module.substr(level), level == 0 ? search_path : Directories{package}, search_path,
               InputRole::likely_input);
  }
}

std::vector<fs::path> InputCollector::find_module_files(const StringList& components,
                                                        fs::path root) {
  std::vector<fs::path> files;
  const auto add_if_present = [&](const fs::path& file) {
    const bool is_present = get_file_type(file) == fs::file_type::regular;
    if (is_present) {
      files.push_back(file.lexically_normal());
    } else {
      inputs_->absent_modules.insert(make_path_key(file, working_directory_));
    }
    return is_present;
  };
  if (components.empty()) add_if_present(root / "__init__.py");
  for (const std::string& component : components) {
    if (component == "*") {
      for (const std::string& file :
           list_pattern_files((root / "*.py").lexically_normal(), {}, working_directory_))
        files.emplace_back(file);
    } else if (!add_if_present(root / component / "__init__.py") &&
               add_if_present(root / (component + ".py"))) {
      break;
    }
    root /= component;
  }
  return files;
}

void InputCollector::add_module(const std::string& module, const Directories& roots,
                                Directories& search_path, InputRole role) {
  // An upgrade of lehr is no change to the program.
  if (module == "lehr" || module.starts_with("lehr.")) return;
  std::vector<fs::path> files;
  for (const fs::path& root : roots) {
    if (files.empty()) files = find_module_files(split(module, '.'), root);
  }
  // `roots` may alias `search_path`, which add_imports() extends.
  for (const fs::path& file : files) {
    insert_file(file, role);
    std::error_code ignored;
    if (scanned_modules_.insert(fs::canonical(working_directory_ / file, ignored)).second)
      add_imports(read_source(file), file.parent_path(), search_path);
  }
}

}  // namespace lehr

#include "studies/process/executable_lookup.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>

#include "base/error.h"
#include "base/text.h"

namespace lehr {
namespace {

bool is_executable_file(const fs::path& path) {
  return access(path.c_str(), X_OK) == 0 && fs::is_regular_file(path);
}

}  // namespace

fs::path find_program(const std::string& name, const fs::path& working_directory) {
  fs::path local_path = working_directory / name;
  if (name.find('/') != std::string::npos) {
    if (is_executable_file(local_path)) return local_path;
    throw InputError(fmt::format("{} {}", local_path.lexically_normal().string(),
                                 fs::exists(local_path) ? "is not executable" : "does not exist"));
  }
  const char* search_path = std::getenv("PATH");
  for (const std::string& directory :
       split(search_path != nullptr ? search_path : "/usr/bin:/bin", ':')) {
    fs::path candidate = working_directory / directory / name;
    if (is_executable_file(candidate)) return candidate;
  }
  throw InputError(
      fmt::format("executable '{}' not found on PATH{}", name,
                  is_executable_file(local_path) ? fmt::format("; did you mean ./{}?", name) : ""));
}

}  // namespace lehr

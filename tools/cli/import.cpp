#include "tools/cli/import.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>
#include <vector>

#include "base/error.h"
#include "integration/installation.h"
#include "studies/process/executable_lookup.h"

namespace lehr {
namespace {

/// Takes the installation prefix, followed by the arguments of the importer. The Python package is
/// in a build tree, in an installation, or on the interpreter's own import path.
constexpr const char* kImporterScript = R"(import sys
prefix = sys.argv[1]
sys.path[:0] = [prefix + "/python", prefix + "/share/lehr/python"]
from lehr._optuna_import import main
sys.exit(main(*sys.argv[2:]))
)";

fs::path find_python_interpreter() try {
  const char* name = std::getenv("LEHR_PYTHON");
  return find_program(name != nullptr ? name : "python3", fs::current_path());
} catch (const InputError& error) {
  throw InputError(fmt::format(
      "lehr import: {}; set LEHR_PYTHON to a Python interpreter that has Optuna", error.what()));
}

}  // namespace

void execute_import(const std::string& storage, const std::string& study_name,
                    const std::string& output_directory) {
  // -P keeps the working directory off the import path, and -B writes no bytecode files.
  std::vector<std::string> arguments{find_python_interpreter().string(), "-PBc", kImporterScript};
  arguments.insert(arguments.end(), {get_executable_directory().parent_path().string(), storage,
                                     study_name, output_directory});
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);
  execv(argv[0], argv.data());
  throw std::system_error(errno, std::generic_category(), "cannot execute " + arguments[0]);
}

}  // namespace lehr

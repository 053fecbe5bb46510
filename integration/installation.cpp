#include "integration/installation.h"

#include <fmt/format.h>

#include "trainers/kernels/cpu.h"

namespace lehr {

fs::path get_executable_directory() { return fs::read_symlink("/proc/self/exe").parent_path(); }

fs::path get_trainer_path(bool uses_gpu) {
  return get_executable_directory() / (uses_gpu ? "lehr-train-gpu" : "lehr-train");
}

fs::path find_ca_bundle() {
  const fs::path path = get_executable_directory() / "../lib/lehr/cacert.pem";
  return fs::exists(path) ? path : fs::path();
}

std::string format_build_info() {
  const std::string instruction_set = get_instruction_set();
  return fmt::format("lehr {}\nbuild: {}\ninstruction set: {}\nCUDA: {}", LEHR_VERSION, LEHR_BUILD,
                     instruction_set.starts_with("AVX3") ? "AVX-512" : instruction_set,
                     fs::exists(get_trainer_path(true)) ? "yes" : "not in this build");
}

}  // namespace lehr

#include "tools/cli/data_fetch.h"

#include <fmt/format.h>
#include <unistd.h>

#include "integration/installation.h"
#include "tools/cli/errors.h"
#include "tools/cli/output.h"
#include "trainers/datasets/cwru.h"
#include "trainers/datasets/download.h"

namespace lehr {
namespace {

void download_with_progress(const std::string& url, const fs::path& path, const std::string& sha256,
                            const std::string& label) {
  DownloadOptions options{.ca_bundle = find_ca_bundle()};
  if (isatty(STDERR_FILENO) != 0) {
    options.on_progress = [&](double byte_count) {
      fmt::print(stderr, "{} {:.1f} MB\r", label, byte_count / 1e6);
    };
  }
  if (!download_file(url, path, sha256, options)) return;
  print_line(fmt::format("{} {:.1f} MB, checksum verified", label,
                         static_cast<double>(fs::file_size(path)) / 1e6),
             stderr);
}

}  // namespace

int execute_data_fetch(const fs::path& output_directory, const std::string& base_url) {
  write_cwru_tables(output_directory);
  const std::vector<DatasetFile> files = list_cwru_files();
  std::size_t verified_count = 0;
  for (std::size_t i = 0; i < files.size(); ++i) {
    const auto& [name, sha256] = files[i];
    try {
      download_with_progress(fmt::format("{}/{}", base_url, name), output_directory / name, sha256,
                             fmt::format("[{}/{}] {}", i + 1, files.size(), name));
      ++verified_count;
    } catch (const ConnectionError&) {
      throw;
    } catch (const std::runtime_error& error) {
      print_line(error.what(), stderr);
    }
  }
  print_line(
      fmt::format("{} contains {} of {} recordings, and ten_classes.csv, twelve_classes.csv and "
                  "two_sensors.csv",
                  output_directory.string(), verified_count, files.size()));
  if (verified_count < files.size()) {
    print_line("Run this command again to download the remaining files.");
    return kExitFailure;
  }
  print_line(
      "Source: Case Western Reserve University Bearing Data Center. Cite it when you use the "
      "data.");
  return kExitSuccess;
}

}  // namespace lehr

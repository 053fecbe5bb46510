// The Case Western Reserve University (CWRU) Bearing Data Center recordings that the example
// studies use: file names, checksums and recording tables.
#pragma once

#include <string>
#include <vector>

#include "base/files.h"

namespace lehr {

inline constexpr const char* kCwruBaseUrl = "https://engineering.case.edu/sites/default/files";

struct DatasetFile {
  std::string name;  ///< Relative to the base URL.
  std::string sha256;
};

/// In order of file number.
std::vector<DatasetFile> list_cwru_files();

/// Creates `directory` and writes ten_classes.csv, twelve_classes.csv and two_sensors.csv into it.
/// An existing file is not overwritten.
void write_cwru_tables(const fs::path& directory);

}  // namespace lehr

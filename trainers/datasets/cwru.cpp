#include "trainers/datasets/cwru.h"

#include <fmt/format.h>

#include <array>
#include <map>

#include "base/text.h"

namespace lehr {
namespace {

/// A drive-end bearing. Its recordings at loads of 0 to 3 hp have consecutive file numbers.
struct Bearing {
  const char* name;
  int first_file_number;
};

constexpr std::array<Bearing, 10> kBearings{{{"normal", 97},
                                             {"inner_007", 105},
                                             {"ball_007", 118},
                                             {"outer_007", 130},
                                             {"inner_014", 169},
                                             {"ball_014", 185},
                                             {"outer_014", 197},
                                             {"inner_021", 209},
                                             {"ball_021", 222},
                                             {"outer_021", 234}}};
constexpr std::array kRpmByLoad{1797, 1772, 1750, 1730};

// Table 1 of the wavelet-packet paper, except that the paper's first class is at 1 hp.
constexpr const char* kTwelveClassTable = R"(file,channels,label,sample_rate
97.mat,X097_FE_time,normal_FE_0,48000
99.mat,X099_DE_time,normal_DE_2,48000
106.mat,X106_FE_time,inner_FE_1_007,12000
106.mat,X106_DE_time,inner_DE_1_007,12000
119.mat,X119_FE_time,ball_FE_1_007,12000
119.mat,X119_DE_time,ball_DE_1_007,12000
131.mat,X131_FE_time,outer_FE_1_007,12000
131.mat,X131_DE_time,outer_DE_1_007,12000
170.mat,X170_FE_time,inner_FE_1_014,12000
171.mat,X171_FE_time,inner_FE_2_014,12000
3003.mat,X058_DE_time,inner_DE_2_028,12000
3004.mat,X059_DE_time,inner_DE_3_028,12000
)";

/// With one sensor, each bearing is a class. With the fan-end sensor too, the four classes are the
/// fault locations and "normal".
std::string make_bearing_table(bool has_two_sensors) {
  std::string table = "file,channels,label,sample_rate,rpm,load,bearing\n";
  for (const auto& [name, first_file_number] : kBearings) {
    const std::string label = has_two_sensors ? split(name, '_')[0] : name;
    const int sample_rate = first_file_number == kBearings[0].first_file_number ? 48000 : 12000;
    for (int load = 0; load < std::ssize(kRpmByLoad); ++load) {
      const int file_number = first_file_number + load;
      const std::string fan_end_channel =
          has_two_sensors ? fmt::format("+X{:03}_FE_time", file_number) : "";
      table += fmt::format("{0}.mat,X{0:03}_DE_time{1},{2},{3},{4},{5},{6}\n", file_number,
                           fan_end_channel, label, sample_rate, kRpmByLoad.at(load), load, name);
    }
  }
  return table;
}

}  // namespace

std::vector<DatasetFile> list_cwru_files() {
  const std::map<int, std::string> checksums{
#include "trainers/datasets/cwru_checksums.inc"
  };
  std::vector<DatasetFile> files;
  files.reserve(checksums.size());
  for (const auto& [file_number, sha256] : checksums)
    files.push_back({fmt::format("{}.mat", file_number), sha256});
  return files;
}

void write_cwru_tables(const fs::path& directory) {
  fs::create_directories(directory);
  const std::map<std::string, std::string> tables{{"ten_classes.csv", make_bearing_table(false)},
                                                  {"two_sensors.csv", make_bearing_table(true)},
                                                  {"twelve_classes.csv", kTwelveClassTable}};
  for (const auto& [name, contents] : tables) {
    if (!fs::exists(directory / name)) replace_file_atomically(directory / name, contents);
  }
}

}  // namespace lehr

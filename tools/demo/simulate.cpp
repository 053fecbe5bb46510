// lehr-simulate DIRECTORY: writes simulated bearing recordings and their recordings.csv.
//
// A fault produces impacts at a frequency determined by the bearing geometry and the shaft speed.
// Each impact excites a damped housing resonance, which is added to shaft harmonics and broadband
// noise.
#include <fmt/format.h>
#include <matio.h>

#include <array>
#include <cmath>
#include <iostream>
#include <memory>
#include <numbers>
#include <vector>

#include "base/files.h"
#include "base/random.h"

namespace lehr {
namespace {

constexpr double kTwoPi = 2 * std::numbers::pi;
constexpr double kSampleRate = 12'000;
constexpr std::size_t kSampleCount = 96'000;

// The geometry of a 6205 bearing.
constexpr double kBallCount = 9;
constexpr double kBallToPitchRatio = 7.94 / 39.04;
constexpr double kCageOrder = (1 - kBallToPitchRatio) / 2;

constexpr double kResonanceHz = 3200;
constexpr double kDecaySeconds = 0.0008;
constexpr double kSlipDeviation = 0.01;
constexpr double kNoiseDeviation = 0.4;

/// Orders are in impacts, or passes through the load zone, per shaft revolution.
struct BearingCondition {
  const char* label;
  double impact_order;
  double load_zone_order;
};

constexpr std::array<BearingCondition, 4> kConditions{
    {{"healthy", 0, 0},
     {"outer", kBallCount* kCageOrder, 0},
     {"inner", kBallCount * (1 - kCageOrder), 1},
     {"ball", (1 - kBallToPitchRatio * kBallToPitchRatio) / kBallToPitchRatio, kCageOrder}}};

std::vector<double> simulate_recording(const BearingCondition& condition, double shaft_hz,
                                       Random& random) {
  std::vector<double> samples(kSampleCount);
  for (std::size_t i = 0; i < kSampleCount; ++i) {
    const double angle = kTwoPi * shaft_hz * static_cast<double>(i) / kSampleRate;
    samples[i] = 0.3 * std::sin(angle) + 0.1 * std::sin(2 * angle + 1) +
                 kNoiseDeviation * random.sample_normal();
  }
  double impact_time = 0;
  while (condition.impact_order > 0 && impact_time < kSampleCount / kSampleRate) {
    const double load =
        (2 + std::cos(kTwoPi * condition.load_zone_order * shaft_hz * impact_time)) / 2;
    const double amplitude = load * random.sample_uniform(0.8, 1.2);
    for (auto i = static_cast<std::size_t>(std::ceil(impact_time * kSampleRate)); i < kSampleCount;
         ++i) {
      const double elapsed_seconds = static_cast<double>(i) / kSampleRate - impact_time;
      if (elapsed_seconds > 10 * kDecaySeconds) break;
      samples[i] += amplitude * std::exp(-elapsed_seconds / kDecaySeconds) *
                    std::sin(kTwoPi * kResonanceHz * elapsed_seconds);
    }
    impact_time +=
        (1 + kSlipDeviation * random.sample_normal()) / (condition.impact_order * shaft_hz);
  }
  return samples;
}

void write_mat_file(const fs::path& path, std::vector<double> samples) {
  std::array<std::size_t, 2> shape{samples.size(), 1};
  // The default header contains the date. A fixed header keeps the file's checksum reproducible.
  const std::unique_ptr<mat_t, decltype(&Mat_Close)> file(
      Mat_CreateVer(path.c_str(), "MATLAB 5.0 MAT-file, simulated by lehr", MAT_FT_MAT5),
      Mat_Close);
  const std::unique_ptr<matvar_t, decltype(&Mat_VarFree)> variable(
      Mat_VarCreate("simulated", MAT_C_DOUBLE, MAT_T_DOUBLE, 2, shape.data(), samples.data(), 0),
      Mat_VarFree);
  if (!file || Mat_VarWrite(file.get(), variable.get(), MAT_COMPRESSION_NONE) != 0) {
    throw std::runtime_error("cannot write " + path.string());
  }
}

void write_recordings(const fs::path& output_directory) {
  fs::create_directories(output_directory);
  Random random(1);
  std::string csv_text = "file,label,sample_rate,rpm\n";
  for (const BearingCondition& condition : kConditions) {
    for (const int rpm : {1700, 1750, 1800}) {
      const std::string name = fmt::format("simulated_{}_{}.mat", condition.label, rpm);
      write_mat_file(output_directory / name, simulate_recording(condition, rpm / 60.0, random));
      csv_text += fmt::format("{},{},{},{}\n", name, condition.label, kSampleRate, rpm);
    }
  }
  replace_file_atomically(output_directory / "recordings.csv", csv_text);
}

}  // namespace
}  // namespace lehr

int main(int argc, char** argv) try {
  if (argc != 2) throw std::runtime_error("usage: lehr-simulate DIRECTORY");
  lehr::write_recordings(argv[1]);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

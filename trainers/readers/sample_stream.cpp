#include "trainers/readers/sample_stream.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace lehr {
namespace {

// Relative tolerance. It covers clock drift and rates computed from rounded timestamps.
constexpr double kRateTolerance = 0.01;

// Limits preallocation, because a corrupt header may declare any length.
constexpr std::size_t kMaxReservedSamples = 1 << 28;

using ReaderFactory = std::unique_ptr<SignalReader> (*)(const fs::path&);

const std::map<std::string, ReaderFactory>& get_reader_factories() {
  static const std::map<std::string, ReaderFactory> factories{
      {".mat", make_mat_reader},   {".npy", make_npy_reader},    {".npz", make_npz_reader},
      {".wav", make_audio_reader}, {".flac", make_audio_reader}, {".csv", make_text_reader},
      {".tsv", make_text_reader},  {".txt", make_text_reader}};
  return factories;
}

std::string get_extension(const fs::path& path) { return fold_case(path.extension().string()); }

bool matches_sample_rate(const FileMetadata& metadata, double sample_rate) {
  double log_ratio = std::log10(sample_rate / metadata.sample_rate.value_or(sample_rate));
  if (!metadata.is_time_unit_known) log_ratio = std::remainder(log_ratio, 3);
  return std::abs(log_ratio) <= std::log10(1 + kRateTolerance);
}

bool are_all_finite(const std::vector<float>& samples) {
  // No early exit, so that the loop is vectorized.
  unsigned has_non_finite = 0;
  for (const float sample : samples)
    has_non_finite |= static_cast<unsigned>(!std::isfinite(sample));
  return has_non_finite == 0;
}

}  // namespace

std::optional<std::size_t> parse_column_index(const std::string& channel, std::size_t column_count,
                                              const SignalReader& reader) {
  const std::optional<double> number = parse_number(channel);
  if (!number || !std::isfinite(*number)) return std::nullopt;
  if (*number != std::floor(*number) || *number < 1 ||
      *number > static_cast<double>(column_count)) {
    throw InputError(
        fmt::format("has no column {}; it contains {}", channel, reader.describe_contents()));
  }
  return static_cast<std::size_t>(*number) - 1;
}

SampleStream::SampleStream(fs::path path) : path_(std::move(path)) {
  std::error_code error;
  if (!is_stdin()) std::ignore = fs::file_size(path_, error);
  if (error) throw InputError(fmt::format("{}: {}", path_.string(), error.message()));
  run_with_error_prefix([&] {
    const auto factory = get_reader_factories().find(path_ == "-" ? ".csv" : get_extension(path_));
    if (factory == get_reader_factories().end()) {
      throw InputError(
          "has an unsupported extension; expected .mat, .csv, .tsv, .txt, .wav, .flac, .npy or "
          ".npz");
    }
    reader_ = factory->second(is_stdin() ? "-" : path_);
  });
}

void SampleStream::run_with_error_prefix(const std::function<void()>& operation) const try {
  operation();
} catch (const InputError& error) {
  throw InputError(
      fmt::format("{} {}", is_stdin() ? "standard input" : path_.string(), error.what()));
}

void SampleStream::select_channels(const StringList& channels, std::optional<double> sample_rate) {
  run_with_error_prefix([&] {
    if (channels.empty() && get_metadata().signal_channels.size() != 1) {
      throw InputError(fmt::format(
          "contains {}; set `channels` to a name or a column number, or to several joined by +",
          reader_->describe_contents()));
    }
    if (sample_rate && !matches_sample_rate(get_metadata(), *sample_rate)) {
      throw InputError(fmt::format("has a sample rate of {:g} Hz, but {:g} Hz was specified",
                                   get_metadata().sample_rate.value_or(0), *sample_rate));
    }
    channels_ = channels.empty() ? get_metadata().signal_channels : channels;
    reader_->select_channels(channels_);
  });
}

bool SampleStream::read_block(Signal& block) {
  bool has_more = false;
  block.resize(channels_.size());
  run_with_error_prefix([&] {
    has_more = reader_->read_block(block);
    for (std::size_t channel = 0; has_more && channel < block.size(); ++channel) {
      if (are_all_finite(block[channel])) continue;
      const auto invalid_sample =
          std::ranges::find_if(block[channel], [](float x) { return !std::isfinite(x); });
      throw InputError(fmt::format("has {} at sample {} of channel {}", *invalid_sample,
                                   read_count_ + (invalid_sample - block[channel].begin()) + 1,
                                   channels_[channel]));
    }
  });
  if (has_more) read_count_ += block[0].size();
  return has_more;
}

Signal SampleStream::read_all() {
  Signal signal(channels_.size());
  for (std::vector<float>& samples : signal)
    samples.reserve(std::min(reader_->get_sample_count(), kMaxReservedSamples));
  for (Signal block; read_block(block);) {
    for (std::size_t i = 0; i < signal.size(); ++i)
      signal[i].insert(signal[i].end(), block[i].begin(), block[i].end());
  }
  return signal;
}

std::vector<fs::path> list_recordings(const fs::path& directory) {
  std::vector<fs::path> files;
  for (fs::recursive_directory_iterator
           entry(directory, fs::directory_options::follow_directory_symlink),
       end;
       entry != end; ++entry) {
    const std::string name = fold_case(entry->path().filename().string());
    if (name.starts_with('.') || name == "__macosx" || fs::exists(entry->path() / "runner.lock")) {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file() && name != "recordings.csv" &&
               get_reader_factories().contains(get_extension(name))) {
      files.push_back(entry->path());
    }
  }
  // .txt files are treated as documentation if there are recordings in any other format.
  const auto is_txt_file = [](const fs::path& file) { return get_extension(file) == ".txt"; };
  if (!std::ranges::all_of(files, is_txt_file)) std::erase_if(files, is_txt_file);
  if (files.empty())
    throw InputError(directory.string() + " contains no MAT, CSV, TSV, WAV, FLAC, NPY or NPZ file");
  std::ranges::sort(files);
  return files;
}

}  // namespace lehr

// Streams a recording of any supported format in blocks, and finds recordings in a directory.
#pragma once

#include <functional>

#include "trainers/readers/signal_reader.h"

namespace lehr {

/// Selects the SignalReader for a file and validates its samples. The constructor and all methods
/// throw InputError with a message that starts with the file name.
class SampleStream {
 public:
  /// The extension of `path` selects the format. "-" reads text from standard input, and "-.wav"
  /// reads WAV from it.
  explicit SampleStream(fs::path path);

  const FileMetadata& get_metadata() const { return reader_->get_metadata(); }
  /// Whether the samples come from standard input, where they may arrive in real time.
  bool is_stdin() const { return path_ == "-" || path_ == "-.wav"; }

  /// Selects the channels to read. If `channels` is empty, the file must contain exactly one
  /// signal. If both the caller and the file specify a sample rate, the two must agree within 1 %.
  void select_channels(const StringList& channels, std::optional<double> sample_rate);

  /// Overwrites `block` with the next samples, which must be finite. Returns false at the end.
  bool read_block(Signal& block);
  Signal read_all();

 private:
  void run_with_error_prefix(const std::function<void()>& operation) const;

  fs::path path_;
  std::unique_ptr<SignalReader> reader_;
  StringList channels_;
  std::size_t read_count_ = 0;
};

/// Returns the sorted paths of the files under `directory` that have a supported extension. Skips
/// hidden files, study directories and recordings.csv. Throws InputError if there are none.
std::vector<fs::path> list_recordings(const fs::path& directory);

}  // namespace lehr

// The interface that every recording file format implements, and a factory for each format.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/files.h"
#include "base/text.h"

namespace lehr {

/// A multichannel signal as [channel][sample]. All channels have the same length.
using Signal = std::vector<std::vector<float>>;

/// The maximum number of samples per channel that a reader returns in one block.
inline constexpr std::size_t kSamplesPerBlock = 16384;

/// Properties of a recording that are stored in its file or inferred from the contents.
struct FileMetadata {
  /// The channels that appear to hold vibration data, named as select_channels() accepts them.
  StringList signal_channels;
  std::optional<double> sample_rate;  ///< In Hz.
  /// False if `sample_rate` was derived from a time column without a unit. It may then be wrong by
  /// a power of 1,000.
  bool is_time_unit_known = true;
  std::optional<double> rpm;
};

/// Reads one file sequentially. The factories and all methods throw InputError with a message that
/// has no subject ("has no column 3"); SampleStream prepends the file name.
class SignalReader {
 public:
  SignalReader() = default;
  SignalReader(const SignalReader&) = delete;
  SignalReader& operator=(const SignalReader&) = delete;
  virtual ~SignalReader() = default;

  virtual const FileMetadata& get_metadata() const = 0;
  /// Lists the file's variables, columns or channels for use in an error message.
  virtual std::string describe_contents() const = 0;
  /// Selects the channels to read. Call it exactly once, before read_block().
  virtual void select_channels(const StringList& channels) = 0;
  /// Returns the number of samples per selected channel, or 0 if the format does not store it.
  virtual std::size_t get_sample_count() const { return 0; }
  /// Overwrites `block`, which has one vector per selected channel, with the next samples. Returns
  /// false at the end of the file.
  virtual bool read_block(Signal& block) = 0;
};

std::unique_ptr<SignalReader> make_mat_reader(const fs::path& path);
std::unique_ptr<SignalReader> make_npy_reader(const fs::path& path);
std::unique_ptr<SignalReader> make_npz_reader(const fs::path& path);
/// The audio and text readers read standard input if `path` is "-".
std::unique_ptr<SignalReader> make_audio_reader(const fs::path& path);
std::unique_ptr<SignalReader> make_text_reader(const fs::path& path);

/// Converts a one-based column number in `channel` to a zero-based index, or returns `std::nullopt`
/// if `channel` is a name. Throws InputError for a number that is not an integer from 1 to
/// `column_count`.
std::optional<std::size_t> parse_column_index(const std::string& channel, std::size_t column_count,
                                              const SignalReader& reader);

}  // namespace lehr

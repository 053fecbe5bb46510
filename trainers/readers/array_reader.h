// Base class of the MAT and NumPy readers, whose files contain named vectors and matrices.
#pragma once

#include <cstring>
#include <functional>
#include <map>
#include <span>

#include "trainers/readers/signal_reader.h"

namespace lehr {

/// Treats the longer dimension of an array as time. A channel is specified by a vector's exact
/// name, by a one-based column number if the file has a single signal array, or as `name:column`.
class ArrayReader : public SignalReader {
 public:
  const FileMetadata& get_metadata() const override { return metadata_; }
  std::string describe_contents() const override;
  void select_channels(const StringList& channels) override;
  std::size_t get_sample_count() const override { return sample_count_; }
  bool read_block(Signal& block) override;

 protected:
  /// Fills the span with an array's next values, in storage order.
  using Cursor = std::function<void(std::span<float>)>;

  struct StoredArray {
    std::size_t row_count = 0;
    std::size_t column_count = 0;
    bool is_column_major = true;
    /// Returns a cursor positioned at element `first_index`.
    std::function<Cursor(std::size_t first_index)> open_cursor;

    std::size_t get_sample_count() const { return std::max(row_count, column_count); }
    std::size_t get_channel_count() const { return std::min(row_count, column_count); }
    /// Whether consecutive stored values belong to different channels.
    bool is_interleaved() const {
      return get_channel_count() > 1 && is_column_major == (row_count < column_count);
    }
  };

  /// Registers an array. A scalar named like a sample rate or an rpm is copied to the metadata.
  void add_array(const std::string& name, StoredArray array);

 private:
  struct ChannelReader {
    Cursor cursor;
    std::size_t offset = 0;  // Of this channel, within each group of `stride` values.
    std::size_t stride = 1;
  };

  std::pair<const StoredArray*, std::size_t> find_channel(const std::string& channel) const;

  std::map<std::string, StoredArray> arrays_;
  FileMetadata metadata_;
  std::vector<ChannelReader> channels_;
  std::size_t sample_count_ = 0;
  std::size_t read_count_ = 0;
  std::vector<float> interleaved_values_;
};

/// Converts `out.size()` values of type T to float. `bytes` need not be aligned.
template <typename T>
void convert_to_floats(const char* bytes, std::span<float> out) {
  for (std::size_t i = 0; i < out.size(); ++i) {
    T value;
    std::memcpy(&value, bytes + i * sizeof(T), sizeof(T));
    out[i] = static_cast<float>(value);
  }
}

}  // namespace lehr

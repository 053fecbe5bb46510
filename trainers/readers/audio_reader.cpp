// Reads WAV and FLAC files with libsndfile. Integer samples are not normalized to [-1, 1], so that
// they have the same values as in any other format.
#include <fmt/format.h>
#include <sndfile.h>

#include "base/error.h"
#include "trainers/readers/signal_reader.h"

namespace lehr {
namespace {

// The block size for pipes. A read blocks until the buffer is full, so a small one limits latency.
constexpr std::size_t kSamplesPerPipeBlock = 256;

class AudioReader final : public SignalReader {
 public:
  explicit AudioReader(const fs::path& path)
      : file_(sf_open(path.c_str(), SFM_READ, &info_), sf_close) {
    if (!file_) {
      throw InputError(
          fmt::format("is corrupt or not a WAV or FLAC file ({})", sf_strerror(nullptr)));
    }
    sf_command(file_.get(), SFC_SET_NORM_FLOAT, nullptr, SF_FALSE);
    metadata_.sample_rate = info_.samplerate;
    for (int channel = 1; channel <= info_.channels; ++channel)
      metadata_.signal_channels.push_back(std::to_string(channel));
  }

  const FileMetadata& get_metadata() const override { return metadata_; }
  std::string describe_contents() const override {
    return format_count(info_.channels, "channel") + ", numbered from 1";
  }
  std::size_t get_sample_count() const override { return info_.seekable != 0 ? info_.frames : 0; }

  void select_channels(const StringList& channels) override {
    for (const std::string& channel : channels) {
      const auto column = parse_column_index(channel, info_.channels, *this);
      if (!column) {
        throw InputError(
            fmt::format("has no channel '{}'; it contains {}", channel, describe_contents()));
      }
      column_indices_.push_back(*column);
    }
  }

  bool read_block(Signal& block) override {
    const std::size_t stride = info_.channels;
    frames_.resize((info_.seekable != 0 ? kSamplesPerBlock : kSamplesPerPipeBlock) * stride);
    const std::size_t count =
        sf_read_float(file_.get(), frames_.data(), std::ssize(frames_)) / stride;
    read_count_ += count;
    const bool is_truncated =
        count == 0 && read_count_ < get_sample_count() && info_.frames != SF_COUNT_MAX;
    if (sf_error(file_.get()) != 0 || is_truncated)
      throw InputError(fmt::format("is corrupt or truncated after sample {}", read_count_));
    for (std::size_t i = 0; i < column_indices_.size(); ++i) {
      block[i].resize(count);
      for (std::size_t j = 0; j < count; ++j)
        block[i][j] = frames_[j * stride + column_indices_[i]];
    }
    return count > 0;
  }

 private:
  SF_INFO info_{};
  std::unique_ptr<SNDFILE, decltype(&sf_close)> file_;
  FileMetadata metadata_;
  std::vector<std::size_t> column_indices_;
  std::vector<float> frames_;
  std::size_t read_count_ = 0;
};

}  // namespace

std::unique_ptr<SignalReader> make_audio_reader(const fs::path& path) {
  return std::make_unique<AudioReader>(path);
}

}  // namespace lehr

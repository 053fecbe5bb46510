#include "trainers/readers/array_reader.h"

#include <fmt/format.h>

#include "base/error.h"
#include "trainers/readers/header_parsing.h"

namespace lehr {
namespace {

// Shorter arrays are treated as metadata, such as a speed or a date, unless selected by name.
constexpr std::size_t kMinSignalLength = 16;
constexpr std::size_t kMaxListedChannels = 256;

}  // namespace

void ArrayReader::add_array(const std::string& name, StoredArray array) {
  const std::string field_name = name.substr(name.rfind('.') + 1);
  if (array.row_count * array.column_count == 1 &&
      (is_rate_column(field_name) || is_rpm_column(field_name))) {
    float value = 0;
    array.open_cursor(0)({&value, 1});
    if (value > 0) (is_rate_column(field_name) ? metadata_.sample_rate : metadata_.rpm) = value;
  }
  if (array.get_sample_count() >= kMinSignalLength && !is_time_column(field_name) &&
      !is_rpm_column(field_name)) {
    for (std::size_t i = 1; i <= std::min(array.get_channel_count(), kMaxListedChannels); ++i) {
      metadata_.signal_channels.push_back(
          array.get_channel_count() == 1 ? name : fmt::format("{}:{}", name, i));
    }
  }
  arrays_[name] = std::move(array);
}

std::string ArrayReader::describe_contents() const {
  StringList entries;
  for (const auto& [name, array] : arrays_)
    entries.push_back(fmt::format("{} ({} x {})", name, array.row_count, array.column_count));
  return entries.empty() ? "no real-valued vector or matrix"
                         : fmt::format("{:.600}", join(entries));
}

std::pair<const ArrayReader::StoredArray*, std::size_t> ArrayReader::find_channel(
    const std::string& channel) const {
  const bool is_number = parse_number(channel).has_value() && !arrays_.contains(channel);
  const std::size_t colon = arrays_.contains(channel) ? std::string::npos : channel.rfind(':');
  std::vector<const StoredArray*> matches;
  for (const auto& [name, array] : arrays_) {
    if (is_number ? array.get_sample_count() >= kMinSignalLength && !is_time_column(name)
                  : name == channel.substr(0, colon))
      matches.push_back(&array);
  }
  if (matches.empty() && !is_number) {
    throw InputError(
        fmt::format("has no variable '{}'; it contains {}", channel, describe_contents()));
  }
  const auto column =
      matches.size() == 1 && (is_number || colon != std::string::npos)
          ? parse_column_index(channel.substr(colon + 1), matches[0]->get_channel_count(), *this)
          : std::nullopt;
  if (matches.size() != 1 || (!column && matches[0]->get_channel_count() != 1)) {
    throw InputError(fmt::format(
        "contains {}; set `channels` to the name of a vector, or to a matrix column such as x:2",
        describe_contents()));
  }
  return {matches[0], column.value_or(0)};
}

void ArrayReader::select_channels(const StringList& channels) {
  for (const std::string& channel : channels) {
    const auto [array, column] = find_channel(channel);
    if (channels_.empty()) sample_count_ = array->get_sample_count();
    if (array->get_sample_count() != sample_count_) {
      throw InputError(
          fmt::format("has channels of different lengths: {} samples in {}, but {} in {}",
                      sample_count_, channels[0], array->get_sample_count(), channel));
    }
    channels_.push_back(
        array->is_interleaved()
            ? ChannelReader{array->open_cursor(0), column, array->get_channel_count()}
            : ChannelReader{array->open_cursor(column * sample_count_)});
  }
}

bool ArrayReader::read_block(Signal& block) {
  const std::size_t count = std::min(kSamplesPerBlock, sample_count_ - read_count_);
  if (count == 0) return false;
  for (std::size_t i = 0; i < channels_.size(); ++i) {
    const auto& [cursor, offset, stride] = channels_[i];
    block[i].resize(count);
    interleaved_values_.resize(stride > 1 ? count * stride : 0);
    cursor(stride > 1 ? interleaved_values_ : block[i]);
    for (std::size_t j = 0; stride > 1 && j < count; ++j)
      block[i][j] = interleaved_values_[j * stride + offset];
  }
  read_count_ += count;
  return true;
}

}  // namespace lehr

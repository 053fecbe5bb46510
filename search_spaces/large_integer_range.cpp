#include "search_spaces/large_integer_range.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

namespace lehr {

static_assert(std::numeric_limits<long double>::digits >= 64);

LargeIntegerRange::LargeIntegerRange(long double low, long double high, long double step)
    : low_(low), high_(high), step_(step), origin_(high - low <= 0x1p40L ? low : 0) {
  value_by_coordinate_ = {{get_low_coordinate(), low}, {get_high_coordinate(), high}};
}

Json LargeIntegerRange::decode_coordinate(double coordinate) const {
  const std::scoped_lock lock(mutex_);
  const auto reserved = value_by_coordinate_.find(coordinate);
  const long double step_count = std::round((coordinate + origin_ - low_) / step_);
  const long double value = reserved != value_by_coordinate_.end()
                                ? reserved->second
                                : std::clamp(low_ + step_count * step_, low_, high_);
  if (value < 0x1p63L) return static_cast<std::int64_t>(value);
  return static_cast<std::uint64_t>(value);
}

std::optional<double> LargeIntegerRange::encode_value(long double value) const {
  if (value < low_ || value > high_ || std::fmod(value - low_, step_) != 0) return std::nullopt;
  if (uses_offsets()) return static_cast<double>(value - origin_);
  const std::scoped_lock lock(mutex_);
  // Linear probing toward the middle of the range, so that the coordinate stays within its bounds.
  const double direction = value - low_ < high_ - value ? 0x1p65 : -0x1p65;
  auto coordinate = static_cast<double>(value);
  while (value_by_coordinate_.try_emplace(coordinate, value).first->second != value)
    coordinate = std::nextafter(coordinate, direction);
  return coordinate;
}

}  // namespace lehr

// Conversion between enumerators and their names, using Boost.Describe reflection.
#pragma once

#include <algorithm>
#include <boost/describe/enum.hpp>
#include <boost/describe/enumerators.hpp>
#include <boost/mp11/algorithm.hpp>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "base/text.h"

namespace lehr {

/// Returns the enumerator names of `Enum` in declaration order.
///
/// `Enum` must use the default values 0, 1, 2, ... and be declared with
/// `BOOST_DEFINE_FIXED_ENUM_CLASS(Enum, std::uint8_t, a, b)`, or be followed by
/// `BOOST_DESCRIBE_ENUM(Enum, a, b)` (`BOOST_DESCRIBE_NESTED_ENUM` inside a class). A description
/// that reorders the enumerators or leaves a gap does not compile.
template <typename Enum>
const StringList& get_enum_names() {
  static const StringList names = [] {
    using Enumerators = boost::describe::describe_enumerators<Enum>;
    StringList result;
    boost::mp11::mp_for_each<Enumerators>([&]<typename Enumerator>(Enumerator /*descriptor*/) {
      static_assert(static_cast<std::size_t>(Enumerator::value) ==
                        boost::mp11::mp_find<Enumerators, Enumerator>::value,
                    "each enumerator's value must equal its index in the description");
      result.emplace_back(Enumerator::name);
    });
    return result;
  }();
  return names;
}

/// Returns the name of `value`. Throws std::out_of_range if it is not a described enumerator.
template <typename Enum>
const std::string& get_enum_name(Enum value) {
  return get_enum_names<Enum>().at(static_cast<std::size_t>(value));
}

/// Returns the enumerator called `name` (case-sensitive), or std::nullopt if there is none.
template <typename Enum>
std::optional<Enum> find_enum_value(std::string_view name) {
  const StringList& names = get_enum_names<Enum>();
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) return std::nullopt;
  return static_cast<Enum>(found - names.begin());
}

}  // namespace lehr

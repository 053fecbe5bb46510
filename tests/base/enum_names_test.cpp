// Tests of the conversion between enumerators and their names.
#include "base/enum_names.h"

#include <cstdint>
#include <stdexcept>

#include "tests/test_utils.h"

namespace lehr {
namespace {

BOOST_DEFINE_FIXED_ENUM_CLASS(Color, std::uint8_t, red, green, dark_blue)

TEST(EnumNames, NamesAreInDeclarationOrder) {
  EXPECT_THAT(get_enum_names<Color>(), testing::ElementsAre("red", "green", "dark_blue"));
}

TEST(EnumNames, NameAndValueRoundTrip) {
  EXPECT_EQ(get_enum_name(Color::dark_blue), "dark_blue");
  EXPECT_EQ(find_enum_value<Color>("dark_blue"), Color::dark_blue);
  EXPECT_EQ(find_enum_value<Color>("red"), Color::red);
}

TEST(EnumNames, UnknownOrMiscasedNameHasNoValue) {
  for (const char* name : {"", "blue", "Red"}) {
    EXPECT_EQ(find_enum_value<Color>(name), std::nullopt) << name;
  }
}

TEST(EnumNames, UndescribedValueThrows) {
  EXPECT_THROW(get_enum_name(static_cast<Color>(3)), std::out_of_range);
}

}  // namespace
}  // namespace lehr

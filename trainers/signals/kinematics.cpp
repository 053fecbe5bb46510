#include "trainers/signals/kinematics.h"

#include <fmt/format.h>

#include <cmath>
#include <numbers>

#include "trainers/readers/header_parsing.h"

namespace lehr {
namespace {

// Exceeds the orders of even a large roller bearing, but rejects most values entered in Hz.
constexpr double kMaxFaultOrder = 60;

[[noreturn]] void throw_row_error(const Recording& recording, const std::string& message) {
  throw InputError(fmt::format("{}: {}", recording.location, message));
}

bool has_value(const Recording& recording, const std::string& column) {
  return recording.cells.contains(column) && !recording.cells.at(column).empty();
}

double read_number_in_range(const Recording& recording, const std::string& column, double low,
                            double high) {
  if (!recording.cells.contains(column))
    throw InputError(fmt::format("the table has no column '{}'", column));
  const std::string& cell = recording.cells.at(column);
  const double value = parse_cell_number(cell).value_or(std::nan(""));
  if (value >= low && value <= high) return value;
  throw_row_error(recording, fmt::format("{} is '{}', expected a number from {:g} to {:g}", column,
                                         cell, low, high));
}

}  // namespace

double read_rpm(const Recording& recording) {
  if (has_value(recording, "rpm") && has_ambiguous_separator(recording.cells.at("rpm"))) {
    throw_row_error(
        recording,
        fmt::format(
            "rpm '{}' is ambiguous (thousands or decimal separator); write it without a separator",
            recording.cells.at("rpm")));
  }
  return read_number_in_range(recording, "rpm", 0.01, 1e6);
}

FaultOrders read_fault_orders(const Recording& recording) {
  double ball_count = 0;
  double diameter_ratio = 0;  // Ball diameter / pitch diameter.
  double contact_angle_cosine = 1;
  if (has_value(recording, "bpfo") || !has_value(recording, "balls")) {
    const double bpfo = read_number_in_range(recording, "bpfo", 1, kMaxFaultOrder);
    const double bpfi = read_number_in_range(recording, "bpfi", 1, kMaxFaultOrder);
    if (bpfi <= bpfo) {
      throw_row_error(recording,
                      fmt::format("bpfi is {:g}, expected a value > bpfo ({:g})", bpfi, bpfo));
    }
    if (has_value(recording, "bsf"))
      return {bpfo, bpfi, 2 * read_number_in_range(recording, "bsf", 0.1, kMaxFaultOrder)};
    ball_count = bpfo + bpfi;
    diameter_ratio = (bpfi - bpfo) / ball_count;
  } else {
    ball_count = read_number_in_range(recording, "balls", 3, 2 * kMaxFaultOrder);
    diameter_ratio = read_number_in_range(recording, "ball_diameter", 1e-6, 1e6) /
                     read_number_in_range(recording, "pitch_diameter", 1e-6, 1e6);
    if (diameter_ratio >= 1) {
      throw_row_error(recording,
                      fmt::format("ball_diameter / pitch_diameter is {:g}, expected a value < 1",
                                  diameter_ratio));
    }
    if (has_value(recording, "contact_angle")) {
      contact_angle_cosine = std::cos(read_number_in_range(recording, "contact_angle", 0, 90) *
                                      std::numbers::pi / 180);
    }
  }
  const double projected_ratio = diameter_ratio * contact_angle_cosine;
  // The ball order is 2 * BSF, because a ball defect hits both races once per ball rotation.
  return {ball_count / 2 * (1 - projected_ratio), ball_count / 2 * (1 + projected_ratio),
          (1 - projected_ratio * projected_ratio) / diameter_ratio};
}

FaultOrders parse_fault_orders(const std::string& text, const std::string& location) {
  StringList orders = split(text, ',');
  if (orders.size() < 2 || orders.size() > 3) {
    throw InputError(fmt::format(
        "{} is '{}', expected BPFO,BPFI or BPFO,BPFI,BSF in multiples of the shaft speed", location,
        text));
  }
  orders.resize(3);
  return read_fault_orders(
      {.location = location,
       .cells = {{"bpfo", orders[0]}, {"bpfi", orders[1]}, {"bsf", orders[2]}}});
}

}  // namespace lehr

// Shaft speed and bearing fault orders (BPFO, BPFI, BSF) of a recording, from the recording table.
#pragma once

#include "trainers/signals/recording_table.h"
#include "trainers/spec/feature_shapes.h"

namespace lehr {

/// Values that the table does not provide are zero.
struct Kinematics {
  double rpm = 0;
  FaultOrders fault_orders{};

  bool operator==(const Kinematics&) const = default;
};

/// Parses the `rpm` cell. Throws InputError if it is missing, ambiguous or out of range.
double read_rpm(const Recording& recording);
/// Reads the fault orders from `bpfo`, `bpfi` and the optional `bsf`, all in shaft orders. Without
/// `bpfo`, computes them from `balls`, `ball_diameter`, `pitch_diameter` and the optional
/// `contact_angle` in degrees. Throws InputError if a cell is missing or out of range.
FaultOrders read_fault_orders(const Recording& recording);

/// Parses "BPFO,BPFI" or "BPFO,BPFI,BSF". `location` names the source of `text` in errors.
FaultOrders parse_fault_orders(const std::string& text, const std::string& location);

}  // namespace lehr

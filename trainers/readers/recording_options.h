// RecordingOptions: properties of recordings that the user passes on the command line.
#pragma once

#include <optional>
#include <string>

namespace lehr {

/// Each function that takes these options states their precedence over other sources.
struct RecordingOptions {
  std::optional<double> sample_rate;        ///< In Hz.
  std::optional<std::string> channels;      ///< Names or column numbers, joined by '+'.
  std::optional<double> rpm;                ///< Shaft speed.
  std::optional<std::string> fault_orders;  ///< "BPFO,BPFI" or "BPFO,BPFI,BSF", in shaft orders.
};

}  // namespace lehr

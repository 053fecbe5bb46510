// The supported wavelets and their filter coefficients.
#pragma once

#include "base/text.h"

namespace lehr {

/// Returns haar, db1 to db38, sym2 to sym20, and coif1 to coif17.
const StringList& get_wavelet_names();

/// Returns the low-pass decomposition filter. `name` must be one of get_wavelet_names().
const std::vector<double>& get_low_pass_filter(const std::string& name);

}  // namespace lehr

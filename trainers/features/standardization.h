// Fits the scale that standardizes samples to zero mean and unit variance (z-score).
#pragma once

#include <span>

#include "trainers/signals/windows.h"

namespace lehr {

/// A sample x becomes (x - mean) * factor.
struct Scale {
  float mean = 0;
  float factor = 1;
};

/// The factor is 0 for a constant signal. `samples` must not be empty.
Scale fit_scale(std::span<const float> samples);

/// Returns one scale per channel, fitted to all segments of `training`.
std::vector<Scale> fit_channel_scales(const SegmentSet& training);

}  // namespace lehr

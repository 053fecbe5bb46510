// Copies arrays between the layout of Weights and the kernels' padded layout, permuting them on the
// device.
#pragma once

#include "trainers/cuda/network_layout.h"
#include "trainers/models/weights.h"

namespace lehr::cuda {

/// Moments are named after their array, with the prefix "cuda.first." or "cuda.second.".
enum class ArrayKind : std::uint8_t { values, first_moments, second_moments };

void upload_arrays(const NetworkLayout& layout, const Weights& arrays, ArrayKind kind);
/// `shapes` has the shape of each array of values.
Weights download_arrays(const NetworkLayout& layout, const Weights& shapes, ArrayKind kind);

}  // namespace lehr::cuda

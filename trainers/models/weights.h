// A network's weights, in the layout that all Network implementations and the model file share.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "trainers/spec/architecture.h"

namespace lehr {

/// A dense float32 tensor.
struct Array {
  std::vector<std::int64_t> shape;
  std::vector<float> values;  ///< In row-major order.
};

/// Arrays named `LAYER.ARRAY`, where ARRAY depends on the kind of layer:
/// - convolution: `weight` [height][width][in][out] and `bias`. Batch norm adds `gain` and the
///   running `mean` and `variance`, and applies `bias` after the normalization;
/// - dense: `weight` [out][in] and `bias`;
/// - capsules: `weight` [primary][class][value][primary value].
using Weights = std::map<std::string, Array>;

/// Samples weights uniformly within +-1 / sqrt(fan-in), as PyTorch does. Capsule weights are
/// uniform with a standard deviation of 0.01.
Weights initialize_weights(const Architecture& architecture, std::uint64_t seed);

/// Whether both have the same array names, and the same shape for each name.
bool have_same_shapes(const Weights& left, const Weights& right);

/// False for the running statistics of batch norm.
bool is_trainable(const std::string& name);
/// The number of trainable values.
std::int64_t count_parameters(const Weights& weights);

}  // namespace lehr

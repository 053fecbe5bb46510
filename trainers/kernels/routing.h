// Dynamic routing between capsules, and the squash nonlinearity. Each SIMD lane holds a different
// primary capsule, so the softmax and the dot products need no cross-lane operations. Predictions
// are recomputed in each iteration, which is faster than storing them.
#pragma once

#include "trainers/kernels/buffer.h"

namespace lehr {

/// The number of primary capsules in a block: the size of the [lane] dimension below.
inline constexpr int kCapsuleBlockSize = kMaxVectorLanes;
inline constexpr int kPrimaryCapsuleSize = 8;

/// One block of primary capsules, for a whole batch.
struct RoutingBlock {
  int batch_size = 0;
  int class_count = 0;
  int capsule_size = 0;              ///< Values in a class capsule.
  const float* weights = nullptr;    ///< [class][value][primary value][lane]
  const float* primaries = nullptr;  ///< [example][primary value][lane]
  float* couplings = nullptr;        ///< [example][class][lane]
  std::span<const float> prefetch;   ///< As GemmArgs::prefetch.
};

/// Runs one routing iteration. `agreement` [example][class][value] is the sum of the class capsules
/// of the earlier iterations. Writes `block.couplings`, and adds the predictions, weighted by them,
/// to `sums` [example][class][value][lane]. `scratch` must hold [2][class][value][lane].
void run_routing_iteration(const RoutingBlock& block, const float* agreement, float* sums,
                           float* scratch);

/// Computes the gradients of the weights and the primary capsules from `sum_gradient`
/// [example][class][value], with the couplings held constant. `row_classes` [class][value] holds
/// each row's class index, which avoids a division.
void backpropagate_routing(const RoutingBlock& block, const int* row_classes,
                           const float* sum_gradient, float* weight_gradient,
                           float* primary_gradient);

/// Applies squash(s) = s |s|^2 / (1 + |s|^2) / sqrt(|s|^2 + epsilon) to the capsules in `raw`,
/// which is [block_count][capsule_size][lane].
void squash_capsules(const float* raw, int block_count, int capsule_size, float epsilon,
                     float* squashed);

/// Replaces `gradient`, that of the squashed capsules, by the gradient of `raw`.
void backpropagate_squash(const float* raw, int block_count, int capsule_size, float epsilon,
                          float* gradient);

}  // namespace lehr

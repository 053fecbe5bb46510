// The classification losses of one example: cross-entropy and the capsule margin loss.
#pragma once

#include <span>

#include "trainers/spec/architecture.h"

namespace lehr {

/// Returns the margin loss of the capsule lengths in `scores` if `architecture` ends in capsules,
/// and otherwise the cross-entropy of the logits in `scores`. Writes the loss's derivative with
/// respect to each score to `gradient`.
double compute_classification_loss(const Architecture& architecture, std::span<const float> scores,
                                   int label, std::span<float> gradient);

}  // namespace lehr

#include "trainers/models/losses.h"

#include <algorithm>
#include <cmath>

namespace lehr {
namespace {

double compute_cross_entropy(std::span<const float> logits, std::size_t label,
                             std::span<float> gradient) {
  const float max_logit = std::ranges::max(logits);
  float total = 0;
  for (std::size_t j = 0; j < logits.size(); ++j)
    total += gradient[j] = std::exp(logits[j] - max_logit);
  for (float& probability : gradient) probability /= total;
  gradient[label] -= 1;
  return std::log(total) + (max_logit - logits[label]);
}

double compute_margin_loss(std::span<const float> lengths, std::size_t label,
                           std::span<float> gradient) {
  double loss = 0;
  for (std::size_t j = 0; j < lengths.size(); ++j) {
    const double weight = j == label ? 1 : Capsules::kAbsentWeight;
    const double violation = j == label ? std::min(lengths[j] - Capsules::kPresentMargin, 0.0)
                                        : std::max(lengths[j] - Capsules::kAbsentMargin, 0.0);
    loss += weight * violation * violation;
    gradient[j] = static_cast<float>(2 * weight * violation);
  }
  return loss;
}

}  // namespace

double compute_classification_loss(const Architecture& architecture, std::span<const float> scores,
                                   int label, std::span<float> gradient) {
  return architecture.find_capsule_layer() != nullptr
             ? compute_margin_loss(scores, label, gradient)
             : compute_cross_entropy(scores, label, gradient);
}

}  // namespace lehr

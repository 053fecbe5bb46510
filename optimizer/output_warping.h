// Output warping: the transformation of losses to targets that a Gaussian process can model.
#pragma once

#include <optional>
#include <span>
#include <vector>

namespace lehr {

/// Maps the best loss to 0 and the median to 1, and imputes an absent loss with the worst one.
/// Returns zeros if all losses are absent.
std::vector<double> normalize_losses(std::span<const std::optional<double>> losses);

/// An order-preserving transformation that is nearly linear up to the median and logarithmic above
/// it. An absent loss is imputed with the worst one.
std::vector<double> warp_losses(std::span<const std::optional<double>> losses);

}  // namespace lehr

// Optimizer options: the `optimizer` section of a study file.
#pragma once

#include <boost/describe/enum.hpp>
#include <cstdint>
#include <set>

#include "base/field.h"

namespace lehr {

/// The components of `anneal` that `optimizer.without` can disable for an ablation study. The
/// enumerator names are the values in the study file.
enum class AnnealComponent : std::uint8_t {
  metropolis,    ///< Acceptance of worse trials; without it the temperature is 0.
  restarts,      ///< Restart of a stagnant chain.
  model,         ///< The surrogate model; without it a move is a random neighbor.
  additive,      ///< The additive term of the GP kernel.
  warp,          ///< Logarithmic warping of the losses.
  doubt,         ///< Inflation of the GP's standard deviation at high temperature.
  refinement,    ///< Local search on the acquisition function.
  pending,       ///< Conditioning of the GP on pending points.
  forecasts,     ///< Use of the forecasts of pruned trials as GP targets.
  cost,          ///< Cost-aware acquisition and initial points.
  feasibility,   ///< The model of failures and penalties; without it they count as the worst loss.
  trust_region,  ///< The generator of moves from a local quadratic model.
  neighbors,     ///< Annealing with single-axis moves in large discrete spaces.
  repeats,       ///< Repetition of the best trials of a noisy study.
};
BOOST_DESCRIBE_ENUM(AnnealComponent, metropolis, restarts, model, additive, warp, doubt, refinement,
                    pending, forecasts, cost, feasibility, trust_region, neighbors, repeats)

/// The proposal generators of `anneal`. The enumerator names are stored with the trials.
enum class GeneratorKind : std::uint8_t { surrogate, trust_region, neighbor, repeat };
BOOST_DESCRIBE_ENUM(GeneratorKind, surrogate, trust_region, neighbor, repeat)

struct OptimizerOptions {
  /// The enumerator names are the values of `optimizer.kind`.
  enum class Kind : std::uint8_t { anneal, classic, random, grid };
  BOOST_DESCRIBE_NESTED_ENUM(Kind, anneal, classic, random, grid)

  Kind kind = Kind::anneal;
  std::set<AnnealComponent> disabled_components;  ///< `without`, for anneal.
  double initial_temperature = 1000;              ///< `temperature`, for classic.
  double cooling_factor = 0.95;  ///< `cooling`, for classic: scales the temperature per move.
  int grid_resolution = 5;       ///< `points`, for grid: values per continuous parameter.

  /// Accepts a mapping, the name of a kind, or an absent field. Throws FieldError.
  static OptimizerOptions parse(const Field& field);
  /// Serializes the options that apply to `kind`; the inverse of parse().
  Json to_json() const;

  bool is_enabled(AnnealComponent component) const {
    return !disabled_components.contains(component);
  }
};

}  // namespace lehr

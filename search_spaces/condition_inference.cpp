#include "search_spaces/condition_inference.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

namespace lehr {
namespace {

using RowSpan = std::span<const std::size_t>;

// The total complexity of the conditions is at most this, and at most the number of positive rows.
constexpr std::size_t kMaxComplexity = 4;
// A condition on a range with at most this many values may be an arbitrary subset of them.
constexpr double kMaxSubsetValueCount = 32;
constexpr double kUnbounded = std::numeric_limits<double>::infinity();

/// In order of preference among conditions that exclude equally many rows.
enum class ConditionForm : std::uint8_t { choice_subset, discrete_interval, subset, real_interval };

struct CandidateCondition {
  Condition condition;
  ConditionForm form = ConditionForm::choice_subset;
  std::size_t complexity = 1;
  std::ptrdiff_t excluded_count = 0;
};

/// Excludes the values that occur only in negative rows.
CandidateCondition make_subset_condition(const AxisColumn& parent, RowSpan positive_rows,
                                         RowSpan negative_rows) {
  std::set<double> excluded;
  for (const std::size_t row : negative_rows) excluded.insert(parent.coordinates[row]);
  for (const std::size_t row : positive_rows) excluded.erase(parent.coordinates[row]);
  CandidateCondition candidate;
  if (parent.domain.kind != Domain::Kind::choice) candidate.form = ConditionForm::subset;
  for (int index = 0; index < parent.domain.count_values(); ++index) {
    const double coordinate = parent.domain.get_grid_coordinate(index, 2);
    if (!excluded.contains(coordinate)) candidate.condition.coordinates.push_back(coordinate);
  }
  return candidate;
}

/// Excludes the negative rows that are outside the range of the positive rows.
CandidateCondition make_interval_condition(const AxisColumn& parent, RowSpan positive_rows,
                                           RowSpan negative_rows) {
  double min_positive = kUnbounded;
  double max_positive = -kUnbounded;
  for (const std::size_t row : positive_rows) {
    min_positive = std::min(min_positive, parent.coordinates[row]);
    max_positive = std::max(max_positive, parent.coordinates[row]);
  }
  double below = -kUnbounded;
  double above = kUnbounded;
  for (const std::size_t row : negative_rows) {
    const double coordinate = parent.coordinates[row];
    if (coordinate == kInactive) continue;
    if (coordinate < min_positive) below = std::max(below, coordinate);
    if (coordinate > max_positive) above = std::min(above, coordinate);
  }
  const std::size_t bound_count = (std::isinf(below) ? 0 : 1) + (std::isinf(above) ? 0 : 1);
  const double margin = parent.domain.step / 2;
  if (margin > 0) {
    return {{.low = below + margin, .high = above - margin},
            ConditionForm::discrete_interval,
            std::max<std::size_t>(bound_count, 1)};
  }
  return {{.low = std::midpoint(min_positive, below), .high = std::midpoint(max_positive, above)},
          ConditionForm::real_interval,
          std::max<std::size_t>(2 * bound_count, 1)};
}

std::vector<CandidateCondition> make_candidate_conditions(const AxisColumn& parent,
                                                          RowSpan positive_rows,
                                                          RowSpan negative_rows) {
  std::vector<CandidateCondition> candidates;
  const auto is_inactive = [&](std::size_t row) { return parent.coordinates[row] == kInactive; };
  if (std::ranges::any_of(positive_rows, is_inactive)) return candidates;
  const bool is_choice = parent.domain.kind == Domain::Kind::choice;
  if (!is_choice)
    candidates.push_back(make_interval_condition(parent, positive_rows, negative_rows));
  if (is_choice || parent.domain.count_values() <= kMaxSubsetValueCount)
    candidates.push_back(make_subset_condition(parent, positive_rows, negative_rows));
  for (CandidateCondition& candidate : candidates) {
    candidate.excluded_count = std::ranges::count_if(negative_rows, [&](std::size_t row) {
      return !candidate.condition.is_met(parent.coordinates[row]);
    });
  }
  return candidates;
}

/// Returns the condition that excludes the most negative rows. Ties go to the preferred form, and
/// then to the last parent, since a branch usually follows the request that selects it.
CandidateCondition find_best_condition(std::span<const AxisColumn> parents, RowSpan positive_rows,
                                       RowSpan negative_rows, std::size_t max_complexity) {
  CandidateCondition best;
  for (std::size_t axis = 0; axis < parents.size(); ++axis) {
    for (auto& candidate : make_candidate_conditions(parents[axis], positive_rows, negative_rows)) {
      candidate.condition.axis = axis;
      if (candidate.complexity <= max_complexity &&
          std::pair(-candidate.excluded_count, candidate.form) <=
              std::pair(-best.excluded_count, best.form)) {
        best = std::move(candidate);
      }
    }
  }
  return best;
}

void remove_excluded_rows(std::vector<std::size_t>& rows, std::span<const AxisColumn> parents,
                          const Condition& condition) {
  std::erase_if(rows, [&](std::size_t row) {
    return !condition.is_met(parents[condition.axis].coordinates[row]);
  });
}

}  // namespace

InferredConditions infer_conditions(std::span<const AxisColumn> parents, RowSpan positive_rows,
                                    std::vector<std::size_t> negative_rows) {
  InferredConditions result{.unexplained_rows = negative_rows};
  std::size_t max_complexity = std::min(kMaxComplexity, positive_rows.size());
  while (!negative_rows.empty() && max_complexity > 0) {
    CandidateCondition best =
        find_best_condition(parents, positive_rows, negative_rows, max_complexity);
    if (best.excluded_count == 0) break;
    max_complexity -= best.complexity;
    remove_excluded_rows(negative_rows, parents, best.condition);
    result.conditions.push_back(std::move(best.condition));
  }
  if (!negative_rows.empty()) {
    // A threshold in a large range excludes some rows by chance, so it must explain all of them.
    std::erase_if(result.conditions, [&](const Condition& condition) {
      const Domain& domain = parents[condition.axis].domain;
      return domain.is_range() && domain.count_values() > kMaxSubsetValueCount;
    });
  }
  for (const Condition& condition : result.conditions)
    remove_excluded_rows(result.unexplained_rows, parents, condition);
  return result;
}

}  // namespace lehr

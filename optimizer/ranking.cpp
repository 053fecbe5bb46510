#include "optimizer/ranking.h"

#include <algorithm>
#include <functional>

namespace lehr {

double sum_violations(const TrialResult& result) {
  double total = 0;
  for (const double violation : result.limit_violations) total += std::max(violation, 0.0);
  return total;
}

bool is_feasible(const TrialResult& result) {
  return result.is_complete() && sum_violations(result) == 0;
}

bool dominates(const TrialResult& a, const TrialResult& b) {
  if (a.losses.empty() || b.losses.empty()) return !a.losses.empty();
  if (sum_violations(a) != sum_violations(b)) return sum_violations(a) < sum_violations(b);
  return std::ranges::equal(a.losses, b.losses, std::less_equal()) && a.losses != b.losses;
}

bool weakly_dominates(const TrialResult& a, const TrialResult& b) {
  return dominates(a, b) || (a.losses == b.losses && !dominates(b, a));
}

bool update_pareto_front(std::vector<TrialResult>& front, const TrialResult& result) {
  if (std::ranges::any_of(
          front, [&](const TrialResult& other) { return weakly_dominates(other, result); })) {
    return false;
  }
  std::erase_if(front, [&](const TrialResult& other) { return dominates(result, other); });
  front.push_back(result);
  return true;
}

}  // namespace lehr

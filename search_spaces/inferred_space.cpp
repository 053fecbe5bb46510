#include "search_spaces/inferred_space.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "search_spaces/condition_inference.h"

namespace lehr {
namespace {

using SourceKind = AxisSource::Kind;
using TraceSpan = std::span<const TrialTrace* const>;

// Only this many names get an axis: the most recently requested ones.
constexpr std::size_t kMaxNameCount = 1000;
// A name with more distributions than this has one axis for all of them.
constexpr std::size_t kMaxVariantCount = 16;
// A distribution counts as edited if its predecessors lasted this many requests on average.
constexpr std::size_t kMinRequestsPerEdit = 5;
// A name loses its axis after this many consecutive trials unexpectedly did not request it.
constexpr std::ptrdiff_t kMaxUnexplainedAbsences = 16;

/// The suggestions for one name in chronological order, each with the index of its trace.
struct NameHistory {
  std::vector<const SuggestedValue*> suggestions;
  std::vector<std::size_t> rows;
};

/// Returns the histories in order of first request, in which a condition's parent precedes it.
std::vector<NameHistory> collect_name_histories(TraceSpan traces) {
  std::unordered_set<std::string_view> recent_names;
  for (const TrialTrace* trace : std::views::reverse(traces)) {
    for (const SuggestedValue& suggestion : trace->suggestions) {
      if (recent_names.size() < kMaxNameCount) recent_names.insert(suggestion.request->name);
    }
  }
  std::vector<NameHistory> histories;
  std::unordered_map<std::string_view, std::size_t> index_by_name;
  for (std::size_t row = 0; row < traces.size(); ++row) {
    for (const SuggestedValue& suggestion : traces[row]->suggestions) {
      if (!recent_names.contains(suggestion.request->name)) continue;
      const auto [entry, is_new] =
          index_by_name.try_emplace(suggestion.request->name, histories.size());
      if (is_new) histories.emplace_back();
      histories[entry->second].suggestions.push_back(&suggestion);
      histories[entry->second].rows.push_back(row);
    }
  }
  return histories;
}

/// Returns the distinct requests, but at most kMaxVariantCount + 1.
std::vector<RequestPointer> collect_variants(const NameHistory& history) {
  std::vector<RequestPointer> variants;
  for (const SuggestedValue* suggestion : std::views::reverse(history.suggestions)) {
    if (std::ranges::count(variants, suggestion->request->hash, &ParameterRequest::hash) == 0)
      variants.push_back(suggestion->request);
    if (variants.size() > kMaxVariantCount) break;
  }
  return variants;
}

/// Returns whether each distribution was permanently replaced by the next, as by editing a program.
bool is_edit_history(const NameHistory& history, std::size_t variant_count) {
  std::size_t change_count = 0;
  std::size_t last_change_index = 0;
  for (std::size_t i = 1; i < history.suggestions.size(); ++i) {
    if (history.suggestions[i]->request->hash == history.suggestions[i - 1]->request->hash)
      continue;
    ++change_count;
    last_change_index = i;
  }
  return change_count + 1 == variant_count &&
         last_change_index >= kMinRequestsPerEdit * change_count;
}

/// Adds axes in topological order, and infers the conditions of each from the earlier ones.
class AxisInference {
 public:
  explicit AxisInference(TraceSpan traces) : traces_(traces), is_obsolete_(traces.size()) {}

  void add_search_axes(const NameHistory& history) {
    const std::vector<RequestPointer> variants = collect_variants(history);
    if (variants.size() > 1 && variants.size() <= kMaxVariantCount &&
        add_variant_axes(history, variants)) {
      return;
    }
    InferredAxis axis = infer_axis(choose_shared_source(history, variants), history);
    const std::vector<std::size_t>& absences = axis.inferred.unexplained_rows;
    const auto recent_absence_count =
        absences.end() - std::ranges::upper_bound(absences, history.rows.back());
    const bool is_single_use = history.rows.size() == 1 && !absences.empty();
    if (!is_single_use && recent_absence_count < kMaxUnexplainedAbsences) add_axis(std::move(axis));
  }

  void add_covering_axis(const NameHistory& history) {
    add_axis(infer_axis({.request = make_covering_request(history.suggestions)}, history));
  }

  const std::vector<AxisSource>& get_sources() const { return sources_; }

  Space make_space() const {
    std::vector<Parameter> parameters;
    parameters.reserve(sources_.size());
    for (const AxisSource& source : sources_)
      parameters.push_back({.name = source.request->name, .axis = parameters.size()});
    return {axes_, std::move(parameters)};
  }

 private:
  struct InferredAxis {
    AxisSource source;
    AxisColumn column;
    InferredConditions inferred;
    std::vector<std::size_t> obsolete_rows;  // The value is outside the domain.
  };

  /// `variants` starts with the latest request.
  static AxisSource choose_shared_source(const NameHistory& history,
                                         const std::vector<RequestPointer>& variants) {
    if (variants.size() <= kMaxVariantCount && is_edit_history(history, variants.size()))
      return {.request = variants.front()};
    if (std::ranges::none_of(variants, &Domain::is_range, &ParameterRequest::domain))
      return {.request = make_covering_request(history.suggestions)};
    return {SourceKind::quantile,
            ParameterRequest::parse(variants.front()->name,
                                    {{"type", "float"}, {"low", 0}, {"high", 1}})};
  }

  /// Adds one axis per variant if conditions tell them apart. The ranges of a parameter that depend
  /// on a number are related, so they share a quantile axis instead.
  bool add_variant_axes(const NameHistory& history, const std::vector<RequestPointer>& variants) {
    std::vector<InferredAxis> axes;
    for (const RequestPointer& variant : variants) {
      axes.push_back(infer_axis({SourceKind::variant, variant}, history));
      const InferredConditions& inferred = axes.back().inferred;
      const auto has_numeric_parent = [&](const Condition& condition) {
        return columns_[condition.axis].domain.is_range();
      };
      if (inferred.conditions.empty() || !inferred.unexplained_rows.empty() ||
          (variant->domain.is_range() &&
           std::ranges::any_of(inferred.conditions, has_numeric_parent))) {
        return false;
      }
    }
    for (InferredAxis& axis : axes) add_axis(std::move(axis));
    return true;
  }

  InferredAxis infer_axis(const AxisSource& source, const NameHistory& history) const {
    InferredAxis axis{source, {source.request->domain, Point(traces_.size(), kInactive)}};
    std::vector<bool> is_ignored = is_obsolete_;
    for (std::size_t i = 0; i < history.rows.size(); ++i) {
      const std::optional<double> coordinate = source.encode_suggestion(*history.suggestions[i]);
      axis.column.coordinates[history.rows[i]] = coordinate.value_or(kInactive);
      if (coordinate) continue;
      axis.obsolete_rows.push_back(history.rows[i]);
      is_ignored[history.rows[i]] = true;
    }
    std::vector<std::size_t> positive_rows;
    std::vector<std::size_t> negative_rows;
    for (std::size_t row = 0; row < traces_.size(); ++row) {
      if (is_ignored[row]) continue;
      if (axis.column.coordinates[row] != kInactive) {
        positive_rows.push_back(row);
      } else if (traces_[row]->is_complete) {
        negative_rows.push_back(row);
      }
    }
    axis.inferred = infer_conditions(columns_, positive_rows, std::move(negative_rows));
    return axis;
  }

  void add_axis(InferredAxis axis) {
    for (const std::size_t row : axis.obsolete_rows) is_obsolete_[row] = true;
    axes_.push_back({axis.column.domain, std::move(axis.inferred.conditions)});
    sources_.push_back(std::move(axis.source));
    columns_.push_back(std::move(axis.column));
  }

  TraceSpan traces_;
  std::vector<bool> is_obsolete_;  // Per trace: an edit has removed one of its values.
  std::vector<Axis> axes_;
  std::vector<AxisSource> sources_;
  std::vector<AxisColumn> columns_;
};

}  // namespace

std::optional<double> AxisSource::encode_suggestion(const SuggestedValue& suggestion) const {
  if (kind == Kind::variant && suggestion.request->hash != request->hash) return kInactive;
  if (kind != Kind::quantile) return request->domain.encode_value(suggestion.value);
  const Domain& domain = suggestion.request->domain;
  const std::optional<double> coordinate = domain.encode_value(suggestion.value);
  if (!coordinate) return std::nullopt;
  return std::clamp(domain.to_unit(*coordinate), 0.0, 1.0);
}

InferredSpace::InferredSpace(TraceSpan traces) {
  AxisInference inference(traces);
  for (const NameHistory& history : collect_name_histories(traces))
    inference.add_search_axes(history);
  space_ = inference.make_space();
  sources_ = inference.get_sources();
  for (std::size_t axis = 0; axis < sources_.size(); ++axis)
    axes_by_name_.emplace(sources_[axis].request->name, axis);
}

std::optional<Point> InferredSpace::encode_suggestions(const SuggestionList& suggestions) const {
  Point point(sources_.size(), kInactive);
  for (const SuggestedValue& suggestion : suggestions) {
    const auto [first, last] = axes_by_name_.equal_range(suggestion.request->name);
    for (const auto& [name, axis] : std::ranges::subrange(first, last)) {
      const std::optional<double> coordinate = sources_[axis].encode_suggestion(suggestion);
      if (!coordinate) return std::nullopt;
      if (point[axis] == kInactive) point[axis] = *coordinate;
    }
  }
  return point;
}

bool InferredSpace::predicts_requests(const SuggestionList& suggestions,
                                      bool require_all_axes) const {
  const std::optional<Point> point = encode_suggestions(suggestions);
  if (!point) return false;
  for (std::size_t axis = 0; require_all_axes && axis < point->size(); ++axis) {
    if ((*point)[axis] == kInactive && space_.is_active(*point, axis)) return false;
  }
  return std::ranges::all_of(suggestions, [&](const SuggestedValue& suggestion) {
    const auto [first, last] = axes_by_name_.equal_range(suggestion.request->name);
    return std::any_of(first, last, [&](const auto& entry) {
      const AxisSource& source = sources_[entry.second];
      return space_.is_active(*point, entry.second) &&
             (source.kind == SourceKind::quantile ||
              source.request->hash == suggestion.request->hash);
    });
  });
}

Space infer_covering_space(TraceSpan traces) {
  AxisInference inference(traces);
  for (const NameHistory& history : collect_name_histories(traces))
    inference.add_covering_axis(history);
  return inference.make_space();
}

}  // namespace lehr

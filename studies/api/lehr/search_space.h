// Public API: a search space that can be sampled and tested for membership without a study.
#pragma once

#include <cstdint>
#include <memory>
#include <nlohmann/json.hpp>
#include <string>

namespace lehr {

/// Parameters and metrics are JSON objects keyed by name. An inactive parameter is absent.
using Json = nlohmann::ordered_json;

/// Immutable: copies are cheap, and an instance may be shared between threads.
class __attribute__((visibility("default"))) SearchSpace {
 public:
  /// `yaml` has the `space` key of a study file and optionally `constraints`; other keys are
  /// ignored. Throws std::runtime_error, with the line and the key, if it is invalid.
  explicit SearchSpace(const std::string& yaml);

  /// Returns each parameter's `start` value, or the centre of its range if it has none. The result
  /// may violate a constraint.
  Json start() const;
  /// Returns a point that satisfies the constraints, sampled uniformly on each parameter's scale.
  /// The same `seed` gives the same point. Throws std::runtime_error if sampling finds none.
  Json sample(std::uint64_t seed) const;
  /// Whether `params` has exactly the active parameters of a point that satisfies the constraints.
  bool contains(const Json& params) const;

 private:
  struct Impl;
  std::shared_ptr<const Impl> impl_;
};

}  // namespace lehr

#include "optimizer/pruning_options.h"

#include <fmt/format.h>

namespace lehr {
namespace {

constexpr int kMaxWarmupCount = 1'000'000;
constexpr int kMaxPausedLimit = 1000;

void parse_count(const Field& field, int minimum, int maximum, int& count) {
  if (field.is_present()) count = static_cast<int>(field.as_integer(minimum, maximum));
}

}  // namespace

PruningOptions PruningOptions::parse(const Field& field) {
  PruningOptions options;
  if (!field.get_json().is_object()) {
    options.is_enabled = field.as_bool(true);
    return options;
  }
  field.check_keys(Field(options.to_json()).get_keys());
  if (const Field risk = field["risk"]; risk.is_present()) {
    options.risk = risk.as_double();
    if (options.risk <= 0 || options.risk > 0.5)
      risk.throw_error(fmt::format("is {}, but must be above 0 and at most 0.5", options.risk));
  }
  parse_count(field["warmup_steps"], 1, kMaxWarmupCount, options.warmup_step_count);
  parse_count(field["warmup_trials"], 1, kMaxWarmupCount, options.warmup_trial_count);
  parse_count(field["max_paused"], 0, kMaxPausedLimit, options.max_paused_count);
  return options;
}

Json PruningOptions::to_json() const {
  if (!is_enabled) return false;
  return {{"risk", risk},
          {"warmup_steps", warmup_step_count},
          {"warmup_trials", warmup_trial_count},
          {"max_paused", max_paused_count}};
}

}  // namespace lehr

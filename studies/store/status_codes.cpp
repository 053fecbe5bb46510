#include "studies/store/status_codes.h"

namespace lehr {
namespace {

/// Whether a message with this code can contain text that the program produced.
bool has_program_text(OutcomeCode code) {
  switch (code) {
    case OutcomeCode::none:
    case OutcomeCode::limit_violated:
    case OutcomeCode::truncated:
    case OutcomeCode::non_finite:
    case OutcomeCode::shared_worker_died:
    case OutcomeCode::timeout:
    case OutcomeCode::memory_limit:
    case OutcomeCode::time_budget: return false;
    default: return true;
  }
}

}  // namespace

FailureKey make_failure_key(OutcomeCode code, std::string_view message) {
  constexpr std::string_view kNumberCharacters = "0123456789.+-e";
  FailureKey key{code};
  if (!has_program_text(code)) return key;
  for (const char character : message) {
    if (kNumberCharacters.find(character) == std::string_view::npos) key.detail += character;
  }
  return key;
}

}  // namespace lehr

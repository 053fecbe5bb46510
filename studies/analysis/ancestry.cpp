#include "studies/analysis/ancestry.h"

namespace lehr {
namespace {

constexpr std::size_t kMaxAncestorCount = 20;

}  // namespace

Json read_ancestry(StudyReader& reader, Trial trial) {
  Json ancestry = Json::array();
  while (trial.parent && ancestry.size() < kMaxAncestorCount) {
    Trial parent = reader.read_trial(*trial.parent);
    Json changes = Json::object();
    for (const auto& [name, value] : trial.params.items()) {
      if (parent.params.value(name, Json()) != value) changes[name] = value;
    }
    ancestry.push_back({{"number", parent.get_number()},
                        {"value", to_json_or_null(parent.run.outcome.value)},
                        {"changes", changes}});
    trial = std::move(parent);
  }
  return ancestry;
}

}  // namespace lehr

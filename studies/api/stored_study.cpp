#include "lehr/stored_study.h"

#include "studies/analysis/json_records.h"

namespace lehr {

StoredStudy::StoredStudy(std::filesystem::path dir) : directory_(std::move(dir)) {
  StudyReader(directory_).read_study();  // Throws if the study cannot be read.
}

Json StoredStudy::trials(const std::string& where) const {
  Json records = Json::array();
  for (const Trial& trial : StudyReader(directory_).read_trials({where}))
    records.push_back(to_json(trial));
  return records;
}

Json StoredStudy::best() const {
  StudyReader reader(directory_);
  return make_best_record(reader);
}

}  // namespace lehr

#include "studies/backend/job.h"

#include "base/random.h"
#include "studies/backend/trial_backend.h"
#include "studies/backend/trial_environment.h"

namespace lehr {

Job make_job(const Study& study, const fs::path& study_directory, RunId id, const Json& params) {
  Random random = id.repeat > 0 ? Random(study.seed, RandomStream::repeat_seed, id.repeat)
                                : Random(study.seed, RandomStream::trial_seed, id.trial);
  const fs::path absolute_directory = fs::current_path() / study_directory;
  const fs::path run_directory = get_run_directory(absolute_directory, id);
  const bool produces_model = study.backend->get_traits().produces_model;
  return {.request = {.trial = id.trial,
                      .repeat = id.repeat,
                      .seed = static_cast<std::int64_t>(random.next_uint64() >> 33U),
                      .params = params,
                      .trial_directory = run_directory.string(),
                      .model_file = produces_model ? get_model_path(run_directory).string() : "",
                      .is_dynamic = study.is_dynamic},
          .study_directory = absolute_directory,
          .run_directory = run_directory,
          .suggested = study.is_dynamic ? std::optional(SuggestedParams()) : std::nullopt};
}

bool share_result_file(const Study& study, const Job& first, const Job& second) {
  const std::string& file = study.program.result.file;
  if (file.empty() || (file.starts_with("{trial_dir}/") && file.find("..") == std::string::npos))
    return false;
  const auto get_path = [&](const Job& job) {
    return get_result_path(study, job).value_or("").lexically_normal();
  };
  return get_path(first) == get_path(second);
}

}  // namespace lehr

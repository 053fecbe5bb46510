// The libFuzzer entry point for all parsers. LEHR_FUZZ selects the parser, by the name of its seed
// corpus directory. Malformed input may throw InputError; any other failure is a bug.
#include <unistd.h>

#include <cstdlib>

#include "search_spaces/constraint.h"
#include "studies/backend/outcome.h"
#include "studies/config/placeholders.h"
#include "studies/config/study.h"
#include "studies/config/study_file.h"
#include "studies/protocol/protocol.h"
#include "trainers/model_file.h"
#include "trainers/readers/sample_stream.h"
#include "trainers/signals/recording_table.h"
#include "trainers/spec/trainer_spec.h"

namespace lehr {
namespace {

fs::path write_input_file(const std::string& bytes, const std::string& extension) {
  const fs::path path = fs::temp_directory_path() / (std::to_string(getpid()) + extension);
  write_file(path, bytes);
  return path;
}

Json make_sample_params() {
  return {{"x", 0.5}, {"n", 3}, {"on", true}, {"solver", "sgd"}, {"kernels", {3, 5}}};
}

void fuzz_study(const std::string& text) {
  const Study study = parse_study(StudyFile::from_text("study", text).get_tree(), "/nonexistent");
  expand_placeholders(study.program.arguments,
                      study.space.decode_point(study.space.get_start_point()));
  if (study.program.kind != ProgramConfig::Kind::trainer) return;
  const Field root(study.definition);
  TrainerSpec::parse(root["trainer"], "").check_space(study.space, root["space"]);
}

void fuzz_result_file(const std::string& bytes) {
  Study study;
  study.objectives.emplace_back();
  read_metrics_file(write_input_file(bytes, ".json"), study);
}

void fuzz_recording(const std::string& bytes, const std::string& extension) {
  SampleStream stream(write_input_file(bytes, extension));
  const StringList& channels = stream.get_metadata().signal_channels;
  stream.select_channels({channels.empty() ? "1" : channels.front()}, std::nullopt);
  stream.read_all();
}

void run_parser(const std::string& parser, const std::string& bytes) {
  if (parser == "study") {
    fuzz_study(bytes);
  } else if (parser == "constraint") {
    Constraint(Field(Json(bytes)), Field(make_sample_params()).get_keys())
        .is_satisfied(make_sample_params());
  } else if (parser == "config") {
    ConfigFile(Field(Json(write_input_file(bytes, ".yaml"))), "")
        .format_contents(make_sample_params());
  } else if (parser == "protocol") {
    if (!WorkerMessage::from_line(bytes)) fuzz_result_file(bytes);
  } else if (parser == "table") {
    read_recording_table(write_input_file(bytes, ".csv"));
  } else if (parser == "model") {
    TrainedModel::load(write_input_file(bytes, ".safetensors"));
  } else {
    fuzz_recording(bytes, '.' + parser);
  }
}

}  // namespace
}  // namespace lehr

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) try {
  lehr::run_parser(std::getenv("LEHR_FUZZ"), {data, size});
  return 0;
} catch (const lehr::InputError&) {
  return 0;
}

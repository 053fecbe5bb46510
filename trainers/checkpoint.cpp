#include "trainers/checkpoint.h"

#include "studies/protocol/protocol.h"
#include "trainers/models/safetensors_file.h"

namespace lehr {
namespace {

std::string get_array_prefix(std::size_t run_index) { return std::to_string(run_index) + '/'; }

fs::path get_paused_state_path(const fs::path& run_directory) {
  return get_checkpoint_path(get_pause_path(run_directory));
}

Weights collect_states(std::span<const TrainingRun> runs) {
  Weights states;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    for (auto& [name, array] : runs[i].get_state())
      states[get_array_prefix(i) + name] = std::move(array);
  }
  return states;
}

}  // namespace

Checkpoint::Checkpoint(fs::path run_directory, Json identity, double interval_seconds)
    : run_directory_(std::move(run_directory)),
      identity_{LEHR_VERSION, std::move(identity)},
      interval_(interval_seconds) {}

Json Checkpoint::restore(std::span<TrainingRun> runs) const {
  if (run_directory_.empty()) return Json::array();
  fs::path path = get_checkpoint_path(run_directory_);
  if (!fs::exists(path)) path = get_paused_state_path(run_directory_);
  SafetensorsFile saved;
  try {
    if (fs::exists(path)) saved = SafetensorsFile::read(path);
  } catch (const InputError&) {
    return Json::array();
  }
  if (saved.metadata["identity"] != identity_ ||
      !have_same_shapes(saved.arrays, collect_states(runs)))
    return Json::array();
  for (std::size_t i = 0; i < runs.size(); ++i) {
    Weights run_state;
    for (auto& [name, array] : saved.arrays) {
      if (name.starts_with(get_array_prefix(i)))
        run_state[name.substr(get_array_prefix(i).size())] = std::move(array);
    }
    runs[i].restore_state(std::move(run_state), static_cast<int>(saved.metadata["epochs"].size()));
  }
  return saved.metadata["epochs"];
}

void Checkpoint::save_if_due(std::span<const TrainingRun> runs, const Json& history) {
  if (run_directory_.empty() || Clock::now() - last_save_time_ < interval_) return;
  write_file(get_checkpoint_path(run_directory_), runs, history);
  last_save_time_ = Clock::now();
}

void Checkpoint::save_paused(std::span<const TrainingRun> runs, const Json& history) const {
  if (run_directory_.empty()) return;
  write_file(get_paused_state_path(run_directory_), runs, history);
  fs::remove(get_checkpoint_path(run_directory_));
}

void Checkpoint::write_file(const fs::path& path, std::span<const TrainingRun> runs,
                            const Json& history) const {
  create_directories_synced(path.parent_path());
  SafetensorsFile{{{"identity", identity_}, {"epochs", history}}, collect_states(runs)}.write(path);
}

}  // namespace lehr

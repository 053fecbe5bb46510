// The methods of StudyStore that access the `pauses` table.
#include "studies/store/pause_record.h"

#include "studies/store/study_store.h"

namespace lehr {

std::vector<PauseRecord> StudyStore::read_pauses() {
  const ResultTable table = get_database().run_statement(
      "SELECT trial, step, progress, forecast, seconds, resume_index, proposal_count, "
      "curves_known, bar FROM pauses ORDER BY trial");
  std::vector<PauseRecord> pauses;
  for (const Json& row : table.rows) {
    PauseRecord& pause = pauses.emplace_back(row[0], row[1], std::nullopt, row[3], row[4]);
    if (!row[2].is_null()) pause.progress = row[2].get<double>();
    if (!row[5].is_null()) pause.resumption = Resumption{row[5], row[6], row[7], row[8]};
  }
  return pauses;
}

void StudyStore::add_pause(const PauseRecord& pause) {
  run_write("INSERT INTO pauses (trial, step, progress, forecast, seconds) VALUES (?, ?, ?, ?, ?)",
            {pause.trial, pause.step, to_json_or_null(pause.progress), pause.forecast,
             pause.duration_seconds});
}

void StudyStore::reopen_paused_run(int trial, const Resumption& resumption) {
  run_write(
      "UPDATE pauses SET (resume_index, proposal_count, curves_known, bar, verdict_position) "
      "= (?2, ?3, ?4, ?5, (SELECT position FROM verdicts WHERE trial = ?1)) WHERE trial = ?1",
      {trial, resumption.index, resumption.proposal_count, resumption.known_curve_count,
       resumption.prune_threshold});
  run_write("DELETE FROM verdicts WHERE trial = ?", {trial});
  run_write(
      "UPDATE runs SET (state, value, forecast, outcome_code) = ('interrupted', NULL, NULL, NULL) "
      "WHERE trial = ? AND repeat = 0 AND outcome_code = 'paused'",
      {trial});
}

void StudyStore::prune_paused_run(int trial) {
  run_write(
      "UPDATE runs SET outcome_code = NULL "
      "WHERE trial = ? AND repeat = 0 AND outcome_code = 'paused'",
      {trial});
}

}  // namespace lehr

// The parent chain of a trial: the annealing moves that led to it.
#pragma once

#include "studies/store/study_reader.h"

namespace lehr {

/// Returns an array of at most 20 ancestors of `trial`, starting with its parent. Each has its
/// `number`, its `value`, and in `changes` the parameter values in which its child differs from it.
Json read_ancestry(StudyReader& reader, Trial trial);

}  // namespace lehr

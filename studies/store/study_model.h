// The model file of a study directory, checked against the checksum in the database.
#pragma once

#include "studies/store/study_reader.h"

namespace lehr {

/// Returns a message if the study has tested a model, and its model file is missing or differs from
/// that model.
std::optional<std::string> find_model_fault(StudyReader& reader);

/// Throws InputError if `directory` contains a study for which find_model_fault() returns a
/// message.
void check_study_model(const fs::path& directory);

/// Writes the study's model file and returns its SHA-256. An existing file that the study did not
/// write is first renamed to model-replaced.safetensors.
std::string save_study_model(StudyReader& reader, std::string_view bytes);

}  // namespace lehr

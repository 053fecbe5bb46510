// The current and earlier `env` values of a stored study, which its logs and messages may contain.
#pragma once

#include "studies/store/redactor.h"
#include "studies/store/study_reader.h"

namespace lehr {

/// Returns a redactor for every `env` value that the study has had.
Redactor read_redactor(StudyReader& reader);

/// Redacts a row of the `changes` table. Schema 2 stored the old and new value of a changed `env`
/// variable there; such a description is reduced to the variable's name.
std::string redact_change(const std::string& description, const Redactor& redactor);

}  // namespace lehr

// Compares the `fingerprint` sections of two study definitions.
#pragma once

#include "base/field.h"

namespace lehr {

/// Whether `definition` has a fingerprint without items. Such a study was imported, and adopts the
/// first program that continues it.
bool is_imported_study(const Field& definition);

/// Whether the fingerprints identify the program, so that the `worker` command does not. This is
/// also true if `stored` is a Python study without a fingerprint, which lehr.tune checks itself.
bool is_identified_by_fingerprint(const Field& stored, const Field& current);

/// Returns a description of each item that has different checksums in the two definitions. An item
/// that only one of them has is no change: the checksum of the code that uses it differs if needed.
StringList find_fingerprint_changes(const Field& stored, const Field& current);

}  // namespace lehr

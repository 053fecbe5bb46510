#include "studies/store/fingerprint_changes.h"

#include <algorithm>

#include "base/text.h"

namespace lehr {

bool is_imported_study(const Field& definition) {
  const Field fingerprint = definition["fingerprint"];
  return fingerprint.is_present() && fingerprint["items"].get_json().empty();
}

bool is_identified_by_fingerprint(const Field& stored, const Field& current) {
  const auto is_python_worker = [](const Field& argument) {
    return argument.get_json() == "lehr._worker";
  };
  return current["fingerprint"].is_present() &&
         (stored["fingerprint"].is_present() ||
          std::ranges::any_of(stored["worker"].get_items(), is_python_worker));
}

StringList find_fingerprint_changes(const Field& stored, const Field& current) {
  const Field stored_items = stored["fingerprint"]["items"];
  const Field current_items = current["fingerprint"]["items"];
  StringList descriptions;
  for (const std::string& name : current_items.get_keys()) {
    const Field checksum = stored_items[name];
    if (checksum.is_present() && checksum.get_json() != current_items[name].get_json())
      descriptions.push_back(sanitize_text(name) + " has changed");
  }
  return descriptions;
}

}  // namespace lehr

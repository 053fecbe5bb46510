#include "studies/store/environment_history.h"

#include <boost/regex.hpp>

namespace lehr {
namespace {

/// Matches a description that contains `env` values. Group 1 is the path, and group 2 the variable
/// name, unless the whole section was added or removed. Groups 3 and 4 are JSON, possibly
/// truncated.
bool match_environment_change(const std::string& description, boost::smatch& match) {
  static const boost::regex pattern(R"((env(?:\.(\w+))?): was (.*), is now (.*))");
  return boost::regex_match(description, match, pattern);
}

void add_changed_values(const std::string& name, const std::string& text, Redactor& redactor) {
  if (text == "absent") return;
  const Json value = Json::parse(text, nullptr, false);
  if (value.is_object()) {
    for (const auto& [key, item] : value.items())
      redactor.add_variable(key, to_display_string(item));
  } else {
    redactor.add_variable(name, value.is_discarded() ? text : to_display_string(value));
  }
}

}  // namespace

Redactor read_redactor(StudyReader& reader) {
  Redactor redactor(reader.read_study().definition);
  for (const Json& row : reader.run_user_query("SELECT name, value FROM env_history").rows)
    redactor.add_variable(row[0], to_display_string(row[1]));
  for (const Json& row : reader.run_user_query("SELECT text FROM changes").rows) {
    const std::string description = row[0];
    boost::smatch match;
    if (!match_environment_change(description, match)) continue;
    for (const int group : {3, 4})
      add_changed_values(match.str(match[2].matched ? 2 : 1), match.str(group), redactor);
  }
  return redactor;
}

std::string redact_change(const std::string& description, const Redactor& redactor) {
  boost::smatch match;
  return match_environment_change(description, match) ? match.str(1) + " has changed"
                                                      : redactor.redact_text(description);
}

}  // namespace lehr

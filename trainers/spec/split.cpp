#include "trainers/spec/split.h"

#include <fmt/format.h>

#include <cmath>

namespace lehr {
namespace {

constexpr std::size_t kMaxFoldCount = 100;
constexpr std::size_t kMaxListedValues = 8;

/// Parses the part sizes of a split by time.
void parse_fractions(const Field& field, Split& split) {
  if (field["folds"].is_present()) {
    field["folds"].throw_error("not allowed with `by: time`; set `by` to a column");
  }
  if (!field["train"].is_present() && !field["validation"].is_present() &&
      !field["test"].is_present()) {
    return;
  }
  double total = 0;
  for (const std::string& part : get_part_names()) {
    const double fraction = field[part].as_double();
    if (fraction <= 0) {
      field[part].throw_error(
          fmt::format("is {}, but must be a fraction above 0, such as 0.2", fraction));
    }
    total += fraction;
  }
  if (std::abs(total - 1) > 1e-6) {
    field.throw_error(
        fmt::format("train, validation and test add up to {:g}, but their sum must be 1", total));
  }
  split.train_end = field["train"].as_double();
  split.validation_end = 1 - field["test"].as_double();
}

StringList parse_column_values(const Field& field, const Split& split, bool is_required) {
  StringList values;
  for (const Field& value : field.get_items()) values.push_back(value.as_string());
  if (values.empty() && is_required) {
    field.throw_error(
        fmt::format("must list the values of '{}' that belong to this part", split.by));
  }
  return values;
}

/// Joins `values`, eliding the middle of a long list.
std::string format_values(const StringList& values, std::string_view separator = ", ") {
  if (values.size() <= kMaxListedValues) return join(values, separator);
  return join({values[0], values[1], "...", values.back()}, separator);
}

/// Lists the values in each part of a split by column.
std::string format_partitions(const Split& split) {
  const bool has_folds = split.folds.size() > 1;
  StringList fold_texts;
  for (const StringList& fold : split.folds)
    fold_texts.push_back(format_values(fold, has_folds ? "+" : ", "));
  StringList clauses;
  if (!split.train.empty()) clauses.push_back("trained on " + format_values(split.train));
  if (!split.folds.empty()) {
    clauses.push_back((has_folds ? "validated in turn on " : "validated on ") +
                      format_values(fold_texts));
  }
  clauses.push_back("tested on " + format_values(split.test));
  return fmt::format("by {}: {:.300}", split.by, join(clauses, "; "));
}

struct GeneralizationNote {
  std::string display_text;
  std::string model_file_text;
};

/// States what a score on held-out values of `column` generalizes to, inferred from its name.
GeneralizationNote get_generalization_note(const std::string& column) {
  const std::string name = fold_case(column);
  if (contains({"rpm", "speed", "load", "torque", "temperature"}, name)) {
    return {fmt::format("estimates accuracy on the same bearings at another {}, not on another "
                        "bearing or machine",
                        column),
            fmt::format(
                "speaks for the same bearings at another {}, not for another bearing or machine",
                column)};
  }
  if (name == "take") {
    return {"estimates accuracy on another recording, possibly of the same bearings",
            "speaks for another recording, perhaps of the same bearings"};
  }
  if (name == "bearing") {
    return {"estimates accuracy on an unseen bearing, not on another machine",
            "speaks for a bearing never seen, not for another machine"};
  }
  return {fmt::format("estimates accuracy for another {} only", column),
          fmt::format("speaks for another {}, and no more", column)};
}

}  // namespace

Split Split::parse(const Field& field) {
  Split split;
  if (!field.is_present()) return split;
  field.check_keys({"by", "train", "validation", "folds", "test"});
  if (fold_case(field["by"].as_string()) == kByTime) {
    parse_fractions(field, split);
    return split;
  }
  split.by = field["by"].as_string();
  const Field folds = field["folds"];
  split.train = parse_column_values(field["train"], split, !folds.is_present());
  split.test = parse_column_values(field["test"], split, true);
  if (const StringList values = parse_column_values(field["validation"], split, false);
      !values.empty()) {
    split.folds = {values};
  }
  if (!folds.is_present()) return split;
  if (!split.folds.empty())
    folds.throw_error("cannot be combined with `validation`; remove one of the two");
  for (const Field& fold : folds.get_items())
    split.folds.push_back(parse_column_values(fold, split, true));
  if (split.folds.size() < 2 || split.folds.size() > kMaxFoldCount) {
    folds.throw_error(fmt::format("has {}, but must list 2 to {} values or lists of values",
                                  format_count(std::ssize(split.folds), "fold"), kMaxFoldCount));
  }
  return split;
}

std::string Split::format_description() const {
  if (is_by_time()) {
    return "by time: tested on the end of the training recordings; does not estimate accuracy at "
           "another speed or load, or on another bearing";
  }
  return fmt::format("{}; {}", format_partitions(*this), get_generalization_note(by).display_text);
}

std::string Split::format_model_origin() const {
  if (is_by_time()) {
    return "by time: later seconds of the training recordings; says little about another speed, "
           "load or bearing";
  }
  return fmt::format("{}; {}", format_partitions(*this),
                     get_generalization_note(by).model_file_text);
}

}  // namespace lehr

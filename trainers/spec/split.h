// The train/validation/test split of the recordings, including cross-validation folds.
#pragma once

#include <boost/describe/enum.hpp>

#include "base/enum_names.h"
#include "base/field.h"

namespace lehr {

/// The enumerator names are keys of `trainer.data.split` and appear in the output.
enum class SplitPart : std::uint8_t { train, validation, test };
BOOST_DESCRIBE_ENUM(SplitPart, train, validation, test)

/// Returns the names of SplitPart, in declaration order.
inline const StringList& get_part_names() { return get_enum_names<SplitPart>(); }
inline std::string to_string(SplitPart part) { return get_enum_name(part); }

/// The `trainer.data.split` section of a study file.
struct Split {
  static constexpr const char* kByTime = "time";

  std::string by = kByTime;  ///< kByTime, or a column of the recording table.
  /// For a split by time: the ends of the training and validation parts, as fractions of each
  /// recording.
  double train_end = 0.6;
  double validation_end = 0.8;
  /// For a split by column: the column's values in each part. In cross-validation, each fold in
  /// turn is the validation data while the others are added to the training data. A `validation`
  /// list is stored as a single fold.
  StringList train;
  std::vector<StringList> folds;
  StringList test;

  /// An absent field gives the default split by time. Throws FieldError.
  static Split parse(const Field& field);

  bool is_by_time() const { return by == kByTime; }
  /// Returns one sentence that states the split and what a score under it generalizes to.
  std::string format_description() const;
  /// Returns the description that model files store as `origin.split`. A change to the text would
  /// change their bytes.
  std::string format_model_origin() const;
};

}  // namespace lehr

#include "studies/inputs/input_role.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace lehr {
namespace {

// Each list has a space before and after every word.
constexpr std::string_view kWriteWords =
    " o out output outputs outdir outfile save savedir dump export dest destination write ";
constexpr std::string_view kConfigWords =
    " c cfg conf config configs configuration settings yaml yml toml ini gin ";
constexpr std::string_view kLogWords = " log logs logdir logfile result results report ";
constexpr std::string_view kStateWords =
    " best cache cached checkpoint checkpoints ckpt processed state history metrics predictions "
    "preds error errors err failures progress status stats summary counter lock pid tmp temp "
    "scratch workdir runs db sqlite scores losses trace leaderboard pt pth safetensors ";
constexpr std::string_view kDataWords =
    " i in input inputs data dataset datasets train training val valid validation test eval "
    "params hparams pretrained init ";

/// Returns the lowercase words of a name in snake, kebab or camel case.
StringList split_name_words(const std::string& name) {
  StringList words(1);
  bool follows_lowercase = false;
  for (const unsigned char c : name) {
    const bool is_letter = std::isalpha(c) != 0;
    if (!is_letter || (follows_lowercase && std::isupper(c) != 0)) words.emplace_back();
    if (is_letter) words.back() += static_cast<char>(std::tolower(c));
    follows_lowercase = std::islower(c) != 0;
  }
  return words;
}

bool has_listed_word(const StringList& words, std::string_view list) {
  return std::ranges::any_of(words, [&](const std::string& word) {
    return list.find(' ' + word + ' ') != std::string_view::npos;
  });
}

InputRole classify_option(const std::string& option) {
  const StringList words = split_name_words(option);
  if (has_listed_word(words, kWriteWords)) return InputRole::output;
  const bool is_config = has_listed_word(words, kConfigWords);
  if (!is_config && has_listed_word(words, kLogWords)) return InputRole::output;
  if (has_listed_word(words, kStateWords)) return InputRole::likely_output;
  return is_config || has_listed_word(words, kDataWords) ? InputRole::likely_input
                                                         : InputRole::unknown;
}

InputRole classify_file_name(const fs::path& path) {
  if (contains({".log", ".out", ".err"}, path.extension().string())) return InputRole::output;
  StringList words = split_name_words(path.filename().string());
  // One-letter words are meaningful only as options.
  std::erase_if(words, [](const std::string& word) { return word.size() < 2; });
  if (has_listed_word(words, kWriteWords) || has_listed_word(words, kLogWords) ||
      has_listed_word(words, kStateWords))
    return InputRole::likely_output;
  const bool is_input = has_listed_word(words, kConfigWords) || has_listed_word(words, kDataWords);
  return is_input ? InputRole::likely_input : InputRole::unknown;
}

}  // namespace

InputRole classify_path(const std::string& option, const fs::path& path) {
  const InputRole option_role = classify_option(option);
  const InputRole name_role = classify_file_name(path);
  if (option_role == InputRole::unknown) return name_role;
  // The option may be a flag without a value, as in `--save settings.json`.
  if (option_role == InputRole::output && classify_option(path.stem()) == InputRole::likely_input)
    return std::min(name_role, InputRole::likely_output);
  // For example `--params best.json`.
  return name_role == InputRole::likely_output ? std::min(option_role, name_role) : option_role;
}

InputRole classify_pattern_file(InputRole pattern_role, const fs::path& file) {
  if (pattern_role == InputRole::declared) return pattern_role;
  return classify_file_name(file) <= InputRole::likely_output ? InputRole::likely_output
                                                              : pattern_role;
}

bool is_script_path(const fs::path& path) {
  return contains({".py", ".sh", ".bash", ".r", ".jl", ".js", ".mjs", ".lua", ".pl", ".rb", ".m"},
                  fold_case(path.extension().string()));
}

}  // namespace lehr

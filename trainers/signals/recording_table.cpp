#include "trainers/signals/recording_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <fstream>

#include "base/error.h"
#include "trainers/readers/header_parsing.h"
#include "trainers/signals/csv.h"

namespace lehr {
namespace {

constexpr std::uintmax_t kMaxTableBytes = 64 << 20;

StringList get_required_columns() { return {"file", "sample_rate"}; }

StringList get_column_keys(const CsvRow& header) {
  StringList keys;
  for (const std::string& cell : header.cells) keys.push_back(normalize_column_key(cell));
  return keys;
}

/// Returns the header and the rows below it. The header is the row with the most required column
/// names under any separator.
std::vector<CsvRow> parse_rows_from_header(std::string_view text) {
  const auto count_required_columns = [](const CsvRow& row) {
    const StringList keys = get_column_keys(row);
    return std::ranges::count_if(get_required_columns(),
                                 [&](const std::string& name) { return contains(keys, name); });
  };
  std::vector<CsvRow> best_rows;
  for (const char separator : {',', ';', '\t', '|'}) {
    std::vector<CsvRow> rows = split_csv(text, separator);
    rows.erase(rows.begin(), std::ranges::max_element(rows, {}, count_required_columns));
    if (!rows.empty() && (best_rows.empty() ||
                          count_required_columns(rows[0]) > count_required_columns(best_rows[0])))
      best_rows = std::move(rows);
  }
  return best_rows;
}

void check_header(const StringList& keys) {
  for (const std::string& name : get_required_columns()) {
    if (contains(keys, name)) continue;
    throw InputError(
        fmt::format("required column '{}' is missing; the header has {:.200}", name, join(keys)));
  }
  std::map<std::string, int> occurrence_counts;
  for (const std::string& key : keys) {
    if (!key.empty() && ++occurrence_counts[key] > 1)
      throw InputError(fmt::format("duplicate column '{}'", key));
  }
}

double parse_sample_rate(const std::string& cell) {
  if (has_ambiguous_separator(cell)) {
    throw InputError(
        fmt::format("sample_rate '{}' is ambiguous (thousands or decimal separator); write it in "
                    "Hz without a separator, such as 12000",
                    cell));
  }
  const auto rate = parse_cell_number(cell);
  if (!rate || !std::isfinite(*rate) || *rate <= 0) {
    throw InputError(
        fmt::format("sample_rate is '{}', expected a number > 0 in Hz, such as 12000", cell));
  }
  return *rate;
}

Recording parse_recording(const CsvRow& row, const StringList& keys,
                          const fs::path& table_directory) {
  Recording recording;
  for (std::size_t i = 0; i < std::max(keys.size(), row.cells.size()); ++i) {
    const std::string cell = i < row.cells.size() ? row.cells[i] : "";
    if (i >= keys.size() && !cell.empty()) {
      throw InputError(fmt::format(
          "cell '{}' is beyond the header's {} columns; quote any cell that contains the separator",
          cell, keys.size()));
    }
    if (i < keys.size() && !keys[i].empty()) recording.cells[keys[i]] = cell;
  }
  for (const std::string& name : get_required_columns()) {
    if (recording.cells[name].empty()) throw InputError(fmt::format("{} is empty", name));
  }
  recording.file = recording.cells["file"];
  std::ranges::replace(recording.file, '\\', '/');
  recording.path = (table_directory / recording.file).lexically_normal();
  recording.sample_rate = parse_sample_rate(recording.cells["sample_rate"]);
  if (const auto cell = recording.cells.find("channels"); cell != recording.cells.end()) {
    recording.channels = split_channels(cell->second);
  }
  return recording;
}

}  // namespace

std::string normalize_column_key(std::string_view name) {
  std::string key = fold_case(name);
  std::ranges::replace_if(key, [](char c) { return c == ' ' || c == '-'; }, '_');
  return key;
}

StringList split_channels(std::string_view cell) {
  StringList channels;
  for (const std::string& name : split(cell, '+')) channels.emplace_back(trim(name));
  return channels;
}

bool is_recording_table(const fs::path& path) {
  std::string prefix(4096, '\0');
  prefix.resize(
      std::ifstream(path, std::ios::binary).read(prefix.data(), std::ssize(prefix)).gcount());
  if (prefix.find('\0') != std::string::npos) return false;
  const std::vector<CsvRow> rows = parse_rows_from_header(strip_bom(prefix));
  return !rows.empty() && contains(get_column_keys(rows[0]), "file") &&
         contains(get_column_keys(rows[0]), "sample_rate");
}

std::vector<Recording> read_recording_table(const fs::path& path) {
  const std::vector<CsvRow> rows = parse_rows_from_header(read_text_file(path, kMaxTableBytes));
  const StringList keys = rows.empty() ? StringList() : get_column_keys(rows[0]);
  std::vector<Recording> recordings;
  for (const CsvRow& row : rows) {
    const std::string location = fmt::format("{}:{}", path.string(), row.line_number);
    try {
      if (&row == rows.data()) check_header(keys);
      if (get_column_keys(row) == keys || row.cells[0].starts_with('#')) continue;
      Recording& recording =
          recordings.emplace_back(parse_recording(row, keys, path.parent_path()));
      recording.location = location;
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", location, error.what()));
    }
  }
  if (recordings.empty()) throw InputError(path.string() + ": lists no recordings");
  return recordings;
}

}  // namespace lehr

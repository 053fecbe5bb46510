#include "studies/store/run_log.h"

#include <fmt/format.h>

#include <span>
#include <system_error>
#include <utility>

#include "base/terminal_screen.h"
#include "base/text.h"

namespace lehr {
namespace {

constexpr std::size_t kMaxLogBytes = 8 << 20;
constexpr std::size_t kTailBytes = 16 << 10;
constexpr std::size_t kMaxLastLineBytes = 300;
constexpr std::size_t kMaxTailLines = 20;

void check_writes(const std::ofstream& file, const fs::path& path) {
  if (!file)
    throw std::system_error(errno, std::generic_category(), "cannot write " + path.string());
}

}  // namespace

void RunLog::open(const fs::path& path) {
  close();
  path_ = path;
}

void RunLog::close() {
  if (output_bytes_ > capacity_bytes_) {
    const std::size_t unwritten_bytes = output_bytes_ - capacity_bytes_;
    if (unwritten_bytes > tail_.size())
      file_ << "\n[lehr: " << unwritten_bytes - tail_.size() << " bytes omitted]\n";
    file_ << tail_.substr(tail_.size() - std::min(unwritten_bytes, tail_.size()));
  }
  if (file_.is_open()) file_.close();
  output_bytes_ = 0;
  tail_.clear();
  check_writes(std::exchange(file_, std::ofstream()), path_);
}

void RunLog::append(std::string_view text) {
  if (output_bytes_ == 0) {
    fs::create_directories(path_.parent_path());
    const bool is_restart = fs::exists(path_);
    const std::size_t existing_bytes = is_restart ? fs::file_size(path_) : 0;
    capacity_bytes_ = kMaxLogBytes - std::min(kMaxLogBytes, existing_bytes);
    file_.open(path_, std::ios::app);
    if (is_restart) file_ << "\n[lehr: run restarted]\n";
  }
  if (output_bytes_ < capacity_bytes_)
    file_ << text.substr(0, capacity_bytes_ - output_bytes_) << std::flush;
  check_writes(file_, path_);
  output_bytes_ += text.size();
  tail_ += text;
  if (tail_.size() > 2 * kTailBytes) tail_.erase(0, tail_.size() - kTailBytes);
}

std::string RunLog::get_last_line() const {
  const std::string plain_tail = strip_escape_sequences(tail_);
  const std::string_view text = trim(plain_tail);
  const std::string_view line = trim(text.substr(text.find_last_of("\r\n") + 1));
  return std::string(line.substr(0, kMaxLastLineBytes));
}

StringList read_last_lines(const fs::path& path, const Redactor& redactor) {
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  if (!file) return {};
  std::string tail(std::min<std::size_t>(file.tellg(), kTailBytes), '\0');
  file.seekg(-std::ssize(tail), std::ios::end).read(tail.data(), std::ssize(tail));
  const StringList raw_lines =
      split(trim(redactor.redact_text(strip_escape_sequences(tail))), '\n');
  StringList lines;
  for (const std::string_view line :
       std::span(raw_lines).last(std::min(raw_lines.size(), kMaxTailLines))) {
    // A progress bar redraws its line after each '\r'; keep only the last version.
    const std::size_t start = line.substr(0, line.size() - 1).rfind('\r') + 1;
    lines.push_back(fmt::format("{:.500}", line.substr(start)));
  }
  return lines;
}

std::string format_log_tail(const fs::path& path, const Redactor& redactor) {
  const StringList lines = read_last_lines(path, redactor);
  if (lines.empty()) return "";
  return fmt::format("\n\nlast lines of {}:\n  {}", path.string(), join(lines, "\n  "));
}

}  // namespace lehr

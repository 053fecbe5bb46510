#include "studies/store/database_files.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <boost/endian/buffers.hpp>
#include <fstream>
#include <set>

#include "base/error.h"
#include "base/text.h"

namespace lehr {
namespace {

constexpr std::uintmax_t kMinPageBytes = 512;

// The headers of the write-ahead log and of its frames, as words. See sqlite.org/fileformat.html.
using WalHeader = std::array<boost::endian::big_uint32_buf_t, 8>;
using WalFrameHeader = std::array<boost::endian::big_uint32_buf_t, 6>;

template <typename Header>
bool read_wal_words(std::ifstream& file, Header& header) {
  return file.read(reinterpret_cast<char*>(header.data()), sizeof header).good();
}

/// Returns the numbers, from 1, of the pages that the write-ahead log contains.
std::set<std::uintmax_t> read_wal_pages(const fs::path& database, std::uintmax_t page_size) {
  std::set<std::uintmax_t> pages;
  std::ifstream file(get_wal_path(database), std::ios::binary);
  WalHeader header{};
  read_wal_words(file, header);
  // A frame whose salt differs from the header's remains from before the log was restarted.
  for (WalFrameHeader frame{}; read_wal_words(file, frame) && frame[2].value() == header[4].value();
       file.seekg(static_cast<std::streamoff>(page_size), std::ios::cur))
    pages.insert(frame[0].value());
  return pages;
}

bool is_write_denied(const fs::path& path) {
  return eaccess(path.c_str(), W_OK) != 0 && errno != ENOENT;
}

}  // namespace

std::uintmax_t get_size_or_zero(const fs::path& path) {
  std::error_code error;
  const std::uintmax_t size = fs::file_size(path, error);
  return error ? 0 : size;
}

void check_orphaned_wal(const fs::path& database) {
  const fs::path wal_path = get_wal_path(database);
  // The log is tested first: a runner that is creating the study writes it after the database.
  if (get_size_or_zero(wal_path) == 0 || get_size_or_zero(database) >= kMinPageBytes) return;
  throw InputError(fmt::format(
      "{} is {}, but {} still contains trials. To recover them, copy the directory and run "
      "`truncate -s 4096 {}`; to discard them, delete the directory",
      database.string(), fs::exists(database) ? "truncated" : "missing", wal_path.string(),
      quote_shell_argument(database)));
}

void check_database_size(const fs::path& database, std::uintmax_t page_count,
                         std::uintmax_t page_size) {
  if (get_size_or_zero(database) >= page_count * page_size) return;
  const std::set<std::uintmax_t> wal_pages = read_wal_pages(database, page_size);
  // Measured again, because a runner may have moved pages from the log to the file.
  const std::uintmax_t size = get_size_or_zero(database);
  for (std::uintmax_t page = size / page_size + 1; page <= page_count; ++page) {
    if (wal_pages.contains(page)) continue;
    throw InputError(fmt::format("{}: database is corrupt: the file is truncated to {} of {} bytes",
                                 database.string(), size, page_count * page_size));
  }
}

bool can_create_wal_files(const fs::path& database) {
  struct stat status{};
  // SQLite gives them the permissions of the database.
  return stat(database.c_str(), &status) == 0 && status.st_uid == geteuid() &&
         !is_write_denied(database) && !is_write_denied(fs::absolute(database).parent_path());
}

void reclaim_wal_files(const fs::path& database) {
  if (!fs::exists(database) || is_write_denied(database)) return;
  const fs::path wal_path = get_wal_path(database);
  if (!is_write_denied(wal_path) && !is_write_denied(get_wal_index_path(database))) return;
  if (get_size_or_zero(wal_path) == 0) {
    fs::remove(wal_path);
  } else {
    replace_file_atomically(wal_path, read_file(wal_path), fs::status(database).permissions());
  }
  fs::remove(get_wal_index_path(database));  // SQLite rebuilds it from the log.
}

}  // namespace lehr

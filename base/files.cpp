#include "base/files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <boost/locale/utf.hpp>
#include <fstream>
#include <system_error>

#include "base/error.h"
#include "base/text.h"

namespace lehr {
namespace {

[[noreturn]] void throw_write_error(const fs::path& path) {
  throw std::system_error(errno, std::generic_category(), "cannot write " + path.string());
}

/// Flushes a file or a directory to disk with fsync.
void sync_path(const fs::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) throw_write_error(path);
  const bool is_synced = fsync(descriptor) == 0;
  close(descriptor);
  if (!is_synced) throw_write_error(path);
}

}  // namespace

std::string read_file(const fs::path& path, std::uintmax_t max_bytes) {
  std::error_code error;
  const std::uintmax_t size = fs::file_size(path, error);
  if (error) throw InputError(fmt::format("{}: {}", path.string(), error.message()));
  if (size > max_bytes) {
    throw InputError(
        fmt::format("{}: file size is {} bytes; the limit is {}", path.string(), size, max_bytes));
  }
  std::string bytes(size, '\0');
  std::ifstream file(path, std::ios::binary);
  if (!file.read(bytes.data(), std::ssize(bytes))) {
    throw InputError(fmt::format("{}: {}", path.string(), std::generic_category().message(errno)));
  }
  return bytes;
}

std::string read_text_file(const fs::path& path, std::uintmax_t max_bytes) {
  namespace utf = boost::locale::utf;
  std::string text(strip_bom(read_file(path, max_bytes)));
  for (auto next = text.begin(); next != text.end();) {
    const auto start = next;
    const utf::code_point code_point = utf::utf_traits<char>::decode(next, text.end());
    if (code_point == utf::illegal || code_point == utf::incomplete || code_point == 0) {
      throw InputError(fmt::format("{}:{}: this is not UTF-8 text; save the file as UTF-8",
                                   path.string(), 1 + std::count(text.begin(), start, '\n')));
    }
  }
  return text;
}

void write_file(const fs::path& path, std::string_view bytes, fs::perms permissions) {
  const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC,
                              static_cast<mode_t>(permissions));
  if (descriptor < 0) throw_write_error(path);
  while (!bytes.empty()) {
    const ssize_t written_count = write(descriptor, bytes.data(), bytes.size());
    if (written_count < 0 && errno != EINTR) break;
    bytes.remove_prefix(std::max<ssize_t>(written_count, 0));
  }
  // A network file system can report a write error only on close.
  if (close(descriptor) != 0 || !bytes.empty()) throw_write_error(path);
}

void check_output_file(const fs::path& path, std::string_view signature) {
  if (!fs::exists(path)) return;
  if (fs::is_regular_file(path)) {
    std::string prefix(1024, '\0');
    std::ifstream(path, std::ios::binary).read(prefix.data(), std::ssize(prefix));
    if (fs::is_empty(path) || prefix.find(signature) != std::string::npos) return;
  }
  throw InputError(path.string() +
                   " already exists and was not written by lehr; remove it or choose another path");
}

void create_directories_synced(const fs::path& path) {
  if (fs::is_directory(path)) return;
  const fs::path parent = fs::absolute(path).parent_path();
  create_directories_synced(parent);
  fs::create_directory(path);
  sync_path(parent);
}

void replace_file_atomically(const fs::path& path, std::string_view bytes, fs::perms permissions) {
  const fs::path temporary_path = get_temporary_path(path);
  std::error_code ignored;
  try {
    fs::remove(temporary_path, ignored);  // A file left by a crash has its own permissions.
    write_file(temporary_path, bytes, permissions);
    sync_path(temporary_path);
    fs::rename(temporary_path, path);
  } catch (const std::system_error& error) {
    fs::remove(temporary_path, ignored);
    throw std::system_error(error.code(), "cannot write " + path.string());
  }
  sync_path(fs::absolute(path).parent_path());
}

fs::path find_unused_path(const fs::path& path) {
  fs::path candidate = path;
  for (int suffix = 2; fs::exists(fs::symlink_status(candidate)); ++suffix) {
    candidate.replace_filename(
        fmt::format("{}-{}{}", path.stem().string(), suffix, path.extension().string()));
  }
  return candidate;
}

std::string compute_sha256(std::string_view bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

std::string compute_file_sha256(const fs::path& path) {
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(),
                                                                        EVP_MD_CTX_free);
  EVP_DigestInit(context.get(), EVP_sha256());
  std::ifstream file(path, std::ios::binary);
  for (std::string block(1 << 16, '\0'); file.read(block.data(), std::ssize(block)).gcount() > 0;) {
    EVP_DigestUpdate(context.get(), block.data(), file.gcount());
  }
  if (!file.eof())
    throw InputError(fmt::format("{}: {}", path.string(), std::generic_category().message(errno)));
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  EVP_DigestFinal(context.get(), digest.data(), nullptr);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace lehr

#include "trainers/datasets/download.h"

#include <curl/curl.h>
#include <fmt/format.h>

#include <memory>
#include <thread>

namespace lehr {
namespace {

using namespace std::chrono_literals;

constexpr int kMaxFailureCount = 4;
// The delay before a retry is this times the square of the failure count.
constexpr auto kRetryDelayUnit = 250ms;
constexpr long kTimeoutSeconds = 30;
constexpr curl_off_t kMaxDownloadBytes = 256 << 20;

struct DownloadResult {
  CURLcode code = CURLE_OK;
  long http_status = 0;  ///< 0 if there was no response.
  curl_off_t received_bytes = 0;
};

struct ProgressContext {
  const DownloadOptions* options;
  curl_off_t resume_offset;
};

int report_progress(void* user_data, curl_off_t /*download_total*/, curl_off_t downloaded_bytes,
                    curl_off_t /*upload_total*/, curl_off_t /*uploaded_bytes*/) {
  const auto& [options, resume_offset] = *static_cast<ProgressContext*>(user_data);
  if (options->on_progress)
    options->on_progress(static_cast<double>(resume_offset + downloaded_bytes));
  return 0;
}

/// Requests the bytes of `url` that follow those in `partial_path`, and appends them.
DownloadResult resume_download(const std::string& url, const fs::path& partial_path,
                               const DownloadOptions& options) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(
      std::fopen(partial_path.c_str(), "abe"), std::fclose);
  if (!file) {
    throw std::system_error(errno, std::generic_category(),
                            "cannot write " + partial_path.string());
  }
  ProgressContext context{&options, static_cast<curl_off_t>(fs::file_size(partial_path))};
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle(curl_easy_init(),
                                                                   curl_easy_cleanup);
  CURL* curl = handle.get();
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "lehr/" LEHR_VERSION);
  if (!options.ca_bundle.empty()) {
    curl_easy_setopt(curl, CURLOPT_CAINFO, options.ca_bundle.c_str());
    curl_easy_setopt(curl, CURLOPT_PROXY_CAINFO, options.ca_bundle.c_str());
  }
  curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, kTimeoutSeconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, kTimeoutSeconds);
  curl_easy_setopt(curl, CURLOPT_MAXFILESIZE_LARGE, kMaxDownloadBytes);
  curl_easy_setopt(curl, CURLOPT_RESUME_FROM_LARGE, context.resume_offset);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, file.get());
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, report_progress);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &context);
  DownloadResult result{curl_easy_perform(curl)};
  if (std::fflush(file.get()) != 0 || std::ferror(file.get()) != 0) {
    throw std::system_error(errno, std::generic_category(),
                            "cannot write " + partial_path.string());
  }
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &result.http_status);
  curl_easy_getinfo(curl, CURLINFO_SIZE_DOWNLOAD_T, &result.received_bytes);
  return result;
}

[[noreturn]] void throw_download_error(const std::string& url, const std::string& sha256,
                                       const DownloadResult& result) {
  const char* reason = curl_easy_strerror(result.code);
  if (result.http_status == 0)
    throw ConnectionError(fmt::format("cannot connect to {}: {}", url, reason));
  if (result.code == CURLE_OK) {
    throw std::runtime_error(
        fmt::format("{}: checksum mismatch, expected SHA-256 {}", url, sha256));
  }
  throw std::runtime_error(fmt::format("{}: {} (HTTP status {})", url, reason, result.http_status));
}

}  // namespace

bool download_file(const std::string& url, const fs::path& path, const std::string& sha256,
                   const DownloadOptions& options) {
  if (fs::exists(path)) {
    if (compute_file_sha256(path) == sha256) return false;
    throw std::runtime_error(
        fmt::format("{}: checksum mismatch, expected SHA-256 {}; delete the file to download it",
                    path.string(), sha256));
  }
  const fs::path partial_path = get_temporary_path(path);
  for (int failure_count = 0;;
       std::this_thread::sleep_for(kRetryDelayUnit * failure_count * failure_count)) {
    const DownloadResult result = resume_download(url, partial_path, options);
    if (compute_file_sha256(partial_path) == sha256) break;
    // The partial file is corrupt, or the server does not support the requested range.
    const bool must_restart =
        result.code == CURLE_OK || result.code == CURLE_RANGE_ERROR || result.http_status == 416;
    if (must_restart || fs::is_empty(partial_path)) fs::remove(partial_path);
    if (must_restart || result.received_bytes == 0 || result.code == CURLE_WRITE_ERROR)
      ++failure_count;
    if (failure_count >= kMaxFailureCount || result.http_status == 403 || result.http_status == 404)
      throw_download_error(url, sha256, result);
  }
  fs::rename(partial_path, path);
  return true;
}

}  // namespace lehr

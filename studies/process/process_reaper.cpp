#include "studies/process/process_reaper.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <random>
#include <set>
#include <sstream>
#include <thread>

#include "base/files.h"

namespace lehr {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kTagPrefix = "LEHR_PROCESS=";
constexpr std::chrono::milliseconds kCleanupTimeout(500);
constexpr std::size_t kMaxInspectedProcesses = 16;

/// Returns an empty string if the process no longer exists or belongs to another user.
std::string read_proc_file(pid_t pid, std::string_view file_name) {
  std::ostringstream text;
  text << std::ifstream(fmt::format("/proc/{}/{}", pid, file_name)).rdbuf();
  return text.str();
}

std::optional<long> parse_integer_after(const std::string& text, const std::string& key,
                                        int base = 10) {
  const std::size_t key_offset = text.find(key);
  if (key_offset == std::string::npos) return std::nullopt;
  return std::strtol(&text[key_offset + key.size()], nullptr, base);
}

std::vector<pid_t> list_process_ids() {
  std::vector<pid_t> pids;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator("/proc", ignored)) {
    const auto pid = static_cast<pid_t>(parse_integer_after(entry.path(), "/proc/").value_or(0));
    if (pid > 0) pids.push_back(pid);
  }
  return pids;
}

/// Returns the process IDs for each tag of this runner.
std::map<int, std::vector<pid_t>> find_tagged_processes(const std::string& runner_id) {
  const std::string key = fmt::format("{}{}-", kTagPrefix, runner_id);
  std::map<int, std::vector<pid_t>> pids_by_tag;
  for (const pid_t pid : list_process_ids()) {
    if (const auto tag = parse_integer_after(read_proc_file(pid, "environ"), key))
      pids_by_tag[static_cast<int>(*tag)].push_back(pid);
  }
  return pids_by_tag;
}

/// Returns whether any process was signaled.
bool kill_tagged_processes(const std::string& runner_id,
                           const std::map<int, pid_t>& excluded_tags) {
  auto pids_by_tag = find_tagged_processes(runner_id);
  std::erase_if(pids_by_tag,
                [&](const auto& entry) { return excluded_tags.contains(entry.first); });
  for (const auto& [tag, pids] : pids_by_tag) {
    for (const pid_t pid : pids) kill(pid, SIGKILL);
  }
  return !pids_by_tag.empty();
}

/// Sums the fields `keys`, given in KiB, of /proc/PID/`file_name` over all `pids`.
double sum_memory_bytes(const std::vector<pid_t>& pids, std::string_view file_name,
                        const StringList& keys) {
  double bytes = 0;
  for (const pid_t pid : pids) {
    const std::string text = read_proc_file(pid, file_name);
    for (const std::string& key : keys)
      bytes += 1024 * static_cast<double>(parse_integer_after(text, key).value_or(0));
  }
  return bytes;
}

/// Returns a lower bound of the memory that `pids` use beyond the `inherited_bytes` that each of
/// them received from a fork. It is exact enough to compare with `max_bytes`.
double measure_forked_bytes(const std::vector<pid_t>& pids, double inherited_bytes,
                            double max_bytes) {
  double total_growth = 0;
  double max_growth = 0;
  for (const pid_t pid : pids) {
    const double growth = sum_memory_bytes({pid}, "status", {"RssAnon:"}) - inherited_bytes;
    total_growth += std::max(growth, 0.0);
    max_growth = std::max(max_growth, growth);
  }
  if (total_growth <= max_bytes || pids.size() == 1) return total_growth;
  // The processes may share their growth through further forks.
  return std::max(max_growth, sum_memory_bytes(pids, "smaps_rollup", {"Private_Dirty:"}));
}

/// Makes `socket` stdin, and releases the lock, terminal and pipes inherited from the runner.
void daemonize(int socket) {
  setsid();
  prctl(PR_SET_NAME, "trial-reaper");
  for (const int signal_number : {SIGINT, SIGTERM, SIGHUP})
    std::ignore = std::signal(signal_number, SIG_IGN);
  dup2(socket, STDIN_FILENO);
  const int null_device = open("/dev/null", O_WRONLY);
  dup2(null_device, STDOUT_FILENO);
  dup2(null_device, STDERR_FILENO);
  std::vector<int> open_descriptors;
  for (const fs::directory_entry& entry : fs::directory_iterator("/proc/self/fd"))
    open_descriptors.push_back(std::stoi(entry.path().filename()));
  for (const int descriptor : open_descriptors) {
    if (descriptor > STDERR_FILENO) close(descriptor);
  }
}

/// The daemon's main function. Reads process group IDs from stdin (positive to add, negative to
/// remove) until the runner closes the socket or dies, then kills all remaining processes.
[[noreturn]] void run_reaper(const std::string& runner_id, bool has_grace_period,
                             StringList cleanup_command) {
  std::set<pid_t> group_ids;
  for (pid_t group_id = 0; recv(STDIN_FILENO, &group_id, sizeof(group_id), MSG_WAITALL) > 0;) {
    if (group_ids.erase(-group_id) == 0) group_ids.insert(group_id);
  }
  // Returns whether any group still exists.
  const auto signal_groups = [&](int signal_number) {
    std::erase_if(group_ids, [&](pid_t group_id) { return kill(-group_id, signal_number) != 0; });
    return !group_ids.empty();
  };
  if (has_grace_period) signal_groups(SIGTERM);
  for (int poll_count = 0; has_grace_period && poll_count < 100 && signal_groups(0); ++poll_count)
    std::this_thread::sleep_for(10ms);
  signal_groups(SIGKILL);
  // Repeated because a process may fork between the scan and the signal.
  for (int scan_count = 0; scan_count < 100 && kill_tagged_processes(runner_id, {}); ++scan_count)
    std::this_thread::sleep_for(2ms);

  std::vector<char*> argv;
  for (std::string& argument : cleanup_command) argv.push_back(argument.data());
  argv.push_back(nullptr);
  if (!cleanup_command.empty()) execvp(argv[0], argv.data());
  _exit(0);
}

}  // namespace

ProcessReaper::ProcessReaper(bool has_grace_period,
                             const CleanupCommandFactory& make_cleanup_command)
    : runner_id_(fmt::format("lehr-{:08x}{:08x}", std::random_device()(), std::random_device()())) {
  std::array<int, 2> sockets{};
  const bool is_open = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()) == 0;
  const pid_t child_pid = is_open ? fork() : -1;
  if (child_pid < 0)
    throw std::system_error(errno, std::generic_category(), "cannot start the reaper process");
  if (child_pid == 0) {
    if (fork() != 0) _exit(0);
    daemonize(sockets[1]);
    run_reaper(runner_id_, has_grace_period,
               make_cleanup_command ? make_cleanup_command(runner_id_) : StringList());
  }
  waitpid(child_pid, nullptr, 0);
  close(sockets[1]);
  socket_ = sockets[0];
}

ProcessReaper::~ProcessReaper() {
  shutdown(socket_, SHUT_WR);
  pollfd daemon_exit{.fd = socket_, .events = POLLIN};
  // After a termination signal, a timer interrupts poll() periodically.
  constexpr auto kPollInterval = 100ms;
  for (auto waited = 0ms; waited < kCleanupTimeout; waited += kPollInterval) {
    if (poll(&daemon_exit, 1, static_cast<int>(kPollInterval.count())) > 0) break;
  }
  close(socket_);
}

std::string ProcessReaper::make_environment_entry(int tag) const {
  return fmt::format("{}{}-{}", kTagPrefix, runner_id_, tag);
}

void ProcessReaper::send_to_daemon(pid_t group_id) const {
  send(socket_, &group_id, sizeof(group_id), MSG_NOSIGNAL);
}

void ProcessReaper::register_process(int tag, pid_t group_id, bool is_forked) {
  live_pids_by_tag_[tag] = group_id;
  if (is_forked)
    inherited_bytes_by_tag_[tag] = sum_memory_bytes({group_id}, "status", {"RssAnon:"});
  send_to_daemon(group_id);
}

void ProcessReaper::unregister_process(int tag, pid_t group_id) {
  live_pids_by_tag_.erase(tag);
  inherited_bytes_by_tag_.erase(tag);
  may_have_orphans_ = true;
  send_to_daemon(-group_id);
}

void ProcessReaper::kill_orphans() {
  if (may_have_orphans_) may_have_orphans_ = kill_tagged_processes(runner_id_, live_pids_by_tag_);
}

std::map<int, double> ProcessReaper::find_over_memory_limit(double max_bytes) const {
  std::map<int, double> bytes_by_tag;
  auto pids_by_tag = find_tagged_processes(runner_id_);
  for (const auto& [tag, pids] : pids_by_tag) {
    double used_bytes = sum_memory_bytes(pids, "status", {"RssAnon:", "RssShmem:"});
    // PSS is slower to read, but counts a page shared by forked processes only once.
    if (used_bytes > max_bytes && pids.size() > 1)
      used_bytes = std::min(used_bytes, sum_memory_bytes(pids, "smaps_rollup", {"Pss:"}));
    bytes_by_tag[tag] = used_bytes;
  }
  std::map<pid_t, std::vector<pid_t>> pids_by_group;
  if (!inherited_bytes_by_tag_.empty()) {
    for (const pid_t pid : list_process_ids()) pids_by_group[getpgid(pid)].push_back(pid);
  }
  for (const auto& [tag, inherited_bytes] : inherited_bytes_by_tag_) {
    std::vector<pid_t>& pids = pids_by_group[live_pids_by_tag_.at(tag)];
    for (const pid_t tagged_pid : pids_by_tag[tag]) std::erase(pids, tagged_pid);
    bytes_by_tag[tag] += measure_forked_bytes(pids, inherited_bytes, max_bytes - bytes_by_tag[tag]);
  }
  std::erase_if(bytes_by_tag, [&](const auto& entry) { return entry.second <= max_bytes; });
  return bytes_by_tag;
}

bool ProcessReaper::has_termination_handler(int tag) const {
  constexpr unsigned long kSignalMask = (1UL << (SIGTERM - 1U)) | (1UL << (SIGHUP - 1U));
  const auto child = live_pids_by_tag_.find(tag);
  if (child == live_pids_by_tag_.end()) return false;
  std::vector<pid_t> pids{child->second};
  for (std::size_t index = 0; index < std::min(pids.size(), kMaxInspectedProcesses); ++index) {
    const pid_t pid = pids[index];
    const auto caught_mask = parse_integer_after(read_proc_file(pid, "status"), "SigCgt:", 16);
    if ((static_cast<unsigned long>(caught_mask.value_or(0)) & kSignalMask) != 0) return true;
    std::istringstream children(read_proc_file(pid, fmt::format("task/{}/children", pid)));
    for (pid_t descendant = 0; children >> descendant;) pids.push_back(descendant);
  }
  return false;
}

}  // namespace lehr

#include "studies/process/fork_server.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <system_error>

#include "base/json.h"

namespace lehr {
namespace {

/// Returns `fallback` at end-of-file.
int read_status_value(int status_pipe, int fallback) {
  pollfd input{.fd = status_pipe, .events = POLLIN};
  TEMP_FAILURE_RETRY(poll(&input, 1, -1));
  int value = 0;
  return read(status_pipe, &value, sizeof(value)) == sizeof(value) ? value : fallback;
}

[[noreturn]] void throw_fork_server_error(int error_number) {
  const bool has_exited = error_number == EPIPE || error_number == ECONNRESET;
  throw std::system_error(error_number, std::generic_category(),
                          has_exited ? "the fork server has exited" : "cannot fork a worker");
}

}  // namespace

void ForkServer::request_worker(const StringList& environment,
                                const std::array<int, 4>& descriptors) const {
  std::string text = dump_json(environment);
  iovec payload{text.data(), text.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(descriptors))> control{};
  msghdr message{.msg_iov = &payload,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
  auto* header = reinterpret_cast<cmsghdr*>(control.data());
  header->cmsg_len = CMSG_LEN(sizeof(descriptors));
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  std::memcpy(&control[CMSG_LEN(0)], descriptors.data(), sizeof(descriptors));
  if (sendmsg(socket, &message, MSG_NOSIGNAL) < 0) throw_fork_server_error(errno);
}

pid_t ForkServer::read_process_id(int status_pipe) const {
  const int result = is_in_process ? 0 : read_status_value(status_pipe, -EPIPE);
  if (result < 0) throw_fork_server_error(-result);
  return result;
}

int ForkServer::read_wait_status(int status_pipe) {
  return read_status_value(status_pipe, SIGKILL);
}

}  // namespace lehr

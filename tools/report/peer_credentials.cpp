#include "tools/report/peer_credentials.h"

#include <fmt/format.h>

#include <fstream>
#include <iterator>
#include <sstream>
#include <vector>

namespace lehr {
namespace {

// Column indices in /proc/net/tcp and /proc/net/tcp6.
constexpr std::size_t kLocalAddressColumn = 1;
constexpr std::size_t kRemoteAddressColumn = 2;
constexpr std::size_t kUidColumn = 7;
constexpr std::size_t kInodeColumn = 9;

/// Formats an IPv4 endpoint as /proc/net/tcp does.
std::string format_endpoint(const boost::asio::ip::tcp::endpoint& endpoint) {
  return fmt::format("{:08X}:{:04X}", htonl(endpoint.address().to_v4().to_uint()), endpoint.port());
}

}  // namespace

std::optional<uid_t> get_peer_uid(const boost::asio::ip::tcp::socket& socket) {
  const std::string peer = format_endpoint(socket.remote_endpoint());
  const std::string server = format_endpoint(socket.local_endpoint());
  // An IPv6 socket can connect through the IPv4-mapped address ::ffff:127.0.0.1.
  for (const auto& [path, prefix] :
       {std::pair("/proc/net/tcp", ""), std::pair("/proc/net/tcp6", "0000000000000000FFFF0000")}) {
    std::ifstream table(path);
    for (std::string line; std::getline(table, line);) {
      std::istringstream fields(line);
      const std::vector<std::string> row(std::istream_iterator<std::string>(fields), {});
      // A closed socket has inode 0, and is listed with root's UID.
      if (row.at(kLocalAddressColumn) == prefix + peer &&
          row.at(kRemoteAddressColumn) == prefix + server && row.at(kInodeColumn) != "0")
        return std::stoul(row[kUidColumn]);
    }
  }
  return std::nullopt;
}

}  // namespace lehr

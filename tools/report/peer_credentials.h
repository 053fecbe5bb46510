// Identifies the user at the other end of a loopback TCP connection.
#pragma once

#include <sys/types.h>

#include <boost/asio/ip/tcp.hpp>
#include <optional>

namespace lehr {

/// Returns the owner of the peer's socket according to /proc/net/tcp and /proc/net/tcp6, or
/// std::nullopt if the peer has closed it.
std::optional<uid_t> get_peer_uid(const boost::asio::ip::tcp::socket& socket);

}  // namespace lehr

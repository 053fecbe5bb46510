#include "tools/report/server.h"

#include <fmt/format.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

#include "tools/report/data.h"
#include "tools/report/page.h"
#include "tools/report/peer_credentials.h"

namespace lehr {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using Tcp = asio::ip::tcp;
using HttpRequest = http::request<http::empty_body>;
using HttpResponse = http::response<http::string_body>;

constexpr int kDefaultPort = 8470;
constexpr std::chrono::seconds kTimeout(30);

HttpResponse make_response(http::status status, std::string body,
                           std::string_view content_type = "text/plain") {
  HttpResponse response(status, 11, std::move(body));
  response.set(http::field::content_type, fmt::format("{}; charset=utf-8", content_type));
  response.set(http::field::cache_control, "no-store");
  response.set("X-Content-Type-Options", "nosniff");
  response.set("X-Frame-Options", "DENY");
  response.keep_alive(false);
  response.prepare_payload();
  return response;
}

/// Checking the Host header prevents DNS rebinding, by which a web page could read the study. The
/// port is ignored, because a tunnel can change it.
bool is_loopback_host(std::string_view host) {
  const std::size_t port_separator = host.find(':', host.starts_with('[') ? host.find(']') : 0);
  return contains({"localhost", "127.0.0.1", "[::1]"}, fold_case(host.substr(0, port_separator)));
}

class RequestHandler {
 public:
  RequestHandler(fs::path study_directory, bool include_logs)
      : study_directory_(std::move(study_directory)), include_logs_(include_logs) {}

  HttpResponse handle_request(const HttpRequest& request, const Tcp::socket& socket) const try {
    // Root is allowed: it can read the study's files anyway, and it relays the port under WSL.
    if (const auto uid = get_peer_uid(socket); uid != geteuid() && uid != 0U)
      return make_response(http::status::forbidden, "this server belongs to another user\n");
    if (!is_loopback_host(request[http::field::host])) {
      return make_response(http::status::forbidden,
                           "the Host header must be localhost, 127.0.0.1 or [::1]\n");
    }
    if (request.method() != http::verb::get)
      return make_response(http::status::method_not_allowed, "only GET is supported\n");
    if (request.target() == "/")
      return make_response(http::status::ok, render_report({}), "text/html");
    if (request.target() != "/data")
      return make_response(http::status::not_found, "not found; the report is at /\n");

    StudyReader reader(study_directory_);
    const std::string etag =
        fmt::format("\"{}-{}\"", reader.read_study().elapsed_seconds, reader.has_runner());
    if (request[http::field::if_none_match] == etag)
      return make_response(http::status::not_modified, "");
    HttpResponse response = make_response(
        http::status::ok, dump_json(build_report_data(reader, include_logs_)), "application/json");
    response.set(http::field::etag, etag);
    return response;
  } catch (const std::exception& error) {
    return make_response(http::status::service_unavailable, error.what());
  }

 private:
  fs::path study_directory_;
  bool include_logs_;
};

/// Serves one request. It is owned by the completion handler of its pending operation.
struct HttpConnection {
  boost::beast::tcp_stream stream;
  boost::beast::flat_buffer buffer;
  HttpRequest request;
  HttpResponse response;
};

void serve_connection(Tcp::socket socket, const RequestHandler& handler) {
  const auto connection =
      std::make_shared<HttpConnection>(boost::beast::tcp_stream(std::move(socket)));
  const auto on_read = [&handler, connection](auto error, auto /*byte_count*/) {
    if (error == boost::beast::error::timeout || error == http::error::end_of_stream) return;
    connection->response =
        error ? make_response(http::status::bad_request, error.message())
              : handler.handle_request(connection->request, connection->stream.socket());
    connection->stream.expires_after(kTimeout);
    http::async_write(connection->stream, connection->response, [connection](auto, auto) {});
  };
  connection->stream.expires_after(kTimeout);
  http::async_read(connection->stream, connection->buffer, connection->request, on_read);
}

void accept_connections(Tcp::acceptor& acceptor, const RequestHandler& handler) {
  acceptor.async_accept([&](auto error, Tcp::socket socket) {
    accept_connections(acceptor, handler);
    if (!error) serve_connection(std::move(socket), handler);
  });
}

Tcp::acceptor make_acceptor(asio::io_context& io, std::optional<int> port) try {
  return {io, Tcp::endpoint(asio::ip::address_v4::loopback(), port.value_or(kDefaultPort))};
} catch (const boost::system::system_error& error) {
  if (!port) return make_acceptor(io, 0);
  throw InputError(fmt::format("cannot listen on port {}: {}", *port, error.code().message()));
}

}  // namespace

void serve_report(const fs::path& study_directory, std::optional<int> port, bool include_logs,
                  const std::function<void(const std::string& url)>& on_listening) {
  StudyReader(study_directory).read_study();  // Throws if there is no study.
  const RequestHandler handler(study_directory, include_logs);
  asio::io_context io(1);
  asio::signal_set signals(io, SIGINT, SIGTERM);
  signals.async_wait([&](auto /*error*/, int /*signal*/) { io.stop(); });
  Tcp::acceptor acceptor = make_acceptor(io, port);
  accept_connections(acceptor, handler);
  on_listening(fmt::format("http://127.0.0.1:{}/", acceptor.local_endpoint().port()));
  io.run();
}

}  // namespace lehr

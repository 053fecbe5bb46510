#include "studies/process/child_process.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/process/v2/process.hpp>
#include <boost/process/v2/start_dir.hpp>
#include <boost/process/v2/stdio.hpp>
#include <csignal>
#include <system_error>
#include <utility>

#include "studies/process/child_initializer.h"
#include "studies/process/executable_lookup.h"
#include "studies/process/line_splitter.h"

namespace lehr {
namespace {

namespace asio = boost::asio;
namespace bp = boost::process::v2;
using boost::system::error_code;
using Descriptor = asio::posix::stream_descriptor;

// The capacity of a pipe, so that one read drains it.
constexpr std::size_t kReadBufferBytes = 1 << 16;
// A daemon that left the process group could keep writing indefinitely after the child exits.
constexpr int kMaxReadsAfterExit = 64;
// The delay between SIGTERM and SIGKILL.
constexpr std::chrono::seconds kLauncherGracePeriod(5);

/// Assigns one end of a new pipe to `parent_end` and returns the child's end.
Descriptor open_pipe(Descriptor& parent_end, bool parent_reads) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category());
  parent_end.assign(ends[parent_reads ? 0 : 1]);
  parent_end.non_blocking(true);
  return {parent_end.get_executor(), ends[parent_reads ? 1 : 0]};
}

void close_pipe(Descriptor& pipe) {
  error_code ignored;
  std::ignore = pipe.close(ignored);
}

/// Reads without blocking. Closes the pipe at end-of-file or on an error.
std::string read_available(Descriptor& pipe) {
  if (!pipe.is_open()) return "";
  std::array<char, kReadBufferBytes> buffer;  // NOLINT(*-member-init): read_some fills it.
  error_code error;
  const std::size_t size = pipe.read_some(asio::buffer(buffer), error);
  if (error && error != asio::error::would_block) close_pipe(pipe);
  return {buffer.data(), size};
}

}  // namespace

/// Kept alive by its pending asynchronous operations, which may outlive the ChildProcess.
class ChildProcess::Impl : public std::enable_shared_from_this<Impl> {
 public:
  Impl(ProcessContext context, Handlers handlers, Role role)
      : reaper_(context.reaper),
        fork_server_(role == Role::program ? context.fork_server : nullptr),
        handlers_(std::move(handlers)),
        is_launcher_(role == Role::launcher),
        stdin_(*context.io),
        stdout_(*context.io),
        stderr_(*context.io),
        status_pipe_(*context.io),
        process_(*context.io),
        kill_timer_(*context.io) {}

  int get_process_tag() const { return process_tag_; }

  void start_process(const ProcessSpec& spec) {
    static const rlimit original_file_limit = raise_open_file_limit();
    Descriptor child_stdin = open_pipe(stdin_, /*parent_reads=*/false);
    Descriptor child_stdout = open_pipe(stdout_, /*parent_reads=*/true);
    Descriptor child_stderr = spec.merges_stderr ? Descriptor(stderr_.get_executor())
                                                 : open_pipe(stderr_, /*parent_reads=*/true);
    StringList environment = spec.environment;
    if (!is_launcher_) environment.push_back(reaper_->make_environment_entry(process_tag_));
    const std::array streams{child_stdin.native_handle(), child_stdout.native_handle(),
                             (spec.merges_stderr ? child_stdout : child_stderr).native_handle()};
    if (fork_server_ != nullptr) {
      fork_worker(environment, streams);
    } else {
      execute_program(spec, streams,
                      ChildInitializer(std::move(environment), original_file_limit,
                                       is_launcher_ ? SIGTERM : SIGKILL));
    }
    if (group_id_ > 0) reaper_->register_process(process_tag_, group_id_, fork_server_ != nullptr);
    if (!spec.has_stdin) close_stdin();
    await_output(stdout_);
    await_output(stderr_);
  }

  void send(std::string_view text) {
    queued_input_ += text;
    if (!input_in_flight_.empty() || queued_input_.empty() || !stdin_.is_open()) return;
    input_in_flight_ = std::exchange(queued_input_, "");
    asio::async_write(stdin_, asio::buffer(input_in_flight_),
                      [self = shared_from_this()](error_code /*error*/, std::size_t /*size*/) {
                        self->input_in_flight_.clear();
                        self->send("");
                      });
  }

  void close_stdin() { close_pipe(stdin_); }

  void signal_group(int signal_number) const {
    if (group_id_ > 0) ::kill(-group_id_, signal_number);
  }

  void kill_group() {
    if (fork_server_ != nullptr && fork_server_->is_in_process) close_stdin();
    signal_group(is_launcher_ ? SIGTERM : SIGKILL);
    if (!is_launcher_ || group_id_ == 0) return;
    kill_timer_.expires_after(kLauncherGracePeriod);
    kill_timer_.async_wait([self = shared_from_this()](error_code error) {
      if (!error) self->signal_group(SIGKILL);
    });
  }

  void kill_and_disconnect() {
    kill_group();
    is_disconnected_ = true;
    close_stdin();
  }

 private:
  void execute_program(const ProcessSpec& spec, const std::array<int, 3>& streams,
                       const ChildInitializer& initializer) {
    const StringList& arguments = spec.arguments;
    process_ = bp::process(stdin_.get_executor(),
                           find_program(arguments.at(0), spec.working_directory).string(),
                           StringList(arguments.begin() + 1, arguments.end()),
                           bp::process_start_dir(spec.working_directory.string()),
                           bp::process_stdio{streams[0], streams[1], streams[2]}, initializer);
    group_id_ = process_.id();
    process_.async_wait([self = shared_from_this()](error_code /*error*/, int /*code*/) {
      self->on_exit(self->process_.native_exit_code());
    });
  }

  void fork_worker(const StringList& environment, const std::array<int, 3>& streams) {
    fork_server_->request_worker(environment,
                                 {streams[0], streams[1], streams[2],
                                  open_pipe(status_pipe_, /*parent_reads=*/true).native_handle()});
    group_id_ = fork_server_->read_process_id(status_pipe_.native_handle());
    status_pipe_.async_wait(
        Descriptor::wait_read, [self = shared_from_this()](error_code /*error*/) {
          self->on_exit(ForkServer::read_wait_status(self->status_pipe_.native_handle()));
        });
  }

  void await_output(Descriptor& pipe) {
    if (!pipe.is_open()) return;
    pipe.async_wait(Descriptor::wait_read, [self = shared_from_this(), &pipe](error_code error) {
      if (error) return;
      self->read_output();
      self->await_output(pipe);
    });
  }

  /// Reads stdout before stderr but delivers stderr first, which gives the order that
  /// Handlers::on_stderr guarantees. Returns whether either pipe had data.
  bool read_output() {
    const std::string stdout_chunk = read_available(stdout_);
    const std::string stderr_chunk = read_available(stderr_);
    if (!stderr_chunk.empty() && !is_disconnected_) handlers_.on_stderr(stderr_chunk);
    stdout_splitter_.add_chunk(stdout_chunk, std::bind_front(&Impl::deliver_line, this));
    return !stdout_chunk.empty() || !stderr_chunk.empty();
  }

  void deliver_line(std::string_view line) const {
    if (!is_disconnected_) handlers_.on_stdout_line(line);
  }

  void on_exit(int status) {
    signal_group(SIGKILL);
    if (group_id_ > 0) reaper_->unregister_process(process_tag_, std::exchange(group_id_, 0));
    kill_timer_.cancel();
    for (int read_count = 0; read_count < kMaxReadsAfterExit && read_output();) ++read_count;
    stdout_splitter_.flush(std::bind_front(&Impl::deliver_line, this));
    for (Descriptor* pipe : {&stdin_, &stdout_, &stderr_, &status_pipe_}) close_pipe(*pipe);
    if (std::exchange(is_disconnected_, true)) return;
    handlers_.on_exit(WIFSIGNALED(status) ? ExitStatus{.signal = WTERMSIG(status)}
                                          : ExitStatus{.code = WEXITSTATUS(status)});
  }

  ProcessReaper* reaper_;
  int process_tag_ = reaper_->allocate_process_tag();
  const ForkServer* fork_server_;
  Handlers handlers_;
  bool is_launcher_;
  Descriptor stdin_;
  Descriptor stdout_;
  Descriptor stderr_;
  Descriptor status_pipe_;  // Replaces `process_` for a worker of `fork_server_`.
  bp::process process_;
  asio::steady_timer kill_timer_;
  pid_t group_id_ = 0;  // 0 before the start, after the exit, and for an in-process worker.
  bool is_disconnected_ = false;  // No handler may be called.
  LineSplitter stdout_splitter_;
  std::string input_in_flight_;
  std::string queued_input_;
};

ChildProcess::ChildProcess(ProcessContext context, const ProcessSpec& spec, Handlers handlers,
                           Role role)
    : impl_(std::make_shared<Impl>(context, std::move(handlers), role)) {
  impl_->start_process(spec);
}

ChildProcess::~ChildProcess() try { impl_->kill_and_disconnect(); } catch (const std::exception&) {
  return;  // Only the timer can throw here; the reaper then kills the process.
}
void ChildProcess::send(std::string_view text) { impl_->send(text); }
void ChildProcess::close_stdin() { impl_->close_stdin(); }
void ChildProcess::terminate() { impl_->signal_group(SIGTERM); }
void ChildProcess::kill() { impl_->kill_group(); }
int ChildProcess::get_process_tag() const { return impl_->get_process_tag(); }

}  // namespace lehr

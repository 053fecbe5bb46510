// Implements trainers/cuda/runtime.h on the host, with faults that the tests can inject.
//
// EMULATED_GPUS          the bytes of each GPU, separated by commas; by default one of 8 GB
// EMULATED_DRIVER_ERROR  the message with which the driver fails
// EMULATED_FAULT         `mismatch`, `lost` or `crash`: what happens to a training step
// EMULATED_FAULT_BATCH   limits the fault to steps of this batch size
// EMULATED_LOG           a file that receives a line "GPU STREAMS BYTES" for each stream and
// program
#include "trainers/cuda/runtime.h"

#include <fmt/format.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include "base/text.h"
#include "tests/emulator/kernels.h"

namespace lehr::cuda {
namespace {

std::atomic<std::size_t> allocated_bytes = 0;
std::atomic<int> stream_count = 0;
std::atomic<bool> is_lost = false;
std::atomic<std::uint64_t> next_seed = 0;

struct EmulatedStream {
  explicit EmulatedStream(int index) : device(index) { ++stream_count; }
  EmulatedStream(const EmulatedStream&) = delete;
  EmulatedStream& operator=(const EmulatedStream&) = delete;
  ~EmulatedStream() { --stream_count; }

  int device;
  double capacity_bytes = 0;
};
thread_local std::unique_ptr<EmulatedStream> stream;

std::string get_variable(const char* name, const char* default_value = "") {
  const char* value = std::getenv(name);
  return value != nullptr ? value : default_value;
}

StringList get_capacities() { return split(get_variable("EMULATED_GPUS", "8e9"), ','); }

void log_usage() {
  if (const std::string path = get_variable("EMULATED_LOG"); !path.empty()) {
    std::ofstream(path, std::ios::app)
        << fmt::format("{} {} {}\n", stream->device, stream_count.load(), allocated_bytes.load());
  }
}

template <typename T>
T* find_task(Schedule& schedule) {
  for (PackedTask& task : schedule.tasks) {
    if (std::cmp_equal(task.kind, Task(T()).index()))
      return reinterpret_cast<T*>(task.bytes.data());
  }
  return nullptr;
}

class EmulatedProgram final : public Program {
 public:
  explicit EmulatedProgram(Schedule schedule) : schedule_(std::move(schedule)) {
    auto* loss = find_task<CrossEntropy>(schedule_);
    const std::string batch_size = get_variable("EMULATED_FAULT_BATCH");
    if (loss == nullptr) return;
    if (batch_size.empty() || batch_size == std::to_string(loss->targets.batch_size))
      fault_ = get_variable("EMULATED_FAULT");
    if (fault_ == "mismatch") --loss->targets.batch_size;
    log_usage();
  }

  void run(int repeat_count) override {
    if (fault_ == "crash") std::abort();
    if (fault_ == "lost") is_lost = true;
    synchronize();
    // A new order each time: results must not depend on it.
    Random random(next_seed++);
    for (int i = 0; i < repeat_count; ++i) {
      for (const Phase& phase : schedule_.phases) emulator::run_phase(schedule_, phase, random);
    }
  }

 private:
  Schedule schedule_;
  std::string fault_;
};

}  // namespace

void check_driver() {
  const std::string message = get_variable("EMULATED_DRIVER_ERROR");
  if (!message.empty()) throw GpuError(message);
}

int count_devices() { return static_cast<int>(get_capacities().size()); }

void select_device(int index) {
  stream = std::make_unique<EmulatedStream>(index);
  stream->capacity_bytes = std::stod(get_capacities().at(index));
  log_usage();
}

GpuStatus get_device_status() {
  return {"host emulator", stream->capacity_bytes - static_cast<double>(allocated_bytes)};
}

void trim_memory() {}

void synchronize() {
  if (is_lost) throw GpuError("the emulated device is lost");
}

std::shared_ptr<void> allocate_bytes(std::size_t byte_count) {
  const std::size_t total_bytes = allocated_bytes += byte_count;
  if (static_cast<double>(total_bytes) > stream->capacity_bytes) {
    allocated_bytes -= byte_count;
    throw GpuOutOfMemory("the emulated device is out of memory");
  }
  return {std::calloc(byte_count, 1), [byte_count](void* data) {
            allocated_bytes -= byte_count;
            std::free(data);
          }};
}

void clear_bytes(void* destination, std::size_t byte_count) {
  std::memset(destination, 0, byte_count);
}

void upload_bytes(void* destination, std::span<const std::byte> source) {
  std::memcpy(destination, source.data(), source.size());
}

void download_bytes(std::span<std::byte> destination, const void* source) {
  std::memcpy(destination.data(), source, destination.size());
}

std::unique_ptr<Program> make_program(const Schedule& schedule, LaunchMode /*mode*/) {
  return std::make_unique<EmulatedProgram>(schedule);
}

}  // namespace lehr::cuda

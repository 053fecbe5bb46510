// The CUDA runtime calls that the trainer needs. The tests link a host emulator instead.
//
// Each thread works in its own stream, which select_device() creates and which ends with the
// thread. Failures throw GpuError, or GpuOutOfMemory.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "trainers/cuda/options.h"
#include "trainers/cuda/scheduler.h"
#include "trainers/gpu/gpu.h"

namespace lehr::cuda {

/// Implements check_gpu_driver().
void check_driver();
/// Returns at least 1, or throws with the driver's message.
int count_devices();
/// Throws if the kernels cannot run on that device.
void select_device(int index);
GpuStatus get_device_status();
/// Returns the memory of freed buffers to the driver.
void trim_memory();

/// Waits for the stream.
void synchronize();

/// Zero-filled. The last owner must be a thread that has selected the device.
std::shared_ptr<void> allocate_bytes(std::size_t byte_count);
void clear_bytes(void* destination, std::size_t byte_count);
/// Asynchronous, but `source` may be reused at once.
void upload_bytes(void* destination, std::span<const std::byte> source);
/// Waits for the stream.
void download_bytes(std::span<std::byte> destination, const void* source);

/// An array in device memory. Copies share it.
template <typename T>
class DeviceArray {
 public:
  DeviceArray() = default;
  explicit DeviceArray(std::size_t size) : memory_(allocate_bytes(size * sizeof(T))), size_(size) {}
  explicit DeviceArray(std::span<const T> values) : DeviceArray(values.size()) { upload(values); }

  T* data() const { return static_cast<T*>(memory_.get()); }
  std::size_t size() const { return size_; }

  void clear() const { clear_bytes(data(), size_ * sizeof(T)); }
  void upload(std::span<const T> values, std::size_t offset = 0) const {
    upload_bytes(data() + offset, std::as_bytes(values));
  }
  std::vector<T> download() const {
    std::vector<T> values(size_);
    download_bytes(std::as_writable_bytes(std::span(values)), data());
    return values;
  }

 private:
  std::shared_ptr<void> memory_;
  std::size_t size_ = 0;
};

/// A Schedule that is ready to run on the device.
class Program {
 public:
  Program() = default;
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  virtual ~Program() = default;

  /// Enqueues the schedule `repeat_count` times.
  virtual void run(int repeat_count) = 0;
};

std::unique_ptr<Program> make_program(const Schedule& schedule, LaunchMode mode);

inline void run_once(std::span<const LabeledTask> tasks) {
  make_program(make_schedule(tasks), LaunchMode::graph)->run(1);
}

}  // namespace lehr::cuda

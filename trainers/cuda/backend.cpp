// The GPU back end of the fused CUDA kernels.
#include "trainers/cuda/network.h"

namespace lehr {
namespace {

class CudaGpu final : public Gpu {
 public:
  explicit CudaGpu(int index) : index_(index), cache_(cuda::get_device_status().free_bytes) {}

  void attach_thread() override { cuda::select_device(index_); }
  GpuStatus get_status() override { return cuda::get_device_status(); }

  std::unique_ptr<Network> make_network(const TrainingTask& task, const Weights& weights,
                                        Precision precision) override {
    return std::make_unique<cuda::CudaNetwork>(
        task, weights, cache_, cuda::KernelOptions{.is_precise = precision == Precision::float32});
  }

  void release_memory() override {
    cache_.clear_unused();
    cuda::trim_memory();
  }

  bool is_healthy() override try {
    cuda::synchronize();
    return true;
  } catch (const GpuError&) {
    return false;
  }

 private:
  int index_;
  cuda::DeviceExampleCache cache_;
};

}  // namespace

void check_gpu_driver() { cuda::check_driver(); }

int count_gpus() { return cuda::count_devices(); }

std::unique_ptr<Gpu> open_gpu(int index) {
  cuda::select_device(index);
  return std::make_unique<CudaGpu>(index);
}

}  // namespace lehr

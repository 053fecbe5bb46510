// A network's examples in device memory.
#pragma once

#include "trainers/cuda/runtime.h"
#include "trainers/gpu/example_cache.h"

namespace lehr::cuda {

struct DeviceExamples {
  DeviceArray<float> inputs;  ///< [example][example_size]
  DeviceArray<int> labels;
};

using DeviceExampleCache = ExampleCache<DeviceExamples>;

/// Raw windows and wavelet packets are computed on the device, including augmentation, and a few
/// are compared with the CPU's: a mismatch throws GpuError. Other features are computed on the CPU
/// and uploaded.
DeviceExamples make_device_examples(const Examples& examples, std::size_t example_size);

}  // namespace lehr::cuda

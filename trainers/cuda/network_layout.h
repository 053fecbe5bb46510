// Lays a network's layers out in device memory.
#pragma once

#include <optional>

#include "trainers/cuda/image.h"
#include "trainers/cuda/runtime.h"

namespace lehr::cuda {

/// Owns device buffers that tasks refer to by pointer.
class BufferSet {
 public:
  /// Zero-filled. Throws GpuOutOfMemory if `size` exceeds the range of a task's offsets.
  float* allocate(std::int64_t size);

 private:
  std::vector<DeviceArray<float>> buffers_;
};

/// The input or output of a layer. All of its buffers have the layout of `image`.
struct Tensor {
  Image image;
  float* values = nullptr;
  float* gradient = nullptr;    ///< Null for the network's input.
  float* normalized = nullptr;  ///< Only after batch norm.
  bool has_relu = false;
};

/// Trainable values, followed by the solver's two moments.
struct Parameters {
  float* data = nullptr;
  int value_count = 0;
};

/// A convolution, or a dense layer as the convolution whose kernel covers its input.
struct LinearLayer {
  Convolution spec;
  bool is_dense = false;
  Tensor input;
  Tensor product;  ///< The same as `output` unless has_activation_task().
  Tensor output;
  /// [kernel y, kernel x, padded channel][padded filter]; without batch norm, then a row of biases.
  Parameters weights;
  // With batch norm; see Activation.
  Parameters affine;
  float* running_statistics = nullptr;
  float* batch_statistics = nullptr;

  /// Otherwise the GEMM's epilogue does all the work.
  bool has_activation_task() const { return spec.batch_norm || spec.pool.get_area() > 1; }
  int get_patch_size() const { return spec.kernel.get_area() * input.image.channel_stride; }
  int get_filter_stride() const { return round_up(spec.filter_count, kVectorSize); }
  /// The padding of the convolution that computes the input gradient.
  Extent get_gradient_border() const {
    return {spec.kernel.height - 1 - spec.padding.height,
            spec.kernel.width - 1 - spec.padding.width};
  }
};

struct CapsuleLayer {
  Capsules spec;
  Parameters weights;
};

/// Where an array of Weights is stored.
struct ArrayBinding {
  std::string name;
  Parameters storage;  ///< value_count is 0 if the array is not trained.
  IndexMap offsets;
};

struct NetworkLayout {
  NetworkLayout(Architecture network, int batch_size);

  Architecture architecture;
  std::vector<LinearLayer> layers;
  std::optional<CapsuleLayer> capsules;
  std::vector<LinearLayer> decoder;
  std::vector<ArrayBinding> bindings;
  BufferSet buffers;
};

}  // namespace lehr::cuda

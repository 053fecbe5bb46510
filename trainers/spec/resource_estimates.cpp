#include "trainers/spec/resource_estimates.h"

namespace lehr {
namespace {

constexpr double kWorkspaceBytes = 16 << 20;
// The passes over an activation and the update of a weight are memory-bound. Each takes about as
// long as this many multiply-accumulate operations (MACs).
constexpr double kMacsPerActivation = 30;
constexpr double kMacsPerWeightUpdate = 30;

struct NetworkSize {
  double weight_count = 0;
  double activation_count = 0;  // Per example.
  double mac_count = 0;         // Per example, in the forward pass.

  explicit NetworkSize(const Architecture& architecture) {
    for (const Layer& layer : architecture.layers) std::visit(*this, layer);
    for (const Dense& layer : architecture.decoder) (*this)(layer);
  }

  void operator()(const Convolution& layer) {
    weight_count += layer.get_weight_count();
    activation_count += layer.get_convolved_shape().get_element_count();
    mac_count += 1.0 * layer.get_convolved_shape().get_pixel_count() * layer.get_weight_count();
  }
  void operator()(const Dense& layer) {
    weight_count += 1.0 * layer.input_count * layer.output_count;
    activation_count += layer.output_count;
    mac_count += 1.0 * layer.input_count * layer.output_count;
  }
  void operator()(const Capsules& layer) {
    const double prediction_size =
        1.0 * layer.primary_count * layer.class_count * layer.capsule_size;
    weight_count += prediction_size * Capsules::kPrimarySize;
    activation_count += prediction_size;
    mac_count += prediction_size * Capsules::kPrimarySize;
  }
};

}  // namespace

double estimate_gpu_bytes(const Architecture& architecture, int batch_size,
                          std::size_t window_count) {
  const NetworkSize size(architecture);
  // Each weight also has two solver moments and partial gradients. Each activation also has a
  // padded copy and gradients.
  const double float_count =
      6 * size.weight_count + 6.0 * batch_size * size.activation_count +
      static_cast<double>(window_count) * architecture.input.get_element_count();
  return sizeof(float) * float_count + kWorkspaceBytes;
}

double estimate_window_cost(const Architecture& architecture, int batch_size) {
  const NetworkSize size(architecture);
  return size.mac_count + kMacsPerActivation * size.activation_count +
         kMacsPerWeightUpdate * size.weight_count / batch_size;
}

}  // namespace lehr

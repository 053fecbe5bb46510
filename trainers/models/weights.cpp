#include "trainers/models/weights.h"

#include <cmath>
#include <numbers>
#include <numeric>

#include "base/random.h"

namespace lehr {
namespace {

class WeightInitializer {
 public:
  explicit WeightInitializer(std::uint64_t seed) : random_(seed, RandomStream::weights) {}

  void operator()(const Convolution& layer) {
    const double bound = 1 / std::sqrt(layer.kernel.get_area() * layer.input.channels);
    add_uniform_array(
        layer.name + ".weight",
        {layer.kernel.height, layer.kernel.width, layer.input.channels, layer.filter_count}, 0,
        bound);
    add_uniform_array(layer.name + ".bias", {layer.filter_count}, 0, layer.batch_norm ? 0 : bound);
    if (!layer.batch_norm) return;
    add_uniform_array(layer.name + ".gain", {layer.filter_count}, 1, 0);
    add_uniform_array(layer.name + ".mean", {layer.filter_count}, 0, 0);
    add_uniform_array(layer.name + ".variance", {layer.filter_count}, 1, 0);
  }

  void operator()(const Dense& layer) {
    const double bound = 1 / std::sqrt(layer.input_count);
    add_uniform_array(layer.name + ".weight", {layer.output_count, layer.input_count}, 0, bound);
    add_uniform_array(layer.name + ".bias", {layer.output_count}, 0, bound);
  }

  void operator()(const Capsules& layer) {
    add_uniform_array(
        layer.name + ".weight",
        {layer.primary_count, layer.class_count, layer.capsule_size, Capsules::kPrimarySize}, 0,
        0.01 * std::numbers::sqrt3);
  }

  Weights release_weights() { return std::move(weights_); }

 private:
  void add_uniform_array(const std::string& name, const std::vector<std::int64_t>& shape,
                         double center, double bound) {
    std::vector<float> values(
        std::reduce(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies()));
    for (float& value : values)
      value = static_cast<float>(center + random_.sample_uniform(-bound, bound));
    weights_[name] = {shape, std::move(values)};
  }

  Random random_;
  Weights weights_;
};

}  // namespace

Weights initialize_weights(const Architecture& architecture, std::uint64_t seed) {
  WeightInitializer initializer(seed);
  for (const Layer& layer : architecture.layers) std::visit(initializer, layer);
  for (const Dense& layer : architecture.decoder) initializer(layer);
  return initializer.release_weights();
}

bool have_same_shapes(const Weights& left, const Weights& right) {
  return std::ranges::equal(left, right, [](const auto& a, const auto& b) {
    return a.first == b.first && a.second.shape == b.second.shape;
  });
}

bool is_trainable(const std::string& name) {
  return !name.ends_with(".mean") && !name.ends_with(".variance");
}

std::int64_t count_parameters(const Weights& weights) {
  std::int64_t count = 0;
  for (const auto& [name, array] : weights)
    count += is_trainable(name) ? std::ssize(array.values) : 0;
  return count;
}

}  // namespace lehr

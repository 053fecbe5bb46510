#include "trainers/cuda/network_layout.h"

#include <fmt/format.h>

#include <limits>

namespace lehr::cuda {
namespace {

Convolution to_convolution(const Dense& layer, Shape input) {
  return {.name = layer.name,
          .input = input,
          .filter_count = layer.output_count,
          .kernel = input.get_extent(),
          .batch_norm = false,
          .relu = layer.relu};
}

Image make_aligned_image(Shape shape, Extent padding = {0, 0}) {
  return {shape, round_up(shape.channels, kVectorSize), padding};
}

class LayoutBuilder {
 public:
  LayoutBuilder(NetworkLayout& layout, int batch_size)
      : layout_(&layout), batch_size_(batch_size) {}

  void add_layers() {
    const Architecture& architecture = layout_->architecture;
    const Image image{architecture.input, architecture.input.channels, get_input_padding(0)};
    Tensor input{image, allocate_images(image)};
    for (std::size_t i = 0; i < architecture.layers.size(); ++i) {
      const Layer& layer = architecture.layers[i];
      if (const auto* capsules = std::get_if<Capsules>(&layer)) {
        add_capsules(*capsules);
        continue;
      }
      const auto* dense = std::get_if<Dense>(&layer);
      const Convolution spec = dense != nullptr ? to_convolution(*dense, input.image.shape)
                                                : std::get<Convolution>(layer);
      input =
          layout_->layers
              .emplace_back(make_linear(spec, dense != nullptr, input, get_input_padding(i + 1)))
              .output;
    }
  }

  void add_decoder() {
    const std::vector<Dense>& decoder = layout_->architecture.decoder;
    if (decoder.empty()) return;
    Tensor input = make_tensor(make_aligned_image({1, 1, decoder[0].input_count}));
    for (const Dense& layer : decoder) {
      const Convolution spec = to_convolution(layer, input.image.shape);
      input = layout_->decoder.emplace_back(make_linear(spec, true, input, {0, 0})).output;
    }
  }

 private:
  Extent get_input_padding(std::size_t index) const {
    const std::vector<Layer>& layers = layout_->architecture.layers;
    const auto* spec = index < layers.size() ? std::get_if<Convolution>(&layers[index]) : nullptr;
    return spec != nullptr ? spec->padding : Extent{0, 0};
  }

  float* allocate_images(const Image& image) {
    const std::int64_t width = image.shape.width + 2 * image.padding.width;
    const std::int64_t height = image.shape.height + 2 * image.padding.height;
    const std::int64_t row_vectors = (width * image.channel_stride - 1) / kVectorSize + 1;
    return layout_->buffers.allocate(batch_size_ * height * row_vectors * kVectorSize);
  }

  Tensor make_tensor(const Image& image) {
    return {image, allocate_images(image), allocate_images(image)};
  }

  Parameters make_parameters(std::int64_t value_count) {
    return {layout_->buffers.allocate(3 * value_count), static_cast<int>(value_count)};
  }

  void bind(const std::string& name, Parameters storage, IndexMap offsets) {
    layout_->bindings.push_back({name, storage, offsets});
  }

  LinearLayer make_linear(const Convolution& spec, bool is_dense, const Tensor& input,
                          Extent output_padding) {
    LinearLayer layer{.spec = spec, .is_dense = is_dense, .input = input};
    const bool needs_border = !is_dense && input.gradient != nullptr;
    const Extent border = needs_border ? layer.get_gradient_border() : Extent{0, 0};
    if (!layer.has_activation_task()) {
      output_padding = {std::max(output_padding.height, border.height),
                        std::max(output_padding.width, border.width)};
    }
    layer.output = make_tensor(make_aligned_image(spec.get_output_shape(), output_padding));
    layer.output.has_relu = spec.relu;
    layer.product = layer.has_activation_task()
                        ? make_tensor(make_aligned_image(spec.get_convolved_shape(), border))
                        : layer.output;
    add_weights(layer);
    if (spec.batch_norm) add_batch_norm(layer);
    return layer;
  }

  void add_weights(LinearLayer& layer) {
    const Convolution& spec = layer.spec;
    const int filter_stride = layer.get_filter_stride();
    const int tap_stride = layer.input.image.channel_stride * filter_stride;
    layer.weights = make_parameters(
        std::int64_t{layer.get_patch_size() + (spec.batch_norm ? 0 : 1)} * filter_stride);
    const Dimension channels{spec.input.channels, filter_stride};
    bind(spec.name + ".weight", layer.weights,
         layer.is_dense ? make_index_map(0, 1, {spec.kernel.get_area(), tap_stride}, channels)
                        : make_index_map(0, tap_stride, channels, {spec.filter_count, 1}));
    if (!spec.batch_norm) {
      bind(spec.name + ".bias", layer.weights,
           make_index_map(layer.get_patch_size() * filter_stride, 1));
    }
  }

  void add_batch_norm(LinearLayer& layer) {
    const std::string& name = layer.spec.name;
    const int filter_stride = layer.get_filter_stride();
    layer.output.normalized = allocate_images(layer.output.image);
    layer.affine = make_parameters(2L * filter_stride);
    layer.running_statistics = layout_->buffers.allocate(2L * filter_stride);
    layer.batch_statistics = layout_->buffers.allocate(2L * filter_stride);
    bind(name + ".bias", layer.affine, make_index_map(0, 1));
    bind(name + ".gain", layer.affine, make_index_map(filter_stride, 1));
    bind(name + ".mean", {layer.running_statistics}, make_index_map(0, 1));
    bind(name + ".variance", {layer.running_statistics}, make_index_map(filter_stride, 1));
  }

  void add_capsules(const Capsules& spec) {
    const int stride =
        round_up(spec.capsule_size, CapsuleShape::kTileSize) * Capsules::kPrimarySize;
    const Parameters weights =
        make_parameters(std::int64_t{spec.primary_count} * spec.class_count * stride);
    layout_->capsules = {spec, weights};
    bind(spec.name + ".weight", weights,
         make_index_map(0, stride, {}, {spec.capsule_size * Capsules::kPrimarySize, 1}));
  }

  NetworkLayout* layout_;
  int batch_size_;
};

}  // namespace

float* BufferSet::allocate(std::int64_t size) {
  if (size > std::numeric_limits<int>::max()) {
    throw GpuOutOfMemory(
        fmt::format("an array of {} values exceeds the CUDA kernels' limit of 2^31", size));
  }
  return buffers_.emplace_back(static_cast<std::size_t>(size)).data();
}

NetworkLayout::NetworkLayout(Architecture network, int batch_size)
    : architecture(std::move(network)) {
  LayoutBuilder builder(*this, batch_size);
  builder.add_layers();
  builder.add_decoder();
}

}  // namespace lehr::cuda

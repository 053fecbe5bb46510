// The fused capsule layer: packs capsules into the block layout of kernels/routing.h and runs the
// routing iterations.
#include <numeric>

#include "trainers/fused/layer.h"
#include "trainers/kernels/gemm.h"
#include "trainers/kernels/routing.h"

namespace lehr {
namespace {

static_assert(kPrimaryCapsuleSize == Capsules::kPrimarySize);
constexpr auto kSquashEpsilon = static_cast<float>(Capsules::kEpsilon);
constexpr std::ptrdiff_t kPrimaryFloats = std::ptrdiff_t{kPrimaryCapsuleSize} * kCapsuleBlockSize;

/// Converts between a row-major [row_count][row_size] matrix and blocks of [value][lane], with one
/// row per lane. Lanes beyond the last row are not written.
struct BlockLayout {
  int row_count = 0;
  int row_size = 0;
  /// The distance between blocks, in floats.
  std::ptrdiff_t stride = std::ptrdiff_t{row_size} * kCapsuleBlockSize;

  int get_block_count() const { return (row_count + kCapsuleBlockSize - 1) / kCapsuleBlockSize; }

  void pack(const float* rows, float* packed) const {
    for (int row = 0; row < row_count; row += kCapsuleBlockSize, packed += stride) {
      transpose_matrix(rows + std::ptrdiff_t{row} * row_size, row_size,
                       std::min(kCapsuleBlockSize, row_count - row), row_size, packed,
                       kCapsuleBlockSize);
    }
  }

  void unpack(const float* packed, float* rows) const {
    for (int row = 0; row < row_count; row += kCapsuleBlockSize, packed += stride) {
      transpose_matrix(packed, kCapsuleBlockSize, row_size,
                       std::min(kCapsuleBlockSize, row_count - row),
                       rows + std::ptrdiff_t{row} * row_size, row_size);
    }
  }
};

class FusedCapsules final : public FusedLayer {
 public:
  FusedCapsules(Capsules layer, const Weights& weights, int max_batch_size)
      : layer_(std::move(layer)), max_batch_size_(max_batch_size) {
    const Buffer rows(weights.at(layer_.name + ".weight").values);
    weight_layout_.pack(rows.data(), weight_.values.data());
  }

  const float* forward(const float* input, int batch_size, bool /*is_training*/) override {
    for (std::ptrdiff_t example = 0; example < batch_size; ++example) {
      primary_layout_.pack(input + example * layer_.primary_count * kPrimaryCapsuleSize,
                           &raw_primaries_[example * kPrimaryFloats]);
    }
    for (int i = 0; i < block_count_; ++i) {
      squash_capsules(&raw_primaries_[get_primary_offset(i)], batch_size, kPrimaryCapsuleSize,
                      kSquashEpsilon, &primaries_[get_primary_offset(i)]);
    }
    std::ranges::fill(agreement_.as_span(), 0.0F);
    for (int iteration = 0; iteration < layer_.routing_iterations; ++iteration)
      run_iteration(batch_size);
    return output_.data();
  }

  float* backward(float* gradient, int batch_size, const OptimizerStep& step) override {
    const BlockLayout class_layout = make_class_layout(batch_size);
    class_layout.pack(gradient, packed_.data());
    backpropagate_squash(packed_sums_.data(), class_layout.get_block_count(), layer_.capsule_size,
                         kSquashEpsilon, packed_.data());
    class_layout.unpack(packed_.data(), gradient);

    for (int i = 0; i < block_count_; ++i) {
      float* primary_gradient = &raw_gradient_[get_primary_offset(i)];
      backpropagate_routing(make_routing_block(i, batch_size, true), row_classes_.data(), gradient,
                            scratch_.data(), primary_gradient);
      weight_.apply_update(step, scratch_.data(), i * weight_layout_.stride, weight_layout_.stride);
      backpropagate_squash(&raw_primaries_[get_primary_offset(i)], batch_size, kPrimaryCapsuleSize,
                           kSquashEpsilon, primary_gradient);
    }
    for (std::ptrdiff_t example = 0; example < batch_size; ++example) {
      primary_layout_.unpack(
          &raw_gradient_[example * kPrimaryFloats],
          &input_gradient_[example * layer_.primary_count * kPrimaryCapsuleSize]);
    }
    return input_gradient_.data();
  }

  std::vector<ParameterTensor*> get_parameters() override { return {&weight_}; }

  void export_weights(Weights& weights) const override {
    std::vector<float>& rows = weights.at(layer_.name + ".weight").values;
    rows.resize(static_cast<std::size_t>(weight_layout_.row_count) * weight_layout_.row_size);
    weight_layout_.unpack(weight_.values.data(), rows.data());
  }

 private:
  BlockLayout make_class_layout(int batch_size) const {
    return {batch_size * layer_.class_count, layer_.capsule_size};
  }
  std::ptrdiff_t get_primary_offset(int block) const { return block * primary_layout_.stride; }

  RoutingBlock make_routing_block(std::ptrdiff_t i, int batch_size, bool is_backward) {
    const std::ptrdiff_t block_size = weight_layout_.stride;
    return {.batch_size = batch_size,
            .class_count = layer_.class_count,
            .capsule_size = layer_.capsule_size,
            .weights = &weight_.values[i * block_size],
            .primaries = &primaries_[i * primary_layout_.stride],
            .couplings = &couplings_[i * max_batch_size_ * layer_.class_count * kCapsuleBlockSize],
            .prefetch = is_backward ? weight_.get_moments_to_prefetch(i * block_size, block_size)
                                    : weight_.get_values_to_prefetch(i * block_size, block_size)};
  }

  void run_iteration(int batch_size) {
    std::ranges::fill(lane_sums_.as_span(), 0.0F);
    for (int i = 0; i < block_count_; ++i) {
      run_routing_iteration(make_routing_block(i, batch_size, false), agreement_.data(),
                            lane_sums_.data(), scratch_.data());
    }
    const int value_count = batch_size * output_size_;
    for (std::ptrdiff_t i = 0; i < value_count; ++i) {
      const float* lanes = &lane_sums_[i * kCapsuleBlockSize];
      output_[i] = std::reduce(lanes, lanes + kCapsuleBlockSize);
    }
    const BlockLayout class_layout = make_class_layout(batch_size);
    class_layout.pack(output_.data(), packed_sums_.data());
    squash_capsules(packed_sums_.data(), class_layout.get_block_count(), layer_.capsule_size,
                    kSquashEpsilon, packed_.data());
    class_layout.unpack(packed_.data(), output_.data());
    for (int i = 0; i < value_count; ++i) agreement_[i] += output_[i];
  }

  Capsules layer_;
  std::ptrdiff_t max_batch_size_;
  int output_size_ = layer_.class_count * layer_.capsule_size;
  BlockLayout weight_layout_{layer_.primary_count, output_size_* kPrimaryCapsuleSize};
  // Packs one example's primary capsules. Each block holds its capsules for the whole batch.
  BlockLayout primary_layout_{layer_.primary_count, kPrimaryCapsuleSize,
                              max_batch_size_* kPrimaryFloats};
  int block_count_ = weight_layout_.get_block_count();
  Offsets row_classes_ = make_nested_offsets(make_strided_offsets(layer_.class_count, 1),
                                             make_strided_offsets(layer_.capsule_size, 0));
  ParameterTensor weight_{block_count_ * weight_layout_.stride};

  Buffer raw_primaries_{block_count_, primary_layout_.stride};  // Before the squash.
  Buffer primaries_{block_count_, primary_layout_.stride};
  Buffer raw_gradient_{block_count_, primary_layout_.stride};
  Buffer input_gradient_{block_count_, primary_layout_.stride};
  Buffer couplings_{block_count_ * max_batch_size_ * layer_.class_count, kCapsuleBlockSize};
  Buffer lane_sums_{max_batch_size_ * output_size_, kCapsuleBlockSize};
  Buffer agreement_{max_batch_size_, output_size_};
  Buffer output_{max_batch_size_, output_size_};
  Buffer packed_sums_{max_batch_size_ * layer_.class_count + kCapsuleBlockSize,
                      layer_.capsule_size};
  Buffer packed_{max_batch_size_ * layer_.class_count + kCapsuleBlockSize, layer_.capsule_size};
  Buffer scratch_{weight_layout_.stride};  // Predictions, or a block's weight gradient.
};

}  // namespace

std::unique_ptr<FusedLayer> make_fused_layer(const Capsules& layer, const Weights& weights,
                                             int max_batch_size) {
  return std::make_unique<FusedCapsules>(layer, weights, max_batch_size);
}

}  // namespace lehr

// The fused dense (fully connected) layer. Its weights can exceed the cache, so they are stored in
// blocks, in the order in which each pass reads them.
#include "trainers/fused/layer.h"
#include "trainers/kernels/activation.h"
#include "trainers/kernels/gemm.h"

namespace lehr {
namespace {

constexpr int kBlockInputs = 96;
constexpr int kBlockOutputs = 64;
static_assert(kBlockOutputs <= kBlockInputs,
              "offset tables of size kBlockInputs must also cover kBlockOutputs");

/// A rectangular block of the weight matrix, stored as [input][output].
struct WeightBlock {
  int first_input = 0;
  int input_count = 0;
  int first_output = 0;
  int output_count = 0;
  std::ptrdiff_t offset = 0;  ///< In the blocked weight array.

  int size() const { return input_count * output_count; }
};

std::vector<WeightBlock> split_into_blocks(const Dense& layer) {
  std::vector<WeightBlock> blocks;
  std::ptrdiff_t offset = 0;
  for (int output = 0; output < layer.output_count; output += kBlockOutputs) {
    for (int input = 0; input < layer.input_count; input += kBlockInputs) {
      blocks.push_back({input, std::min(kBlockInputs, layer.input_count - input), output,
                        std::min(kBlockOutputs, layer.output_count - output), offset});
      offset += blocks.back().size();
    }
  }
  return blocks;
}

class FusedDense final : public FusedLayer {
 public:
  FusedDense(const Dense& layer, const Weights& weights, int max_batch_size, bool is_first_layer)
      : layer_(layer),
        max_batch_size_(max_batch_size),
        is_first_layer_(is_first_layer),
        bias_(weights.at(layer.name + ".bias")) {
    std::ranges::fill(ones_.as_span(), 1.0F);
    const Buffer rows(weights.at(layer.name + ".weight").values);
    for (const WeightBlock& block : blocks_) {
      transpose_matrix(rows.data() + get_row_major_offset(block), layer.input_count,
                       block.output_count, block.input_count, &weight_.values[block.offset],
                       block.output_count);
    }
  }

  const float* forward(const float* input, int batch_size, bool /*is_training*/) override {
    // After the transposition, the row stride is small regardless of the number of inputs.
    transpose_matrix(input, layer_.input_count, batch_size, layer_.input_count,
                     x_transposed_.data(), padded_batch_size_);
    for (const WeightBlock& block : blocks_) {
      run_gemm({.a = &x_transposed_[std::ptrdiff_t{block.first_input} * padded_batch_size_],
                .a_rows = get_prefix(unit_offsets_, batch_size),
                .a_columns = get_prefix(batch_stride_offsets_, block.input_count),
                .b = &weight_.values[block.offset],
                .b_rows = get_block_row_offsets(block).data(),
                .c = &output_[block.first_output],
                .column_count = block.output_count,
                .c_stride = layer_.output_count,
                .accumulate = block.first_input > 0,
                .prefetch = weight_.get_values_to_prefetch(block.offset, block.size())});
    }
    apply_activation(make_activation_args(batch_size));
    return output_.data();
  }

  float* backward(float* gradient, int batch_size, const OptimizerStep& step) override {
    std::ranges::fill(bias_gradient_.as_span(), 0.0F);
    accumulate_activation_gradient(make_activation_args(batch_size), gradient, nullptr,
                                   bias_gradient_.data(), nullptr);
    bias_.apply_update(step, bias_gradient_.data());
    for (const WeightBlock& block : blocks_) {
      if (block.first_input == 0) {
        transpose_matrix(gradient + block.first_output, layer_.output_count, batch_size,
                         block.output_count, dz_transposed_.data(), padded_batch_size_);
        transpose_matrix(dz_transposed_.data(), padded_batch_size_, block.output_count, batch_size,
                         dz_.data(), block.output_count);
      }
      backpropagate_block(block, batch_size, step);
    }
    if (!is_first_layer_) {
      transpose_matrix(dx_transposed_.data(), padded_batch_size_, layer_.input_count, batch_size,
                       dx_.data(), layer_.input_count);
    }
    return dx_.data();
  }

  std::vector<ParameterTensor*> get_parameters() override { return {&weight_, &bias_}; }

  void export_weights(Weights& weights) const override {
    std::vector<float>& rows = weights.at(layer_.name + ".weight").values;
    rows.resize(weight_.values.size());
    for (const WeightBlock& block : blocks_) {
      transpose_matrix(weight_.values.data() + block.offset, block.output_count, block.input_count,
                       block.output_count, &rows[get_row_major_offset(block)], layer_.input_count);
    }
    copy_to_array(bias_.values, weights.at(layer_.name + ".bias"));
  }

 private:
  static std::span<const int> get_prefix(const Offsets& table, int count) {
    return std::span(table).first(count);
  }
  std::ptrdiff_t get_row_major_offset(const WeightBlock& block) const {
    return std::ptrdiff_t{block.first_output} * layer_.input_count + block.first_input;
  }
  const Offsets& get_block_row_offsets(const WeightBlock& block) const {
    return block.output_count == kBlockOutputs ? full_block_offsets_ : last_block_offsets_;
  }

  /// Adds the block's contribution to the input gradient, and then updates its weights.
  void backpropagate_block(const WeightBlock& block, int batch_size, const OptimizerStep& step) {
    const std::ptrdiff_t row_offset = std::ptrdiff_t{block.first_input} * padded_batch_size_;
    if (!is_first_layer_) {
      run_gemm({.a = &weight_.values[block.offset],
                .a_rows = get_prefix(get_block_row_offsets(block), block.input_count),
                .a_columns = get_prefix(unit_offsets_, block.output_count),
                .b = dz_transposed_.data(),
                .b_rows = batch_stride_offsets_.data(),
                .c = &dx_transposed_[row_offset],
                .column_count = round_up_to_vector(batch_size),
                .c_stride = padded_batch_size_,
                .accumulate = block.first_output > 0,
                .prefetch = weight_.get_moments_to_prefetch(block.offset, block.size())});
    }
    run_gemm({.a = &x_transposed_[row_offset],
              .a_rows = get_prefix(batch_stride_offsets_, block.input_count),
              .a_columns = get_prefix(unit_offsets_, batch_size),
              .b = dz_.data(),
              .b_rows = get_block_row_offsets(block).data(),
              .c = weight_gradient_.data(),
              .column_count = block.output_count,
              .prefetch = weight_.get_values_to_prefetch(block.offset, block.size())});
    weight_.apply_update(step, weight_gradient_.data(), block.offset, block.size());
  }

  /// The bias and the ReLU, applied in place.
  ActivationArgs make_activation_args(int batch_size) {
    return {.channel_count = layer_.output_count,
            .has_relu = layer_.relu,
            .z = output_.data(),
            .pooling = {get_prefix(output_row_offsets_, batch_size), get_prefix(unit_offsets_, 1)},
            .scale = ones_.data(),
            .shift = bias_.values.data(),
            .output = output_.data(),
            .selected_z = output_.data()};
  }

  Dense layer_;
  int max_batch_size_;
  bool is_first_layer_;
  int padded_batch_size_ = round_up_to_vector(max_batch_size_);
  std::vector<WeightBlock> blocks_ = split_into_blocks(layer_);
  ParameterTensor weight_{std::ptrdiff_t{layer_.input_count} * layer_.output_count};
  ParameterTensor bias_;

  int max_offset_count_ = std::max(max_batch_size_, kBlockInputs);
  Offsets unit_offsets_ = make_strided_offsets(max_offset_count_, 1);
  Offsets batch_stride_offsets_ = make_strided_offsets(kBlockInputs, padded_batch_size_);
  Offsets full_block_offsets_ = make_strided_offsets(max_offset_count_, kBlockOutputs);
  Offsets last_block_offsets_ =
      make_strided_offsets(max_offset_count_, layer_.output_count % kBlockOutputs);
  Offsets output_row_offsets_ = make_strided_offsets(max_batch_size_, layer_.output_count);

  // x is the input, z the output before the activation, and a leading d marks a gradient.
  Buffer x_transposed_{layer_.input_count, padded_batch_size_};
  Buffer output_{max_batch_size_, layer_.output_count};
  Buffer dz_{max_batch_size_, kBlockOutputs};  // For the outputs of the current block.
  Buffer dz_transposed_{kBlockOutputs, padded_batch_size_};
  Buffer dx_transposed_{is_first_layer_ ? 0 : layer_.input_count, padded_batch_size_};
  Buffer dx_{is_first_layer_ ? 0 : max_batch_size_, layer_.input_count};
  Buffer weight_gradient_{kBlockInputs, kBlockOutputs};
  Buffer bias_gradient_{layer_.output_count}, ones_{layer_.output_count};
};

}  // namespace

std::unique_ptr<FusedLayer> make_fused_layer(const Dense& layer, const Weights& weights,
                                             int max_batch_size, bool is_first_layer) {
  return std::make_unique<FusedDense>(layer, weights, max_batch_size, is_first_layer);
}

}  // namespace lehr

// The tasks of convolutions and dense layers.
#pragma once

#include "trainers/cuda/step_builder.h"

namespace lehr::cuda {

/// Partial sums for batch norm, as Gemm::column_sums holds them.
struct ChannelSums {
  const float* data = nullptr;
  int count = 0;
};

class LinearTasks {
 public:
  /// `update` is null for inference.
  LinearTasks(Step& step, int batch_size, const OptimizerStep* update, const KernelOptions& options)
      : step_(&step), batch_size_(batch_size), update_(update), options_(options) {}

  void add_forward(const LinearLayer& layer);
  /// Adds the layer's backward pass and update. `output_sums` are the channel sums of the output
  /// gradient, and the result is those of the input gradient.
  ChannelSums add_backward(const LinearLayer& layer, ChannelSums output_sums);
  /// Copies `source` to the gradient of a tensor that batch norm produced, and returns its sums.
  ChannelSums add_gradient_copy(float* source, const Tensor& tensor);

 private:
  /// Sets the fields that divide the product among warps and blocks.
  void tile_gemm(Gemm& gemm, bool can_split) const;
  ChannelSums attach_column_sums(Gemm& gemm, int channel_count);
  ChannelSums add_gradient_gemm(const std::string& label, Gemm gemm, const Tensor& tensor);
  ChannelSums add_input_gradient(const LinearLayer& layer);
  void add_weight_update(const LinearLayer& layer);
  Activation make_activation(const LinearLayer& layer, Activation::Pass pass,
                             ChannelSums sums) const;
  bool is_precise(const LinearLayer& layer) const;

  Step* step_;
  int batch_size_;
  const OptimizerStep* update_;
  KernelOptions options_;
};

}  // namespace lehr::cuda

#include "trainers/cuda/linear_tasks.h"

#include <algorithm>
#include <bit>

namespace lehr::cuda {
namespace {

// Every block of an Activation adds the sums of all row blocks, so both counts are bounded.
constexpr int kMaxRowBlocks = 128;
constexpr int kMaxWindowBlocks = 128;
constexpr int kMaxSplits = 64;

Matrix view_input_patches(const LinearLayer& layer) {
  const Convolution& spec = layer.spec;
  return layer.input.image.view_patches(layer.input.values, spec.kernel, spec.stride, spec.padding,
                                        spec.get_convolved_shape().get_extent());
}

/// False only for a first layer, whose channels are not padded.
bool has_aligned_patches(const LinearLayer& layer) {
  const int channel_stride = layer.input.image.channel_stride;
  return layer.spec.kernel.width * channel_stride % kVectorSize == 0 &&
         (layer.is_dense || layer.spec.stride.width * channel_stride % kVectorSize == 0);
}

}  // namespace

/// The first layer always uses float32 accuracy: unscaled samples may have a DC offset, beside
/// which TF32 would lose the signal.
bool LinearTasks::is_precise(const LinearLayer& layer) const {
  return options_.is_precise || layer.input.gradient == nullptr;
}

void LinearTasks::tile_gemm(Gemm& gemm, bool can_split) const {
  gemm.tile_columns = gemm.column_count <= 16 ? 16 : options_.max_tile_columns;
  const int row_tile_count = divide_up(gemm.row_count, Gemm::kTileRows);
  const int depth_tile_count = divide_up(gemm.depth, Gemm::kTileDepth);
  const int warps_for_depth = divide_up(depth_tile_count, options_.depth_tiles_per_warp);
  const auto round_to_block = [](int warp_count) {
    return static_cast<int>(std::bit_ceil<unsigned>(std::min(warp_count, kWarpsPerBlock)));
  };
  // Warps that have no rows to compute split the depth instead.
  const int row_warp_count =
      std::min(kWarpsPerBlock / round_to_block(warps_for_depth), round_to_block(row_tile_count));
  gemm.row_warp_shift = std::countr_zero<unsigned>(row_warp_count);
  gemm.column_tile_count = divide_up(gemm.column_count, gemm.tile_columns);
  gemm.column_tile_divisor = make_divisor(gemm.column_tile_count);
  gemm.row_block_count = divide_up(row_tile_count, row_warp_count);
  gemm.row_block_divisor = make_divisor(gemm.row_block_count);
  const int split_count =
      can_split ? std::min(divide_up(warps_for_depth, kWarpsPerBlock), kMaxSplits) : 1;
  gemm.depth_per_split = divide_up(depth_tile_count, split_count) * Gemm::kTileDepth;
  gemm.split_count = divide_up(gemm.depth, gemm.depth_per_split);
}

ChannelSums LinearTasks::attach_column_sums(Gemm& gemm, int channel_count) {
  const int groups_per_block = divide_up(gemm.row_block_count, kMaxRowBlocks);
  gemm.row_block_count = divide_up(gemm.row_block_count, groups_per_block);
  gemm.row_block_divisor = make_divisor(gemm.row_block_count);
  gemm.column_sums = step_->buffers.allocate(2L * gemm.row_block_count * gemm.column_count);
  return {gemm.column_sums, gemm.row_block_count * (gemm.column_count / channel_count)};
}

Activation LinearTasks::make_activation(const LinearLayer& layer, Activation::Pass pass,
                                        ChannelSums sums) const {
  const Shape shape = layer.spec.get_convolved_shape();
  const Extent pool = layer.spec.pool;
  const int windows_per_row = divide_up(shape.width, pool.width);
  const int window_rows = divide_up(shape.height, pool.height);
  const int window_count = batch_size_ * window_rows * windows_per_row;
  return {.pass = pass,
          .has_relu = layer.spec.relu,
          .batch_size = batch_size_,
          .height = shape.height,
          .width = shape.width,
          .pool_height = pool.height,
          .pool_width = pool.width,
          .window_count = window_count,
          .windows_per_row = make_divisor(windows_per_row),
          .window_rows_per_example = make_divisor(window_rows),
          .window_block_count = std::min(
              divide_up(window_count, Activation::kTileWindows * options_.windows_per_thread),
              kMaxWindowBlocks),
          .input_layout = layer.product.image.get_layout(),
          .output_layout = layer.output.image.get_layout(),
          .input = layer.product.values,
          .affine = layer.affine.data,
          .running_statistics = layer.running_statistics,
          .batch_statistics = layer.batch_statistics,
          .channel_sums = sums.data,
          .sum_count = sums.count};
}

void LinearTasks::add_forward(const LinearLayer& layer) {
  const Convolution& spec = layer.spec;
  const int filter_stride = layer.get_filter_stride();
  const int row_count = batch_size_ * spec.get_convolved_shape().get_pixel_count();
  Gemm gemm{.left = view_input_patches(layer),
            .right = transpose(view_rows(layer.weights.data, filter_stride)),
            .output = layer.product.image.view_pixels(layer.product.values),
            .left_contiguity = has_aligned_patches(layer) ? Contiguity::depth : Contiguity::none,
            .is_precise = is_precise(layer),
            .row_count = row_count,
            .column_count = filter_stride,
            .depth = layer.get_patch_size(),
            .left_row_count = row_count,
            .has_relu = spec.relu && !layer.has_activation_task()};
  if (spec.batch_norm) {
    // Centering by the running mean keeps the variance from cancelling in the sum of squares.
    gemm.bias = layer.running_statistics;
    gemm.bias_factor = -1;
  } else {
    gemm.bias = layer.weights.data + std::ptrdiff_t{gemm.depth} * filter_stride;
  }
  tile_gemm(gemm, false);
  const bool is_training = update_ != nullptr;
  const ChannelSums sums =
      is_training && spec.batch_norm ? attach_column_sums(gemm, filter_stride) : ChannelSums{};
  step_->add(spec.name + " forward", gemm);
  if (!layer.has_activation_task()) return;

  Activation activation = make_activation(
      layer, is_training ? Activation::Pass::forward : Activation::Pass::inference, sums);
  activation.output = layer.output.values;
  activation.normalized = is_training ? layer.output.normalized : nullptr;
  step_->add(spec.name + " activation", activation);
}

ChannelSums LinearTasks::add_backward(const LinearLayer& layer, ChannelSums output_sums) {
  if (layer.has_activation_task()) {
    Activation activation = make_activation(layer, Activation::Pass::backward, output_sums);
    activation.input_gradient = layer.product.gradient;
    activation.output_gradient = layer.output.gradient;
    if (layer.spec.batch_norm)
      activation.affine_gradient = step_->buffers.allocate(layer.affine.value_count);
    step_->add(layer.spec.name + " activation gradient", activation);
    if (layer.spec.batch_norm) {
      step_->add(layer.spec.name + " batch norm update",
                 ParameterUpdate{layer.affine.data,
                                 activation.affine_gradient,
                                 1,
                                 {update_, layer.affine.value_count}});
    }
  }
  const ChannelSums input_sums =
      layer.input.gradient != nullptr ? add_input_gradient(layer) : ChannelSums{};
  add_weight_update(layer);
  return input_sums;
}

ChannelSums LinearTasks::add_gradient_gemm(const std::string& label, Gemm gemm,
                                           const Tensor& tensor) {
  gemm.right_contiguity = Contiguity::depth;
  gemm.left_row_count = gemm.row_count;
  gemm.mask = tensor.has_relu ? tensor.values : nullptr;
  gemm.normalized = tensor.normalized;
  tile_gemm(gemm, false);
  const ChannelSums sums = tensor.normalized != nullptr
                               ? attach_column_sums(gemm, tensor.image.channel_stride)
                               : ChannelSums{};
  step_->add(label, gemm);
  return sums;
}

ChannelSums LinearTasks::add_input_gradient(const LinearLayer& layer) {
  const Convolution& spec = layer.spec;
  const Tensor& input = layer.input;
  const Image& product = layer.product.image;
  const int channel_stride = input.image.channel_stride;
  const int filter_stride = layer.get_filter_stride();
  Gemm gemm{.right = view_rows(layer.weights.data, filter_stride), .is_precise = is_precise(layer)};
  if (layer.is_dense) {
    gemm.left = product.view_pixels(layer.product.gradient);
    gemm.output = input.image.view_examples(input.gradient, channel_stride);
    gemm.row_count = batch_size_;
    gemm.column_count = layer.get_patch_size();
    gemm.depth = filter_stride;
  } else {
    // A convolution of the output's gradient with the kernel's taps in reverse order.
    const int tap_stride = channel_stride * filter_stride;
    gemm.left = product.view_patches(layer.product.gradient, spec.kernel, {1, 1},
                                     layer.get_gradient_border(), spec.input.get_extent());
    gemm.right.columns = make_index_map((spec.kernel.get_area() - 1) * tap_stride, -tap_stride, {},
                                        {filter_stride, 1});
    gemm.output = input.image.view_pixels(input.gradient);
    gemm.row_count = batch_size_ * spec.input.get_pixel_count();
    gemm.column_count = channel_stride;
    gemm.depth = spec.kernel.get_area() * filter_stride;
  }
  return add_gradient_gemm(spec.name + " input gradient", gemm, input);
}

void LinearTasks::add_weight_update(const LinearLayer& layer) {
  const int filter_stride = layer.get_filter_stride();
  const SolverArgs solver{update_, layer.weights.value_count};
  Gemm gemm{.left = transpose(view_input_patches(layer)),
            .right = transpose(layer.product.image.view_pixels(layer.product.gradient)),
            .output = view_rows(layer.weights.data, filter_stride),
            .left_contiguity = has_aligned_patches(layer) ? Contiguity::outer : Contiguity::none,
            .is_precise = is_precise(layer),
            .row_count = layer.weights.value_count / filter_stride,
            .column_count = filter_stride,
            .depth = batch_size_ * layer.spec.get_convolved_shape().get_pixel_count(),
            .left_row_count = layer.get_patch_size()};
  tile_gemm(gemm, true);
  if (gemm.split_count == 1) {
    gemm.solver = solver;
    step_->add(layer.spec.name + " weight gradient and update", gemm);
    return;
  }
  gemm.output.data = step_->buffers.allocate(std::int64_t{gemm.split_count} * solver.value_count);
  step_->add(layer.spec.name + " weight gradient", gemm);
  step_->add(layer.spec.name + " update",
             ParameterUpdate{layer.weights.data, gemm.output.data, gemm.split_count, solver});
}

/// A product with the identity matrix, whose epilogue computes the sums.
ChannelSums LinearTasks::add_gradient_copy(float* source, const Tensor& tensor) {
  const int size = tensor.image.channel_stride;
  std::vector<float> identity(static_cast<std::size_t>(size) * size);
  for (std::size_t i = 0; i < identity.size(); i += size + 1) identity[i] = 1;
  float* device_identity = step_->buffers.allocate(std::ssize(identity));
  upload_bytes(device_identity, std::as_bytes(std::span(identity)));
  return add_gradient_gemm("gradient sums",
                           {.left = tensor.image.view_pixels(source),
                            .right = view_rows(device_identity, size),
                            .output = tensor.image.view_pixels(tensor.gradient),
                            .is_precise = true,
                            .row_count = batch_size_ * tensor.image.shape.get_pixel_count(),
                            .column_count = size,
                            .depth = size},
                           tensor);
}

}  // namespace lehr::cuda

// The operations that the CUDA kernel can run. The host fills these structs; device/ executes them.
//
// Every pointer is the start of a device buffer unless its comment says otherwise, so that
// scheduler.h can derive dependencies from pointer equality.
#pragma once

#include <array>
#include <variant>

#include "trainers/cuda/index_map.h"
#include "trainers/features/augmentation_params.h"
#include "trainers/kernels/optimizer_step.h"

namespace lehr::cuda {

inline constexpr int kWarpSize = 32;
inline constexpr int kWarpsPerBlock = 8;
inline constexpr int kThreadsPerBlock = kWarpSize * kWarpsPerBlock;
/// Floats in one vector access. Channel counts are padded to a multiple of it, with zero weights.
inline constexpr int kVectorSize = 4;

/// Element (i, j) is data[rows.get_offset(i) + columns.get_offset(j)].
struct Matrix {
  float* data = nullptr;
  IndexMap rows;
  IndexMap columns;

  constexpr int get_offset(int row, int column) const {
    return rows.get_offset(row) + columns.get_offset(column);
  }
};

/// The solver's arguments for updating a buffer that holds [values, first moments, second moments].
struct SolverArgs {
  const OptimizerStep* update = nullptr;
  int value_count = 0;
};

/// The dimension of a GEMM operand along which aligned groups of kVectorSize are contiguous.
enum class Contiguity : std::uint8_t { depth, outer, none };

/// output(i, j) = sum over k of left(i, k) * right(j, k), followed by an epilogue. Every pass of a
/// convolution or a dense layer is one of these, and differs only in its index maps.
struct Gemm {
  static constexpr int kTileRows = 32;
  static constexpr int kTileDepth = 16;

  Matrix left;
  Matrix right;
  Matrix output;
  Contiguity left_contiguity = Contiguity::depth;
  Contiguity right_contiguity = Contiguity::outer;  ///< `depth` only if the left one is too.
  bool is_precise = false;                          ///< Float32 accuracy instead of TF32.
  int row_count = 0;
  int column_count = 0;  ///< A multiple of kVectorSize.
  int depth = 0;
  int left_row_count = 0;  ///< Rows of `left` beyond it are ones, which yields a bias gradient.

  // Set by tile_gemm(). A warp computes kTileRows x tile_columns outputs over a part of the depth.
  int tile_columns = 32;   ///< 16 or 32.
  int row_warp_shift = 0;  ///< log2 of the warps that take different rows; the others split depth.
  int column_tile_count = 1;
  int row_block_count = 1;
  Divisor column_tile_divisor;
  Divisor row_block_divisor;
  int split_count = 1;  ///< Partial outputs over the depth, stored one after another.
  int depth_per_split = 0;

  // The epilogue, in this order. `mask` and `normalized` have the layout of `output`.
  const float* bias = nullptr;  ///< May point into the buffer of `right`.
  float bias_factor = 1;
  bool has_relu = false;
  const float* mask = nullptr;  ///< The output is zero where this is not positive.
  const float* normalized = nullptr;
  /// [row block][column][2]: sums of the output, and of its product with `normalized` or itself.
  float* column_sums = nullptr;
  SolverArgs solver;  ///< If set, the product is the gradient of `output`, which is updated.
};

/// A block's shared memory holds a GEMM tile for each warp, with rows padded against bank
/// conflicts.
inline constexpr int kScratchRowStride = 36;
inline constexpr int kScratchSize = kWarpsPerBlock * Gemm::kTileRows * kScratchRowStride;

/// Strides of a batch of zero-padded images, in which channels are contiguous.
struct ImageLayout {
  int origin = 0;
  int example_stride = 0;
  int row_stride = 0;
  int channel_count = 0;

  constexpr int get_offset(int example, int y, int x) const {
    return origin + example * example_stride + y * row_stride + x * channel_count;
  }
};

/// Batch norm, max-pooling and ReLU after a convolution, or their backward pass.
struct Activation {
  static constexpr int kTileChannels = 16;
  static constexpr int kTileWindows = kThreadsPerBlock * kVectorSize / kTileChannels;

  enum class Pass : std::uint8_t { inference, forward, backward };

  Pass pass = Pass::forward;
  bool has_relu = true;
  int batch_size = 0;
  int height = 0;  ///< The input's, like `width`.
  int width = 0;
  int pool_height = 1;  ///< 1 or 2, like pool_width.
  int pool_width = 1;
  /// Pooling windows include incomplete ones at the edges, which have no output.
  int window_count = 0;
  Divisor windows_per_row;
  Divisor window_rows_per_example;
  int window_block_count = 1;

  ImageLayout input_layout;
  ImageLayout output_layout;
  const float* input = nullptr;  ///< With batch norm, the running mean is already subtracted.
  float* input_gradient = nullptr;
  float* output = nullptr;
  const float* output_gradient = nullptr;  ///< Already masked by the ReLU.

  // Null without batch norm. The first four are [2][channel].
  const float* affine = nullptr;        ///< Bias and gain.
  float* affine_gradient = nullptr;     ///< Likewise.
  float* running_statistics = nullptr;  ///< Mean and variance.
  float* batch_statistics = nullptr;    ///< Mean and inverse standard deviation.
  float* normalized = nullptr;          ///< The normalized input that each output selected.
  const float* channel_sums = nullptr;  ///< [sum_count][channel][2], from Gemm::column_sums.
  int sum_count = 0;
};

/// Sums the partial gradients of a buffer and applies the solver.
struct ParameterUpdate {
  float* parameters = nullptr;
  const float* gradients = nullptr;  ///< [split][value]
  int split_count = 1;
  SolverArgs solver;
};

/// Copies the examples and labels of batch number *cursor into the network's input.
struct Gather {
  static constexpr int kValuesPerBlock = 8 * kThreadsPerBlock;

  const float* examples = nullptr;
  const int* example_labels = nullptr;
  const int* order = nullptr;  ///< Null for the stored order, in which the last example repeats.
  const int* cursor = nullptr;
  int cursor_stride = 0;  ///< The size of a full batch.
  int example_count = 0;
  int example_size = 0;
  Divisor example_size_divisor;
  int batch_size = 0;
  Matrix input;
  int* labels = nullptr;
};

/// Increments *cursor, after selecting the solver constants of its step if there is a schedule.
struct AdvanceCursor {
  int* cursor = nullptr;
  const OptimizerStep* schedule = nullptr;
  OptimizerStep* update = nullptr;
};

/// Copies between two layouts. The destination moves by `cursor_stride` for each *cursor.
struct Copy {
  static constexpr int kValuesPerBlock = 8 * kThreadsPerBlock;

  const float* source = nullptr;
  float* destination = nullptr;
  IndexMap source_map;
  IndexMap destination_map;
  int value_count = 0;
  const int* cursor = nullptr;
  int cursor_stride = 0;
};

/// The labels of a batch, and the accumulators of its classification losses.
struct Targets {
  int batch_size = 0;
  int class_count = 0;
  const int* labels = nullptr;
  const float* class_weights = nullptr;
  double* losses = nullptr;  ///< Each thread adds to its own element, which keeps sums exact.
};

struct CrossEntropy {
  Targets targets;
  int row_stride = 0;
  const float* logits = nullptr;
  float* logit_gradient = nullptr;
};

/// The reconstruction loss of the decoder.
struct SquaredError {
  static constexpr int kValuesPerBlock = 8 * kThreadsPerBlock;

  int batch_size = 0;
  int example_size = 0;
  Divisor example_size_divisor;
  int row_stride = 0;
  float weight = 0;  ///< The weight of one squared error in its example's loss.
  Matrix target;
  const float* prediction = nullptr;
  float* prediction_gradient = nullptr;
  double* losses = nullptr;  ///< One element for each warp.
};

/// The sizes of a capsule layer.
struct CapsuleShape {
  static constexpr int kTileSize = 16;  ///< A tensor-core tile, in examples or values.

  int batch_size = 0;
  int primary_count = 0;
  int class_count = 0;
  int capsule_size = 0;

  constexpr int get_padded_batch_size() const { return round_up(batch_size, kTileSize); }
  constexpr int get_padded_size() const { return round_up(capsule_size, kTileSize); }
  /// In an array [padded example][class][padded value].
  constexpr int get_class_offset(int example, int label) const {
    return (example * class_count + label) * get_padded_size();
  }
};

/// One routing iteration up to the weighted sums of the predictions, or the layer's backward pass
/// with its weight update. Predictions are recomputed from the weights and never stored.
struct Routing {
  static constexpr int kTilePrimaries = 4 * kWarpsPerBlock;

  bool is_backward = false;
  bool is_precise = false;
  CapsuleShape shape;
  Matrix input;                      ///< [example][primary * 8 + value]
  float* input_gradient = nullptr;   ///< In the layout of `input`.
  float* weights = nullptr;          ///< [primary][class][padded value][8]
  const float* agreement = nullptr;  ///< The sum of earlier iterations' outputs; null in the first.
  float* couplings = nullptr;        ///< [primary][class][padded example]
  float* primaries = nullptr;        ///< [primary][padded example][8], squashed; may be null.
  float* partial_sums = nullptr;     ///< [tile of primaries][padded example][class][padded value]
  const float* sum_gradient = nullptr;
  SolverArgs solver;
};

/// Completes a routing iteration: adds the partial sums and squashes the class capsules.
struct Squash {
  CapsuleShape shape;
  bool is_first_iteration = true;
  const float* partial_sums = nullptr;
  float* sums = nullptr;
  float* agreement = nullptr;
  float* lengths = nullptr;  ///< [example][class]
  const int* labels = nullptr;
  float* decoder_input = nullptr;  ///< The label's capsule, and zeros for the others; may be null.
  int decoder_stride = 0;
};

/// The margin loss, and the gradient of the total loss with respect to the unsquashed capsules.
struct MarginLoss {
  Targets targets;
  CapsuleShape shape;
  const float* sums = nullptr;
  const float* decoder_gradient = nullptr;  ///< May be null.
  int decoder_stride = 0;
  float* sum_gradient = nullptr;
};

/// One channel of one window.
struct Trace {
  std::size_t first_sample = 0;
  std::size_t first_output = 0;
  float mean = 0;  ///< With `factor`, the global scaling. Unused if is_scaled_by_window.
  float factor = 1;
  AugmentationParams augmentation;
};

/// Computes network inputs from recordings: augmentation, scaling and wavelet packets.
struct Features {
  const float* samples = nullptr;
  const Trace* traces = nullptr;  ///< May point into its buffer.
  int trace_count = 0;
  int block_count = 1;
  int window = 0;
  bool is_scaled_by_window = true;
  int fft_size = 0;              ///< 0 without augmentation.
  const float* roots = nullptr;  ///< Roots of unity: [fft_size][2].
  int level_count = 0;           ///< 0 for raw samples.
  int tap_count = 0;
  const float* filters = nullptr;       ///< [tap][low-pass, high-pass]
  const int* packet_sources = nullptr;  ///< WaveletPacketPlan::source_indices, concatenated.
  int work_size = 0;
  float* workspace = nullptr;  ///< [block][2][work_size], unless fits_scratch().
  int value_count = 0;         ///< Output values per trace.
  int output_stride = 1;
  float* output = nullptr;

  /// Whether both work arrays fit in shared memory, after one value per warp for block-wide sums.
  constexpr bool fits_scratch() const { return kWarpsPerBlock + 2 * work_size <= kScratchSize; }
};

using Task = std::variant<Gemm, Activation, ParameterUpdate, Gather, AdvanceCursor, Copy,
                          CrossEntropy, SquaredError, Routing, Squash, MarginLoss, Features>;

/// A task as device code reads it, without the library code of std::variant.
struct PackedTask {
  alignas(Task) std::array<std::byte, sizeof(Task) - alignof(Task)> bytes{};
  int kind = 0;  ///< Its index in Task.
};

/// Consecutive tasks that do not depend on each other, and so run in one kernel launch.
struct Phase {
  static constexpr int kMaxTasks = 4;

  int first_task = 0;
  int task_count = 0;
  std::array<int, kMaxTasks> block_ends{};  ///< Cumulative block counts.

  constexpr int count_blocks() const { return block_ends[task_count - 1]; }
};

}  // namespace lehr::cuda

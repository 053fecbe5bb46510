// Network architectures as backend-independent lists of layers. The shape checks, the fused CPU
// kernels, the CUDA kernels, the ATen reference and the ONNX export all use this description.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "trainers/spec/feature_shapes.h"

namespace lehr {

/// The tensor shape of one example. The memory layout is HWC: channels vary fastest.
struct Shape {
  int height = 1;
  int width = 1;
  int channels = 1;

  Extent get_extent() const { return {height, width}; }
  int get_pixel_count() const { return height * width; }
  int get_element_count() const { return get_pixel_count() * channels; }
};

/// A convolution block: convolution, batch normalization (or a bias without it), ReLU, and max
/// pooling, which discards incomplete windows. Only a network's first layer may have a stride.
struct Convolution {
  static constexpr double kNormMomentum = 0.1;
  static constexpr double kNormEpsilon = 1e-5;

  std::string name;
  Shape input;
  int filter_count = 1;
  Extent kernel;
  Extent stride;
  Extent padding{0, 0};  ///< On each side.
  Extent pool;
  bool batch_norm = true;
  bool relu = true;

  /// Returns the shape before pooling. A dimension is 0 if the kernel exceeds the padded input.
  Shape get_convolved_shape() const;
  /// Returns the shape after pooling.
  Shape get_output_shape() const;
  /// Excludes the bias and the batch normalization parameters.
  int get_weight_count() const { return kernel.get_area() * input.channels * filter_count; }
};

/// A fully connected layer.
struct Dense {
  std::string name;
  int input_count = 1;
  int output_count = 1;
  bool relu = false;
};

/// A capsule layer: reshapes its input into primary capsules, applies the squash function, and
/// routes their predictions to one capsule per class by dynamic routing. No gradient flows through
/// the coupling coefficients.
struct Capsules {
  static constexpr int kPrimarySize = 8;
  static constexpr double kEpsilon = 1e-8;  ///< Added to each squared norm before the square root.
  /// The margin loss: m+ for the true class, and m- and the weight for the other classes.
  static constexpr double kPresentMargin = 0.9;
  static constexpr double kAbsentMargin = 0.1;
  static constexpr double kAbsentWeight = 0.5;

  std::string name;
  int primary_count = 1;
  int class_count = 1;
  int capsule_size = 16;  ///< The dimension of a class capsule.
  int routing_iterations = 3;
};

using Layer = std::variant<Convolution, Dense, Capsules>;

/// A network that ends in a capsule layer scores each class by the norm of its capsule and uses the
/// margin loss. Any other network outputs logits and uses cross-entropy. An SVM has no layers.
struct Architecture {
  Shape input;
  int class_count = 2;
  std::vector<Layer> layers;
  /// Used only in training: reconstructs the input from the true class's capsule.
  std::vector<Dense> decoder;
  double reconstruction_weight =
      0;  ///< The weight of the decoder's mean squared error in the loss.

  /// Returns the final layer if it is a capsule layer, otherwise nullptr.
  const Capsules* find_capsule_layer() const {
    return layers.empty() ? nullptr : std::get_if<Capsules>(&layers.back());
  }
};

/// Builds the network for recordings with `channel_count` channels. Throws InputError, naming the
/// layer, if the shapes are incompatible or an array would exceed 2^29 elements.
Architecture make_architecture(const TrainingSettings& settings, int channel_count,
                               int class_count);

}  // namespace lehr

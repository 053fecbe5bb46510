// Translates a model's layers to ONNX operators, from the same Architecture as the CPU and GPU
// networks.
#include "trainers/onnx/export.h"

#include <cmath>
#include <utility>

namespace lehr {
namespace {

using Value = OnnxGraph::Value;
using Dimensions = OnnxGraph::Dimensions;

/// Tensors between convolutions are channels-first, as ONNX requires. They are transposed to
/// channels-last before flattening, to match the weights.
class ModelWriter {
 public:
  ModelWriter(OnnxGraph& graph, const Weights& weights, Value image)
      : graph_(&graph), weights_(&weights), current_(std::move(image)) {}

  const Value& get_scores() const { return current_; }

  void operator()(const Convolution& layer) {
    StringList inputs{current_,
                      graph_->add_transpose(add_weight(layer.name, "weight"), {3, 2, 0, 1})};
    if (!layer.batch_norm) inputs.push_back(add_weight(layer.name, "bias"));
    const Extent& padding = layer.padding;
    current_ = graph_->add_node(
        "Conv", inputs,
        {{"strides", to_dimensions(layer.stride)},
         {"pads", Dimensions{padding.height, padding.width, padding.height, padding.width}}});
    if (layer.batch_norm) {
      current_ = graph_->add_node(
          "BatchNormalization",
          {current_, add_weight(layer.name, "gain"), add_weight(layer.name, "bias"),
           add_weight(layer.name, "mean"), add_weight(layer.name, "variance")},
          {{"epsilon", Convolution::kNormEpsilon}});
    }
    if (layer.relu) current_ = graph_->add_node("Relu", {current_});
    if (layer.pool.get_area() > 1) {
      current_ = graph_->add_node(
          "MaxPool", {current_},
          {{"kernel_shape", to_dimensions(layer.pool)}, {"strides", to_dimensions(layer.pool)}});
    }
  }

  void operator()(const Dense& layer) {
    current_ = graph_->add_node(
        "Gemm", {add_flatten(), add_weight(layer.name, "weight"), add_weight(layer.name, "bias")},
        {{"transB", 1}});
    if (layer.relu) current_ = graph_->add_node("Relu", {current_});
  }

  void operator()(const Capsules& layer) {
    const Value primaries = graph_->add_transpose(
        add_squash(graph_->add_reshape(add_flatten(), {0, -1, Capsules::kPrimarySize})), {1, 0, 2});
    const Value transforms = graph_->add_transpose(
        graph_->add_reshape(add_weight(layer.name, "weight"), {0, -1, Capsules::kPrimarySize}),
        {0, 2, 1});
    // [example][class][primary][value]
    const Value predictions = graph_->add_transpose(
        graph_->add_reshape(graph_->add_node("MatMul", {primaries, transforms}),
                            {0, 0, layer.class_count, layer.capsule_size}),
        {1, 2, 0, 3});
    const Value uniform_couplings = graph_->add_floats(
        {{1, layer.primary_count},
         std::vector(layer.primary_count, 1.0F / static_cast<float>(layer.class_count))});
    Value capsules = add_squash(graph_->add_node("MatMul", {uniform_couplings, predictions}));
    Value agreement = capsules;
    for (int iteration = 1; iteration < layer.routing_iterations; ++iteration) {
      const Value logits =
          graph_->add_node("MatMul", {agreement, graph_->add_transpose(predictions, {0, 1, 3, 2})});
      capsules = add_squash(graph_->add_node(
          "MatMul", {graph_->add_node("Softmax", {logits}, {{"axis", 1}}), predictions}));
      if (iteration + 1 < layer.routing_iterations)
        agreement = graph_->add_node("Add", {agreement, capsules});
    }
    current_ = graph_->add_reshape(add_length(graph_->add_reduction("ReduceSumSquare", capsules)),
                                   {0, -1});
  }

  void add_svm(std::int64_t class_count) {
    const Value x = add_flatten();
    const Value vectors = add_weight("svm", "vectors");
    const Value squared_norms = graph_->add_node(
        "Add", {graph_->add_reduction("ReduceSumSquare", x),
                graph_->add_reshape(graph_->add_reduction("ReduceSumSquare", vectors), {1, -1})});
    const Value negative_distances = graph_->add_node(
        "Gemm", {x, vectors, squared_norms}, {{"transB", 1}, {"alpha", 2.0}, {"beta", -1.0}});
    const Value kernel_values = graph_->add_node(
        "Exp", {graph_->add_node("Mul", {negative_distances, add_weight("svm", "gamma")})});
    const auto [margin_weights, offsets] = compute_margin_terms(class_count);
    const Value margins = graph_->add_reshape(
        graph_->add_node("Gemm", {kernel_values, graph_->add_floats(margin_weights),
                                  graph_->add_floats(offsets)}),
        {0, class_count, class_count});
    current_ = graph_->add_reshape(graph_->add_reduction("ReduceMin", margins), {0, -1});
  }

 private:
  static Dimensions to_dimensions(Extent extent) { return {extent.height, extent.width}; }

  Value add_weight(const std::string& layer, const char* name) {
    return graph_->add_floats(weights_->at(layer + "." + name));
  }

  Value add_flatten() {
    if (std::exchange(is_image_, false))
      current_ = graph_->add_reshape(graph_->add_transpose(current_, {0, 2, 3, 1}), {0, -1});
    return current_;
  }

  Value add_length(const Value& squared_length) {
    return graph_->add_node(
        "Sqrt", {graph_->add_node("Add", {squared_length, graph_->add_float(Capsules::kEpsilon)})});
  }

  Value add_squash(const Value& x) {
    const Value q = graph_->add_reduction("ReduceSumSquare", x);
    return graph_->add_node(
        "Mul",
        {x,
         graph_->add_node(
             "Div", {q, graph_->add_node("Mul", {graph_->add_node("Add", {q, graph_->add_float(1)}),
                                                 add_length(q)})})});
  }

  /// Returns the weights [support vector][class * class] and the offsets [class * class] of the
  /// margin of each class over each other class.
  std::pair<Array, std::vector<float>> compute_margin_terms(std::int64_t class_count) const {
    const Array& coefficients = weights_->at("svm.coefficients");
    Array margin_weights{{coefficients.shape[0], class_count * class_count},
                         std::vector<float>(coefficients.shape[0] * class_count * class_count)};
    std::vector<float> offsets(class_count * class_count, std::numeric_limits<float>::max());
    auto threshold = weights_->at("svm.thresholds").values.begin();
    for (std::int64_t label = 0, vector = 0; label < class_count; ++label) {
      for (std::int64_t other_label = label + 1; other_label < class_count;
           ++other_label, ++threshold) {
        offsets[label * class_count + other_label] = -*threshold;
        offsets[other_label * class_count + label] = *threshold;
      }
      for (const std::int64_t end = vector + std::lround(weights_->at("svm.counts").values[label]);
           vector < end; ++vector) {
        for (std::int64_t j = 0; j + 1 < class_count; ++j) {
          const auto [a, b] = j < label ? std::pair(j, label) : std::pair(label, j + 1);
          const float coefficient = coefficients.values[vector * (class_count - 1) + j];
          margin_weights.values[(vector * class_count + a) * class_count + b] = coefficient;
          margin_weights.values[(vector * class_count + b) * class_count + a] = -coefficient;
        }
      }
    }
    return {margin_weights, offsets};
  }

  OnnxGraph* graph_;
  const Weights* weights_;
  Value current_;
  bool is_image_ = true;
};

}  // namespace

std::string export_onnx(const TrainedModel& model, const Kinematics& kinematics) {
  const Architecture architecture = model.get_architecture();
  const Shape& input = architecture.input;
  OnnxGraph graph;
  ModelWriter writer(graph, model.weights,
                     graph.add_reshape(add_features(graph, model.feature_config, kinematics),
                                       {0, input.channels, input.height, input.width}));
  for (const Layer& layer : architecture.layers) std::visit(writer, layer);
  if (model.feature_config.settings.model == ModelKind::svm)
    writer.add_svm(architecture.class_count);
  const Value logits =
      graph.add_node("Div", {writer.get_scores(), graph.add_float(model.temperature.value_or(1))});
  graph.add_output(graph.add_node("Softmax", {logits}), "probabilities",
                   {architecture.class_count});
  return graph.serialize_model(
      {{"classes", model.class_names},
       {"sample_rate", model.resampling.target_rate},
       {"narrow_rate", to_json_or_null(model.resampling.intermediate_rate)},
       {"window", model.feature_config.settings.window},
       {"channels", model.recording_defaults.channels}});
}

}  // namespace lehr

// Exports a trained model, including its feature extraction, to ONNX. The graph maps windows at the
// study's sample rate to class probabilities.
#pragma once

#include "trainers/model_file.h"
#include "trainers/onnx/graph.h"

namespace lehr {

/// Returns the contents of the ONNX file. With envelope features, the graph has the additional
/// input `rpm` unless `kinematics` sets the speed, and a fault axis uses the fault orders in
/// `kinematics`. Throws InputError for features that ONNX cannot express (EMD).
std::string export_onnx(const TrainedModel& model, const Kinematics& kinematics);

/// Declares the graph's inputs, and returns the features as [example][channel][value].
OnnxGraph::Value add_features(OnnxGraph& graph, const FeatureConfig& config,
                              const Kinematics& kinematics);

}  // namespace lehr

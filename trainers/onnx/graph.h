// Builds an ONNX graph (opset 17) and serializes it as a Protobuf model file.
#pragma once

#include "base/json.h"
#include "base/text.h"
#include "trainers/models/weights.h"

namespace lehr {

class OnnxGraph {
 public:
  /// The name of a tensor in the graph.
  using Value = std::string;
  using Dimensions = std::vector<std::int64_t>;

  /// Values of TensorProto.DataType.
  static constexpr int kFloat = 1;
  static constexpr int kInt64 = 7;
  static constexpr int kDouble = 11;

  /// Declare a float32 graph input or output. Its shape is a dynamic batch dimension followed by
  /// `dimensions`.
  Value add_input(const std::string& name, const Dimensions& dimensions);
  void add_output(const Value& value, const std::string& name, const Dimensions& dimensions);

  /// Adds an operator of `type` and returns its output. Each attribute is an integer, a list of
  /// integers or a float.
  Value add_node(const std::string& type, const StringList& inputs,
                 const Json& attributes = Json::object());

  // Constants (initializers). add_float() and add_integer() add scalars.
  Value add_floats(const Array& array);
  Value add_floats(const std::vector<float>& values) {
    return add_floats({{std::ssize(values)}, values});
  }
  Value add_float(double value) { return add_floats(Array{{}, {static_cast<float>(value)}}); }
  Value add_integers(const Dimensions& values);
  Value add_integer(std::int64_t value);

  /// A dimension of 0 is copied from `x`, and one of -1 is inferred.
  Value add_reshape(const Value& x, const Dimensions& dimensions) {
    return add_node("Reshape", {x, add_integers(dimensions)});
  }
  Value add_transpose(const Value& x, const Dimensions& axes) {
    return add_node("Transpose", {x}, {{"perm", axes}});
  }
  Value add_cast(const Value& x, int type) { return add_node("Cast", {x}, {{"to", type}}); }
  Value add_slice(const Value& x, int axis, std::int64_t first, std::int64_t count);
  Value add_gather(const Value& x, int axis, const Dimensions& indices) {
    return add_node("Gather", {x, add_integers(indices)}, {{"axis", axis}});
  }
  /// Applies the reduction operator `type` along the last axis, which keeps a size of 1.
  Value add_reduction(const std::string& type, const Value& x) {
    return add_node(type, {x}, {{"axes", Dimensions{-1}}});
  }

  /// Returns the contents of the model file. Throws InputError if they exceed Protobuf's 2 GiB
  /// limit.
  std::string serialize_model(const Json& metadata) const;

 private:
  Value add_initializer(const Dimensions& dimensions, int type, std::string_view bytes);

  std::string graph_bytes_;
  int value_count_ = 0;
};

}  // namespace lehr

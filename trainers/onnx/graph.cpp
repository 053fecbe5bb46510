// The field numbers are those of onnx.proto. libonnx is not used because it pins a different
// Protobuf version than the CUDA builds of LibTorch, and the two cannot be installed together.
#include "trainers/onnx/graph.h"

#include <fmt/format.h>

#include "base/bytes.h"
#include "base/error.h"

namespace lehr {
namespace {

constexpr int kIrVersion = 8;
constexpr int kOpsetVersion = 17;
constexpr std::size_t kMaxFileBytes = (std::size_t{1} << 31U) - 4096;

std::string encode_varint(std::uint64_t value) {
  std::string bytes;
  for (; value > 0x7f; value >>= 7U) bytes += static_cast<char>(value | 0x80U);
  return bytes += static_cast<char>(value);
}

std::string encode_field(unsigned field_number, std::int64_t value) {
  return encode_varint(field_number << 3U) + encode_varint(value);
}
std::string encode_field(unsigned field_number, std::string_view bytes) {
  return encode_varint(field_number << 3U | 2U) + encode_varint(bytes.size()).append(bytes);
}

/// Encodes an AttributeProto.
std::string encode_attribute(const std::string& name, const Json& value) {
  constexpr unsigned kTypeField = 20;
  if (value.is_number_float()) {
    return encode_field(1, name) + encode_field(kTypeField, 1) +
           encode_varint(2U << 3U | 5U).append(as_bytes(std::vector{value.get<float>()}));
  }
  if (!value.is_array()) {
    return encode_field(1, name) + encode_field(kTypeField, 2) +
           encode_field(3, value.get<std::int64_t>());
  }
  std::string message = encode_field(1, name) + encode_field(kTypeField, 7);
  for (const std::int64_t item : value) message += encode_field(8, item);
  return message;
}

/// Encodes a ValueInfoProto.
std::string encode_value_info(const std::string& name, const OnnxGraph::Dimensions& dimensions) {
  std::string shape = encode_field(1, encode_field(2, "examples"));
  for (const std::int64_t dimension : dimensions)
    shape += encode_field(1, encode_field(1, dimension));
  return encode_field(1, name) +
         encode_field(2,
                      encode_field(1, encode_field(1, OnnxGraph::kFloat) + encode_field(2, shape)));
}

}  // namespace

OnnxGraph::Value OnnxGraph::add_input(const std::string& name, const Dimensions& dimensions) {
  graph_bytes_ += encode_field(11, encode_value_info(name, dimensions));
  return name;
}

void OnnxGraph::add_output(const Value& value, const std::string& name,
                           const Dimensions& dimensions) {
  graph_bytes_ += encode_field(1, encode_field(1, value) + encode_field(2, name) +
                                      encode_field(4, "Identity")) +
                  encode_field(12, encode_value_info(name, dimensions));
}

OnnxGraph::Value OnnxGraph::add_node(const std::string& type, const StringList& inputs,
                                     const Json& attributes) {
  Value result = type + std::to_string(++value_count_);
  std::string node = encode_field(2, result) + encode_field(4, type);
  for (const Value& value : inputs) node += encode_field(1, value);
  for (const auto& [name, value] : attributes.items())
    node += encode_field(5, encode_attribute(name, value));
  graph_bytes_ += encode_field(1, node);
  return result;
}

OnnxGraph::Value OnnxGraph::add_initializer(const Dimensions& dimensions, int type,
                                            std::string_view bytes) {
  Value name = "constant" + std::to_string(++value_count_);
  std::string tensor = encode_field(2, type) + encode_field(8, name) + encode_field(9, bytes);
  for (const std::int64_t dimension : dimensions) tensor += encode_field(1, dimension);
  graph_bytes_ += encode_field(5, tensor);
  return name;
}

OnnxGraph::Value OnnxGraph::add_floats(const Array& array) {
  return add_initializer(array.shape, kFloat, as_bytes(array.values));
}
OnnxGraph::Value OnnxGraph::add_integers(const Dimensions& values) {
  return add_initializer({std::ssize(values)}, kInt64, as_bytes(values));
}
OnnxGraph::Value OnnxGraph::add_integer(std::int64_t value) {
  return add_initializer({}, kInt64, as_bytes(Dimensions{value}));
}

OnnxGraph::Value OnnxGraph::add_slice(const Value& x, int axis, std::int64_t first,
                                      std::int64_t count) {
  return add_node("Slice",
                  {x, add_integers({first}), add_integers({first + count}), add_integers({axis})});
}

std::string OnnxGraph::serialize_model(const Json& metadata) const {
  std::string model = encode_field(1, kIrVersion) + encode_field(2, "lehr") +
                      encode_field(3, LEHR_VERSION) +
                      encode_field(8, encode_field(2, kOpsetVersion)) +
                      encode_field(7, encode_field(2, "lehr") + graph_bytes_);
  for (const auto& [key, value] : metadata.items())
    model += encode_field(14, encode_field(1, key) + encode_field(2, to_display_string(value)));
  if (model.size() > kMaxFileBytes) {
    throw InputError(fmt::format(
        "the exported model has {} bytes, above the 2 GiB limit of an ONNX file", model.size()));
  }
  return model;
}

}  // namespace lehr

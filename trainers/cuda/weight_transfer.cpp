#include "trainers/cuda/weight_transfer.h"

namespace lehr::cuda {
namespace {

/// The bindings of the arrays that have this kind, with their names and offsets adjusted to it.
std::vector<ArrayBinding> select_bindings(const NetworkLayout& layout, ArrayKind kind) {
  std::vector<ArrayBinding> bindings = layout.bindings;
  if (kind == ArrayKind::values) return bindings;
  std::erase_if(bindings, [](const ArrayBinding& binding) { return !is_trainable(binding.name); });
  for (ArrayBinding& binding : bindings)
    binding.offsets.origin += static_cast<int>(kind) * binding.storage.value_count;
  return bindings;
}

std::string get_array_name(const ArrayBinding& binding, ArrayKind kind) {
  constexpr std::array kPrefixes{"", "cuda.first.", "cuda.second."};
  return kPrefixes.at(static_cast<std::size_t>(kind)) + binding.name;
}

}  // namespace

void upload_arrays(const NetworkLayout& layout, const Weights& arrays, ArrayKind kind) {
  std::vector<DeviceArray<float>> sources;
  std::vector<LabeledTask> copies;
  for (const ArrayBinding& binding : select_bindings(layout, kind)) {
    const DeviceArray<float>& source =
        sources.emplace_back(arrays.at(get_array_name(binding, kind)).values);
    copies.push_back({binding.name, Copy{source.data(), binding.storage.data, make_index_map(0, 1),
                                         binding.offsets, static_cast<int>(source.size())}});
  }
  run_once(copies);
}

Weights download_arrays(const NetworkLayout& layout, const Weights& shapes, ArrayKind kind) {
  const std::vector<ArrayBinding> bindings = select_bindings(layout, kind);
  std::vector<DeviceArray<float>> destinations;
  std::vector<LabeledTask> copies;
  for (const ArrayBinding& binding : bindings) {
    const std::vector<std::int64_t>& shape = shapes.at(binding.name).shape;
    const std::int64_t size =
        std::reduce(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
    copies.push_back(
        {binding.name, Copy{binding.storage.data, destinations.emplace_back(size).data(),
                            binding.offsets, make_index_map(0, 1), static_cast<int>(size)}});
  }
  run_once(copies);
  Weights arrays;
  for (std::size_t i = 0; i < bindings.size(); ++i) {
    arrays[get_array_name(bindings[i], kind)] = {shapes.at(bindings[i].name).shape,
                                                 destinations[i].download()};
  }
  return arrays;
}

}  // namespace lehr::cuda

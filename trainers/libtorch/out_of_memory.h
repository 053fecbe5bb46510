// Translates LibTorch's out-of-memory errors to GpuOutOfMemory.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "trainers/gpu/gpu.h"

namespace lehr {

/// Matches the message text, because LibTorch, CUDA, cuBLAS and cuDNN share no exception type. When
/// no convolution workspace fits in memory, LibTorch reports that cuDNN has no engine.
inline bool is_out_of_memory(std::string_view message) {
  constexpr std::array kPatterns{"out of memory", "ALLOC_FAILED", "ALLOCATION_FAILED",
                                 "Not enough memory for workspace", "unable to find an engine"};
  return std::ranges::any_of(kPatterns, [&](const char* pattern) {
    return message.find(pattern) != std::string_view::npos;
  });
}

auto translate_out_of_memory(const auto& call) {
  try {
    return call();
  } catch (const std::exception& error) {
    if (is_out_of_memory(error.what())) throw GpuOutOfMemory(error.what());
    throw;
  }
}

/// A Network decorator that applies translate_out_of_memory() to every call.
class OutOfMemoryTranslator final : public Network {
 public:
  explicit OutOfMemoryTranslator(const std::function<std::unique_ptr<Network>()>& make_network)
      : network_(translate_out_of_memory(make_network)) {}

  double train_epoch(std::span<const int> order, std::span<const double> learning_rates) override {
    return translate_out_of_memory([&] { return network_->train_epoch(order, learning_rates); });
  }
  std::vector<float> compute_scores(const Examples& examples) override {
    return translate_out_of_memory([&] { return network_->compute_scores(examples); });
  }
  Weights get_weights() const override {
    return translate_out_of_memory([&] { return network_->get_weights(); });
  }
  Weights get_moments() override {
    return translate_out_of_memory([&] { return network_->get_moments(); });
  }
  void set_moments(const Weights& moments, std::int64_t step_count) override {
    translate_out_of_memory([&] { network_->set_moments(moments, step_count); });
  }

 private:
  std::unique_ptr<Network> network_;
};

}  // namespace lehr

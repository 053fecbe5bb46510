// The CPU's SIMD instruction set and denormal (flush-to-zero) mode.
#pragma once

#include <string>

namespace lehr {

/// Returns Highway's name of the instruction set that the kernels dispatch to. AVX3 is AVX-512.
std::string get_instruction_set();

/// Enables flush-to-zero and denormals-are-zero on the calling thread until it is destroyed.
/// Decaying optimizer moments become denormal, and some CPUs are 100 times slower on such values.
class ScopedFlushDenormals {
 public:
  ScopedFlushDenormals();
  ScopedFlushDenormals(const ScopedFlushDenormals&) = delete;
  ScopedFlushDenormals& operator=(const ScopedFlushDenormals&) = delete;
  ~ScopedFlushDenormals();

 private:
  unsigned saved_mxcsr_;
};

}  // namespace lehr

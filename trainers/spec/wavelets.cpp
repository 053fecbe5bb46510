#include "trainers/spec/wavelets.h"

#include <algorithm>

namespace lehr {
namespace {

struct WaveletFilter {
  std::string name;
  std::vector<double> low_pass;
};

const std::vector<WaveletFilter>& get_filters() {
  static const std::vector<WaveletFilter> filters{
#include "trainers/spec/wavelet_filters.inc"
  };
  return filters;
}

}  // namespace

const StringList& get_wavelet_names() {
  static const StringList names = [] {
    StringList result;
    for (const WaveletFilter& filter : get_filters()) result.push_back(filter.name);
    return result;
  }();
  return names;
}

const std::vector<double>& get_low_pass_filter(const std::string& name) {
  return std::ranges::find(get_filters(), name, &WaveletFilter::name)->low_pass;
}

}  // namespace lehr

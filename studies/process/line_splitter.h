// LineSplitter: splits a stream that arrives in arbitrary chunks into lines.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

#include "studies/protocol/protocol.h"

namespace lehr {

class LineSplitter {
 public:
  /// Calls `on_line` with each line that `chunk` completes, without its newline. An unterminated
  /// line is also emitted once it reaches kMaxMessageBytes, which bounds the buffer.
  void add_chunk(std::string_view chunk, auto&& on_line) {
    while (!chunk.empty()) {
      const std::size_t end = std::min(chunk.find('\n'), chunk.size());
      partial_line_ += chunk.substr(0, end);
      if (end < chunk.size() || partial_line_.size() >= kMaxMessageBytes)
        on_line(std::exchange(partial_line_, ""));
      chunk.remove_prefix(std::min(end + 1, chunk.size()));
    }
  }

  /// Calls `on_line` with the final unterminated line, if there is one.
  void flush(auto&& on_line) {
    if (!partial_line_.empty()) on_line(std::exchange(partial_line_, ""));
  }

 private:
  std::string partial_line_;
};

}  // namespace lehr

// Reads MATLAB MAT files of versions 4, 5 and 7.3 with matio, including fields of nested structs.
#include <endian.h>
#include <fmt/format.h>
#include <libdeflate.h>
#include <matio.h>
#include <sys/mman.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <climits>
#include <fstream>

#include "base/error.h"
#include "trainers/readers/array_reader.h"

namespace lehr {
namespace {

using VariablePointer = std::unique_ptr<matvar_t, decltype(&Mat_VarFree)>;
using FilePointer = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;
// The type and byte count of a version 5 element.
using ElementTag = std::array<std::uint32_t, 2>;

constexpr std::size_t kHeaderBytes = 128;
constexpr std::size_t kMaxDeflateRatio = 1032;
constexpr int kMaxStructDepth = 32;

/// Returns this thread's first matio log message. matio reports some corruption only in its log.
std::string& get_first_matio_error() {
  thread_local std::string message;
  return message;
}

void record_matio_error(int /*level*/, const char* message) {
  if (get_first_matio_error().empty()) get_first_matio_error() = message;
}

void throw_on_matio_error(bool has_failed = false) {
  if (!has_failed && get_first_matio_error().empty()) return;
  throw InputError(fmt::format(
      "is corrupt or not a MAT file ({})",
      get_first_matio_error().empty() ? "no variable can be read" : trim(get_first_matio_error())));
}

/// Decodes element tags in the file's byte order.
struct ByteOrder {
  bool is_big_endian;

  ElementTag to_host_order(ElementTag stored) const {
    return is_big_endian ? ElementTag{be32toh(stored[0]), be32toh(stored[1])} : stored;
  }

  bool read_tag(std::istream& file, std::streamoff offset, ElementTag& tag) const {
    file.seekg(offset).read(reinterpret_cast<char*>(tag.data()), sizeof(tag));
    tag = to_host_order(tag);
    return file.good();
  }
};

/// Returns the decompressed element, including its tag, or an empty string if it is corrupt.
std::string decompress_element(std::string_view element, ByteOrder byte_order) {
  ElementTag tag{};
  uLongf tag_size = sizeof(tag);
  uncompress(reinterpret_cast<Bytef*>(tag.data()), &tag_size,
             reinterpret_cast<const Bytef*>(element.data()), element.size());
  tag = byte_order.to_host_order(tag);
  // Some writers pad the element before they compress it, so allow for extra bytes.
  std::string bytes(std::min(2 * sizeof(tag) + tag[1], element.size() * kMaxDeflateRatio), '\0');
  const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)>
      decompressor(libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  std::size_t size = 0;
  if (libdeflate_zlib_decompress(decompressor.get(), element.data(), element.size(), bytes.data(),
                                 bytes.size(), &size) != LIBDEFLATE_SUCCESS ||
      size < sizeof(tag) + tag[1])
    return "";
  bytes.resize(sizeof(tag) + tag[1]);
  return bytes;
}

/// Returns whether every subelement of a variable ends within the file. matio allocates and fills
/// the size that a tag declares without checking it.
bool are_subelements_in_bounds(std::istream& file, ByteOrder byte_order, std::streamoff offset,
                               ElementTag parent_tag, std::streamoff end, int depth = 0) {
  if (parent_tag[0] != MAT_T_MATRIX || depth > kMaxStructDepth) return true;
  ElementTag tag{};
  for (std::streamoff child_offset = offset + 8; child_offset < offset + parent_tag[1];
       child_offset += 8 + (tag[1] + 7L) / 8 * 8) {
    if (!byte_order.read_tag(file, child_offset, tag)) return false;
    if (tag[0] > UINT16_MAX) tag[1] = 0;  // Small element format: the data is inside the tag.
    if (child_offset + 8 + tag[1] > end ||
        !are_subelements_in_bounds(file, byte_order, child_offset, tag, end, depth + 1))
      return false;
  }
  return true;
}

/// Throws InputError if a version 5 file is truncated or corrupt. Returns a decompressed in-memory
/// copy if the file has compressed elements, otherwise null. matio would not verify the checksums,
/// and would decompress from the start of the variable for every block.
FilePointer validate_and_decompress(const fs::path& path) {
  FilePointer no_copy(nullptr, std::fclose);
  std::ifstream file(path, std::ios::binary);
  std::string header(kHeaderBytes, '\0');
  if (!file.read(header.data(), kHeaderBytes)) return no_copy;
  const ByteOrder byte_order{header.ends_with(std::string_view("\1\0MI", 4))};
  if (!byte_order.is_big_endian && !header.ends_with(std::string_view("\0\1IM", 4))) return no_copy;
  const auto throw_corrupt_variable = [](std::streamoff offset) {
    throw InputError(fmt::format(
        "is corrupt: the variable at byte {} is truncated or has an invalid checksum", offset));
  };
  std::vector<std::pair<std::streamoff, ElementTag>> elements;
  const auto end = static_cast<std::streamoff>(fs::file_size(path));
  for (std::streamoff offset = kHeaderBytes; offset + 8 <= end;
       offset += 8L + elements.back().second[1]) {
    ElementTag& tag = elements.emplace_back(offset, ElementTag()).second;
    if (!byte_order.read_tag(file, offset, tag) || offset + 8 + tag[1] > end ||
        !are_subelements_in_bounds(file, byte_order, offset, tag, end))
      throw_corrupt_variable(offset);
  }
  if (std::ranges::none_of(
          elements, [](const auto& element) { return element.second[0] == MAT_T_COMPRESSED; }))
    return no_copy;

  FilePointer decompressed(fdopen(memfd_create("mat", MFD_CLOEXEC), "w"), std::fclose);
  const auto write_bytes = [&](std::string_view bytes) {
    if (!decompressed ||
        std::fwrite(bytes.data(), 1, bytes.size(), decompressed.get()) != bytes.size() ||
        std::fflush(decompressed.get()) != 0) {
      throw std::system_error(errno, std::generic_category(), "cannot decompress " + path.string());
    }
  };
  write_bytes(header);
  for (const auto& [offset, tag] : elements) {
    std::string bytes(sizeof(tag) + tag[1], '\0');
    file.seekg(offset).read(bytes.data(), std::ssize(bytes));
    if (tag[0] == MAT_T_COMPRESSED)
      bytes = decompress_element(std::string_view(bytes).substr(sizeof(tag)), byte_order);
    if (bytes.empty() || !file) throw_corrupt_variable(offset);
    write_bytes(bytes);
  }
  return decompressed;
}

auto get_converter(matio_classes type) {
  switch (type) {
    case MAT_C_DOUBLE: return convert_to_floats<double>;
    case MAT_C_SINGLE: return convert_to_floats<float>;
    case MAT_C_INT8: return convert_to_floats<std::int8_t>;
    case MAT_C_UINT8: return convert_to_floats<std::uint8_t>;
    case MAT_C_INT16: return convert_to_floats<std::int16_t>;
    case MAT_C_UINT16: return convert_to_floats<std::uint16_t>;
    case MAT_C_INT32: return convert_to_floats<std::int32_t>;
    case MAT_C_UINT32: return convert_to_floats<std::uint32_t>;
    case MAT_C_INT64: return convert_to_floats<std::int64_t>;
    default: return convert_to_floats<std::uint64_t>;
  }
}

class MatReader final : public ArrayReader {
 public:
  explicit MatReader(const fs::path& path)
      : decompressed_file_(validate_and_decompress(path)), file_(nullptr, Mat_Close) {
    Mat_LogInitFunc("lehr", record_matio_error);
    get_first_matio_error().clear();
    const std::string name = decompressed_file_
                                 ? fmt::format("/proc/self/fd/{}", fileno(decompressed_file_.get()))
                                 : path.string();
    file_.reset(Mat_Open(name.c_str(), MAT_ACC_RDONLY));
    while (matvar_t* variable = file_ ? Mat_VarReadNextInfo(file_.get()) : nullptr)
      variables_.emplace_back(variable, Mat_VarFree);
    throw_on_matio_error(variables_.empty());
    for (const VariablePointer& variable : variables_) {
      if (variable->name != nullptr) collect_arrays(variable.get(), variable->name, 0);
    }
  }

 private:
  void collect_arrays(matvar_t* variable, const std::string& name, int depth) {
    if (variable == nullptr || variable->dims == nullptr || variable->rank != 2) return;
    const std::size_t size = variable->dims[0] * variable->dims[1];
    if (variable->class_type == MAT_C_STRUCT && size == 1 && depth < kMaxStructDepth) {
      for (const char* field :
           std::span(Mat_VarGetStructFieldnames(variable), Mat_VarGetNumberOfFields(variable))) {
        collect_arrays(Mat_VarGetStructFieldByName(variable, field, 0), name + "." + field,
                       depth + 1);
      }
    }
    const bool is_numeric =
        variable->class_type >= MAT_C_DOUBLE && variable->class_type <= MAT_C_UINT64;
    if (!is_numeric || variable->isComplex != 0 || size == 0 || size > INT_MAX) return;
    add_array(name, {variable->dims[0], variable->dims[1], true,
                     [this, variable](std::size_t first_index) {
                       return [this, variable, first_index](std::span<float> out) mutable {
                         read_values(variable, static_cast<int>(first_index), out);
                         first_index += out.size();
                       };
                     }});
  }

  /// Reads `out.size()` values, which must lie within one column or span whole columns.
  void read_values(matvar_t* variable, int first_index, std::span<float> out) {
    bytes_.resize(out.size() * sizeof(double));
    const auto row_count = static_cast<int>(variable->dims[0]);
    const auto count = static_cast<int>(out.size());
    const std::array start{first_index % row_count, first_index / row_count};
    const std::array stride{1, 1};
    const std::array edge{std::min(count, row_count), std::max(count / row_count, 1)};
    // Mat_VarReadData is the faster call on version 7.3, and Mat_VarReadDataLinear on the others.
    const int status =
        Mat_GetVersion(file_.get()) == MAT_FT_MAT73
            ? Mat_VarReadData(file_.get(), variable, bytes_.data(), start.data(), stride.data(),
                              edge.data())
            : Mat_VarReadDataLinear(file_.get(), variable, bytes_.data(), first_index, 1, count);
    throw_on_matio_error(status != 0);
    get_converter(variable->class_type)(bytes_.data(), out);
  }

  FilePointer decompressed_file_;
  std::unique_ptr<mat_t, decltype(&Mat_Close)> file_;
  std::vector<VariablePointer> variables_;
  std::vector<char> bytes_;
};

}  // namespace

std::unique_ptr<SignalReader> make_mat_reader(const fs::path& path) {
  return std::make_unique<MatReader>(path);
}

}  // namespace lehr

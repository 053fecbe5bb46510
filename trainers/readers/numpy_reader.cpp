// Reads NumPy NPY files and NPZ archives. Object arrays are skipped and never unpickled.
#include <fmt/format.h>
#include <zip.h>

#include <Eigen/Core>
#include <algorithm>
#include <fstream>
#include <regex>

#include "base/error.h"
#include "trainers/readers/array_reader.h"

namespace lehr {
namespace {

constexpr std::size_t kMaxHeaderBytes = 2000;

/// Fills the span with the stream's next bytes. Throws InputError if there are too few.
using ByteReader = std::function<void(std::span<char>)>;
/// Opens the stream at a byte offset.
using ByteReaderFactory = std::function<ByteReader(std::size_t)>;
using Converter = void (*)(const char*, std::span<float>);

[[noreturn]] void throw_format_error(std::string_view reason) {
  throw InputError(fmt::format("is corrupt or not a NumPy file ({})", reason));
}

Converter get_converter(const std::string& type) {
  static const std::map<std::string, Converter> converters{
      {"f2", convert_to_floats<Eigen::half>},   {"f4", convert_to_floats<float>},
      {"f8", convert_to_floats<double>},        {"i1", convert_to_floats<std::int8_t>},
      {"i2", convert_to_floats<std::int16_t>},  {"i4", convert_to_floats<std::int32_t>},
      {"i8", convert_to_floats<std::int64_t>},  {"u1", convert_to_floats<std::uint8_t>},
      {"u2", convert_to_floats<std::uint16_t>}, {"u4", convert_to_floats<std::uint32_t>},
      {"u8", convert_to_floats<std::uint64_t>}};
  return converters.at(type);
}

/// Returns the text of the NPY header and the byte offset of the array data.
std::pair<std::string, std::size_t> read_header(const ByteReader& read_bytes) {
  std::string magic(8, '\0');
  read_bytes(magic);
  if (!magic.starts_with("\x93NUMPY")) throw_format_error("the NPY magic string is missing");
  std::uint32_t size = 0;
  const std::size_t size_bytes = magic[6] == 1 ? 2 : 4;
  read_bytes({reinterpret_cast<char*>(&size), size_bytes});
  std::string text(std::min<std::size_t>(size, kMaxHeaderBytes), '\0');
  read_bytes(text);
  return {text, magic.size() + size_bytes + size};
}

class NumpyReader : public ArrayReader {
 protected:
  void add_npy_array(const std::string& name, const ByteReaderFactory& open_stream) {
    static const std::regex type_pattern(R"('descr': *'([<>|=])(f[248]|[iu][1248])')");
    // Singleton dimensions, as in (N, 1, 1), are ignored.
    static const std::regex shape_pattern(
        R"('shape': *\((?:1L?, *)*(\d{0,12})L?,? *(\d{0,12})L?(?:, *1L?)*\))");
    const auto [header, data_offset] = read_header(open_stream(0));
    std::smatch type;
    std::smatch shape;
    if (!std::regex_search(header, type, type_pattern) ||
        !std::regex_search(header, shape, shape_pattern))
      return;
    const auto get_dimension = [&](int i) -> std::size_t {
      return shape.length(i) == 0 ? 1 : std::stoul(shape[i]);
    };
    if (std::min(get_dimension(1), get_dimension(2)) > kSamplesPerBlock)
      throw_format_error(fmt::format("a matrix has more than {} channels", kSamplesPerBlock));
    const std::size_t element_bytes = type.str(2)[1] - '0';
    add_array(name, {get_dimension(1), get_dimension(2),
                     header.find("'fortran_order': True") != std::string::npos,
                     [open_stream, data_offset, element_bytes, is_swapped = type[1] == ">",
                      convert = get_converter(type[2])](std::size_t first_index) {
                       return [=,
                               read_bytes = open_stream(data_offset + first_index * element_bytes),
                               bytes = std::vector<char>()](std::span<float> out) mutable {
                         bytes.resize(out.size() * element_bytes);
                         read_bytes(bytes);
                         for (std::size_t i = 0; is_swapped && i < bytes.size(); i += element_bytes)
                           std::ranges::reverse(std::span(bytes).subspan(i, element_bytes));
                         convert(bytes.data(), out);
                       };
                     }});
  }
};

class NpyReader final : public NumpyReader {
 public:
  explicit NpyReader(const fs::path& path) {
    add_npy_array("array", [path](std::size_t offset) {
      const auto file = std::make_shared<std::ifstream>(path, std::ios::binary);
      file->seekg(static_cast<std::streamoff>(offset));
      return [file](std::span<char> out) {
        if (!file->read(out.data(), std::ssize(out))) throw_format_error("the file is truncated");
      };
    });
  }
};

class NpzReader final : public NumpyReader {
 public:
  explicit NpzReader(const fs::path& path) {
    zip_t* handle = zip_open(path.c_str(), ZIP_RDONLY, nullptr);
    if (handle == nullptr) throw_format_error("not a complete ZIP archive");
    const std::shared_ptr<zip_t> archive(handle, zip_discard);
    for (zip_int64_t index = 0; index < zip_get_num_entries(handle, 0); ++index) {
      zip_stat_t entry{};
      if (zip_stat_index(handle, index, 0, &entry) != 0) throw_format_error(zip_strerror(handle));
      const std::string_view name = entry.name;
      if (name.ends_with(".npy")) {
        add_npy_array(std::string(name.substr(0, name.size() - 4)),
                      [=](std::size_t offset) { return open_entry(archive, entry, offset); });
      }
    }
  }

 private:
  static ByteReader open_entry(const std::shared_ptr<zip_t>& archive, const zip_stat_t& entry,
                               std::size_t offset) {
    zip_file_t* handle = zip_fopen_index(archive.get(), entry.index, 0);
    if (handle == nullptr) throw_format_error(zip_strerror(archive.get()));
    const std::shared_ptr<zip_file_t> file(
        handle, [archive](zip_file_t* open_file) { zip_fclose(open_file); });
    ByteReader read_bytes = [file, remaining_bytes = entry.size](std::span<char> out) mutable {
      char past_end = 0;
      if (zip_fread(file.get(), out.data(), out.size()) != std::ssize(out))
        throw_format_error("an array is truncated");
      // libzip verifies the checksum only on a read past the end.
      remaining_bytes -= out.size();
      if (remaining_bytes == 0 && zip_fread(file.get(), &past_end, 1) < 0)
        throw_format_error(zip_file_strerror(file.get()));
    };
    for (std::vector<char> skipped_bytes; offset > 0; offset -= skipped_bytes.size()) {
      skipped_bytes.resize(std::min(offset, kSamplesPerBlock));
      read_bytes(skipped_bytes);
    }
    return read_bytes;
  }
};

}  // namespace

std::unique_ptr<SignalReader> make_npy_reader(const fs::path& path) {
  return std::make_unique<NpyReader>(path);
}
std::unique_ptr<SignalReader> make_npz_reader(const fs::path& path) {
  return std::make_unique<NpzReader>(path);
}

}  // namespace lehr

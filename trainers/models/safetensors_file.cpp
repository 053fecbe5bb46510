#include "trainers/models/safetensors_file.h"

#include <fmt/format.h>

#include <cstring>

#include "base/bytes.h"

namespace lehr {
namespace {

constexpr const char* kMetadataKey = "__metadata__";

std::string compute_checksum(const std::string& metadata, std::string_view data) {
  return compute_sha256(metadata + compute_sha256(data));
}

Array read_array(const std::string& name, const Json& entry, std::string_view data) {
  Array array{entry.at("shape")};
  const std::size_t begin_offset = entry.at("data_offsets").at(0);
  const std::string_view bytes =
      data.substr(begin_offset, entry.at("data_offsets").at(1).get<std::size_t>() - begin_offset);
  double expected_size = sizeof(float);
  for (const std::int64_t dimension : array.shape) expected_size *= static_cast<double>(dimension);
  if (entry.at("dtype") != "F32" || expected_size != static_cast<double>(bytes.size())) {
    throw InputError(
        fmt::format("array '{}' has dtype {} and {} bytes, expected \"F32\" and {} bytes", name,
                    dump_json(entry.at("dtype")), bytes.size(), expected_size));
  }
  array.values.resize(bytes.size() / sizeof(float));
  std::memcpy(array.values.data(), bytes.data(), bytes.size());
  return array;
}

SafetensorsFile parse_safetensors(std::string_view bytes) {
  std::uint64_t header_size = 0;
  const std::string_view body = bytes.substr(sizeof(header_size));
  std::memcpy(&header_size, bytes.data(), sizeof(header_size));
  const std::string_view data = body.substr(header_size);
  const Json header = Json::parse(body.substr(0, header_size));

  const std::string metadata = header.at(kMetadataKey).at("lehr");
  const std::string stored_checksum = header.at(kMetadataKey).value("sha256", "");
  if (!stored_checksum.empty() && stored_checksum != compute_checksum(metadata, data))
    throw InputError("the SHA-256 checksum does not match the contents");
  SafetensorsFile file{Json::parse(metadata)};
  for (const auto& [name, entry] : header.items()) {
    if (name != kMetadataKey) file.arrays[name] = read_array(name, entry, data);
  }
  return file;
}

}  // namespace

void SafetensorsFile::write(const fs::path& path) const {
  Json header;
  std::string data;
  for (const auto& [name, array] : arrays) {
    const std::size_t begin_offset = data.size();
    data += as_bytes(array.values);
    header[name] = {
        {"dtype", "F32"}, {"shape", array.shape}, {"data_offsets", {begin_offset, data.size()}}};
  }
  header[kMetadataKey] = {{"lehr", dump_json(metadata)},
                          {"sha256", compute_checksum(dump_json(metadata), data)}};
  std::string header_text = dump_json(header);
  header_text.resize((header_text.size() + 7) / 8 * 8, ' ');  // Aligns the data to 8 bytes.
  const std::vector<std::uint64_t> header_size{header_text.size()};
  replace_file_atomically(path, std::string(as_bytes(header_size)) + header_text + data);
}

SafetensorsFile SafetensorsFile::read(const fs::path& path) {
  const std::string bytes = read_file(path);
  try {
    return parse_safetensors(bytes);
  } catch (const std::exception& error) {
    throw InputError(
        fmt::format("{} is damaged or was not written by lehr: {}", path.string(), error.what()));
  }
}

}  // namespace lehr

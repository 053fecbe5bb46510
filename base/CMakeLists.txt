add_library(lehr_base STATIC)
lehr_add_directories(lehr_base .)
target_include_directories(lehr_base PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(lehr_base
  PUBLIC Boost::headers fmt::fmt nlohmann_json::nlohmann_json
  PRIVATE OpenSSL::Crypto utf8proc)

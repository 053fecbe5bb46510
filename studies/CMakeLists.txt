add_library(lehr_protocol STATIC protocol/protocol.cpp)
target_link_libraries(lehr_protocol PUBLIC lehr_base)

add_library(lehr_studies STATIC)
lehr_add_directories(lehr_studies analysis backend config inputs process runner scheduler store)
target_link_libraries(lehr_studies
  PUBLIC lehr_optimizer lehr_protocol SQLiteCpp
  PRIVATE Boost::process Eigen3::Eigen yaml)
# A forked child calls exec immediately, so Asio does not need to be notified of the fork.
target_compile_definitions(lehr_studies PRIVATE BOOST_PROCESS_V2_DISABLE_NOTIFY_FORK)

# The public C++ API. The shared library exports only these symbols, so its users need no
# dependency of lehr except nlohmann/json.
add_library(lehr_api OBJECT)
lehr_add_directories(lehr_api api)
target_include_directories(lehr_api PUBLIC api)
target_link_libraries(lehr_api PUBLIC lehr_studies)

add_library(lehr_shared SHARED)
target_link_libraries(lehr_shared PRIVATE lehr_api PUBLIC nlohmann_json::nlohmann_json)
target_include_directories(lehr_shared INTERFACE $<INSTALL_INTERFACE:include>)
# Lets users link without the private dependencies of the library.
target_link_options(lehr_shared INTERFACE LINKER:--allow-shlib-undefined)
target_compile_features(lehr_shared INTERFACE cxx_std_17)
set_target_properties(lehr_shared PROPERTIES OUTPUT_NAME lehr EXPORT_NAME lehr
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

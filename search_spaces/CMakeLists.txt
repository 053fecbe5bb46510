add_library(lehr_search_spaces STATIC)
lehr_add_directories(lehr_search_spaces .)
target_link_libraries(lehr_search_spaces PUBLIC lehr_base PRIVATE Eigen3::Eigen)

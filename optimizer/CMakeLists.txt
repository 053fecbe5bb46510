add_library(lehr_optimizer STATIC)
lehr_add_directories(lehr_optimizer .)
target_link_libraries(lehr_optimizer PUBLIC lehr_search_spaces PRIVATE Eigen3::Eigen)

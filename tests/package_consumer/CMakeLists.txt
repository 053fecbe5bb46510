# An external project, which test_cpp_package.py builds against the installed package.
cmake_minimum_required(VERSION 3.25)
project(package_consumer LANGUAGES CXX)

find_package(lehr 0.1 REQUIRED)
add_executable(package_consumer main.cpp)
target_link_libraries(package_consumer PRIVATE lehr::lehr)

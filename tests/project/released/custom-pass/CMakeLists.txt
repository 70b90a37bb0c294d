cmake_minimum_required(VERSION 3.25)
project(custom_pass LANGUAGES CXX)

find_package(tensoropt 0.1 CONFIG REQUIRED)

add_executable(custom_pass main.cpp)
target_link_libraries(custom_pass PRIVATE tensoropt::tensoropt)

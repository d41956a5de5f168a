cmake_minimum_required(VERSION 3.16)
project(Redraw LANGUAGES CXX)

find_package(Sfumato 0.3 REQUIRED)

add_executable(redraw redraw.cpp)
target_compile_features(redraw PRIVATE cxx_std_17)
target_link_libraries(redraw PRIVATE Sfumato::sfumato)

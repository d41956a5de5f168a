cmake_minimum_required(VERSION 3.25)
project(Sfumato VERSION 0.3.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -Wno-sign-compare)

option(SFUMATO_TESTS "Build the tests" ON)

include(cmake/Layers.cmake)

if(WASI)
  include(cmake/WasmCore.cmake)
  return()
endif()

find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)

include(cmake/GpuTools.cmake)
sfumato_add_layers(${SFUMATO_LAYERS})
add_subdirectory(tools)
include(cmake/Library.cmake)
include(cmake/Install.cmake)
include(cmake/Web.cmake)
include(cmake/Python.cmake)

if(SFUMATO_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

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

if(WIN32)
  add_compile_definitions(NOMINMAX WIN32_LEAN_AND_MEAN _WIN32_WINNT=0x0A00)
endif()
# How a program's search path names the program's own folder, and how to link only what it calls.
if(APPLE)
  set(SFUMATO_ORIGIN @loader_path)
  set(SFUMATO_LINK_LEANLY LINKER:-dead_strip LINKER:-dead_strip_dylibs)
else()
  set(SFUMATO_ORIGIN $ORIGIN)
  set(SFUMATO_LINK_LEANLY LINKER:--as-needed LINKER:--gc-sections)
endif()

find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)

include(cmake/GpuTools.cmake)
sfumato_add_layers(${SFUMATO_LAYERS})
add_subdirectory(tools)
if(NOT WIN32)
  include(cmake/Library.cmake)
endif()
include(cmake/Install.cmake)
include(cmake/Web.cmake)
include(cmake/Python.cmake)

if(SFUMATO_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

# One test program, test_<folder>, for each folder here. A folder named after a layer links that layer; one that
# needs more says so in its own tests.cmake.
find_package(GTest REQUIRED)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

# Temporary folders and child processes, for every test.
add_library(test_temp STATIC support/temp_folder.cpp support/temp_process.cpp)
target_include_directories(test_temp PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_temp PUBLIC sfumato_base)

file(GLOB support CONFIGURE_DEPENDS support/*.cmake)
foreach(library IN LISTS support)
  include(${library})
endforeach()

include(web/tests.cmake)

file(GLOB test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.cpp)
list(TRANSFORM test_sources REPLACE "/.*" "" OUTPUT_VARIABLE suites)
list(REMOVE_DUPLICATES suites)

foreach(suite IN LISTS suites)
  file(GLOB sources CONFIGURE_DEPENDS ${suite}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "_main\\.cpp$")
  add_executable(test_${suite} ${sources})
  target_compile_definitions(test_${suite} PRIVATE SFUMATO_TEST_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
  target_link_libraries(test_${suite} PRIVATE test_temp GTest::gmock GTest::gtest_main
                                              $<TARGET_NAME_IF_EXISTS:sfumato_${suite}>)
  add_test(NAME ${suite} COMMAND test_${suite})
  file(GLOB extras CONFIGURE_DEPENDS ${suite}/tests.cmake)
  if(extras)
    include(${extras})
  endif()
endforeach()

# Likewise one run of pytest, pytest_<folder>, for each folder that has tests in Python.
if(SFUMATO_HAS_PYTHON)
  file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.py)
  list(TRANSFORM suites REPLACE "/.*" "")
  list(REMOVE_DUPLICATES suites)
  foreach(suite IN LISTS suites)
    add_test(NAME pytest_${suite} COMMAND ${Python_EXECUTABLE} -m pytest ${CMAKE_CURRENT_SOURCE_DIR}/${suite})
    set_tests_properties(pytest_${suite} PROPERTIES ENVIRONMENT SFUMATO_BUILD_DIR=${PROJECT_BINARY_DIR})
  endforeach()
endif()

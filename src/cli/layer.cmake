find_package(CLI11 REQUIRED)
target_link_libraries(sfumato_cli PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)

add_executable(sfumato ${CMAKE_CURRENT_LIST_DIR}/main.cpp)
target_link_libraries(sfumato PRIVATE sfumato_cli)

# The runner that `build` copies into packages. It calls nothing in `toolchain` or `hub`, so their libraries drop out.
add_executable(sfumato-run ${CMAKE_CURRENT_LIST_DIR}/runner/main.cpp)
target_link_options(sfumato-run PRIVATE ${SFUMATO_LINK_LEANLY})
# Wherever it is copied from, it looks for libraries only in its package and the system.
set_target_properties(sfumato-run PROPERTIES INSTALL_RPATH ${SFUMATO_ORIGIN} BUILD_WITH_INSTALL_RPATH ON)
# A package outlives this installation and goes to other machines, so the runner takes in the libraries that those are
# unlikely to have. fmt has no static library, but its headers hold the same code.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/fmt.cc CONTENT [[
#include <fmt/format-inl.h>
namespace fmt::detail {
template dragonbox::decimal_fp<float> dragonbox::to_decimal(float) noexcept;
template dragonbox::decimal_fp<double> dragonbox::to_decimal(double) noexcept;
template std::locale locale_ref::get<std::locale>() const;
template thousands_sep_result<char> thousands_sep_impl(locale_ref);
template char decimal_point_impl(locale_ref);
}
]])
get_target_property(fmt_kind fmt::fmt TYPE)
if(fmt_VERSION MATCHES "^9\\." AND fmt_kind STREQUAL "SHARED_LIBRARY")
  target_sources(sfumato-run PRIVATE ${PROJECT_BINARY_DIR}/generated/fmt.cc)
endif()
foreach(library IN ITEMS exif jpeg utf8proc webp webpmux yaml-cpp)
  find_library(SFUMATO_STATIC_${library} lib${library}.a)
  if(SFUMATO_STATIC_${library} AND NOT CMAKE_TOOLCHAIN_FILE)
    target_link_libraries(sfumato-run PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,${SFUMATO_STATIC_${library}}>)
  endif()
endforeach()
target_link_libraries(sfumato-run PRIVATE sfumato_cli)
# A runner from other sources would ask for other kernels than those that `build` gives it.
add_dependencies(sfumato sfumato-run)

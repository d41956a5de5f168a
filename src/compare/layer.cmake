find_package(Freetype 2.11 REQUIRED)
find_file(SFUMATO_FONT DejaVuSans.ttf REQUIRED NO_CMAKE_FIND_ROOT_PATH
          PATHS /usr/share/fonts /usr/local/share/fonts $ENV{HOME}/Library/Fonts $ENV{MINGW_PREFIX}/share/fonts
          PATH_SUFFIXES truetype/dejavu dejavu-sans-fonts dejavu TTF)

# The font of the sheet's labels, as a string literal for lettering.cpp to include.
block()
  set(literal ${PROJECT_BINARY_DIR}/generated/font.inc)
  if(${SFUMATO_FONT} IS_NEWER_THAN ${literal})
    file(READ ${SFUMATO_FONT} bytes HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
    file(WRITE ${literal} "\"${bytes}\"\n")
  endif()
endblock()
target_include_directories(sfumato_compare PRIVATE ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(sfumato_compare PRIVATE Freetype::Freetype nlohmann_json::nlohmann_json)

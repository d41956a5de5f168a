find_path(UTF8PROC_INCLUDE_DIR utf8proc.h REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)
target_include_directories(sfumato_unicode SYSTEM PRIVATE ${UTF8PROC_INCLUDE_DIR})
target_link_libraries(sfumato_unicode PRIVATE ${UTF8PROC_LIBRARY})

find_package(Iconv REQUIRED)
target_link_libraries(sfumato_unicode PRIVATE Iconv::Iconv)

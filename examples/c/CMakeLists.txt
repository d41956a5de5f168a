cmake_minimum_required(VERSION 3.16)
project(Draw LANGUAGES C)

find_package(Sfumato 0.3 REQUIRED)

add_executable(draw draw.c)
target_link_libraries(draw PRIVATE Sfumato::sfumato)

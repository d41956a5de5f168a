# The Python package, for the interpreter of the virtual environment that `make test` keeps in the build folder. Sets
# SFUMATO_HAS_PYTHON if there is one.
file(GLOB python_environment CONFIGURE_DEPENDS ${PROJECT_BINARY_DIR}/venv/installed)
if(NOT python_environment)
  return()
endif()
set(Python_EXECUTABLE ${PROJECT_BINARY_DIR}/venv/bin/python)
set(SFUMATO_HAS_PYTHON ON)

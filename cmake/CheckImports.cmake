# Fails if the WebAssembly module MODULE imports anything that a page does not provide. NM is llvm-nm.
cmake_minimum_required(VERSION 3.25)

# The clock is the profiler's. The fd_ calls are how libc++ says why it aborts.
set(provided clock_time_get fd_close fd_seek fd_write)

execute_process(COMMAND ${NM} --undefined-only --just-symbol-name ${MODULE} OUTPUT_VARIABLE symbols
                COMMAND_ERROR_IS_FATAL ANY)
string(REPLACE "__imported_wasi_snapshot_preview1_" "" symbols "${symbols}")
string(REGEX MATCHALL "[^\n]+" imports "${symbols}")
if(NOT "sfumato_host_fail" IN_LIST imports)
  message(FATAL_ERROR "${MODULE} does not import sfumato_host_fail, so the core is not in it.")
endif()
list(REMOVE_ITEM imports ${provided})
# The worker gives those of src/web/host.h.
list(FILTER imports EXCLUDE REGEX "^sfumato_host_")
if(imports)
  message(FATAL_ERROR "The core calls the operating system (${imports}). Have the host hand that in instead.")
endif()

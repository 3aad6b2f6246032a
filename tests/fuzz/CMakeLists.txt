# Each targets/NAME.c is one libFuzzer program, BUILD/fuzz/NAME. `run` builds and runs them.
file(GLOB support CONFIGURE_DEPENDS *.c)
add_library(fuzz_support STATIC ${support})
target_include_directories(fuzz_support PUBLIC .)
target_link_libraries(fuzz_support PUBLIC unit_support)

function(fuzz_target name)
  add_executable(fuzz_${name} targets/${name}.c)
  target_link_libraries(fuzz_${name} fuzz_support ${ARGN})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer -u LLVMFuzzerInitialize)
  set_target_properties(fuzz_${name} PROPERTIES OUTPUT_NAME ${name}
                        RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/fuzz)
endfunction()

fuzz_target(frames uroce_link)
fuzz_target(mads uroce_mgmt)
fuzz_target(netlink uroce_nldev)
fuzz_target(packets uroce_link)
fuzz_target(rules uroce_fault uroce_report)
fuzz_target(ucma uroce_mgmt)
fuzz_target(uverbs uroce_uapi)
add_dependencies(fuzz_uverbs uroce) # `run` brings a device up for it

cmake_minimum_required(VERSION 3.16)
project(uroce VERSION 0.1.0 LANGUAGES C)

option(UROCE_TESTS "Build the tests" OFF)
option(UROCE_FUZZ "Build the libFuzzer targets, which need clang" OFF)
option(UROCE_WERROR "Treat warnings as errors" OFF)
set(UROCE_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g")
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wno-unused-parameter)
if(UROCE_WERROR)
  add_compile_options(-Werror)
endif()
if(UROCE_SANITIZE)
  add_compile_options(-fsanitize=${UROCE_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${UROCE_SANITIZE})
  add_compile_options($<$<C_COMPILER_ID:GNU>:-Wno-tsan>) # it cannot follow fences, and says so
endif()
if(UROCE_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

add_subdirectory(src)
add_subdirectory(python)
if(UROCE_TESTS)
  enable_testing()
  add_subdirectory(tests/programs)
  find_library(LIBC libc.so.6)
  add_test(NAME preload_versions
           COMMAND ${PROJECT_SOURCE_DIR}/tools/check-versions $<TARGET_FILE:uroce_preload> ${LIBC})
endif()
if(UROCE_TESTS OR UROCE_FUZZ)
  add_subdirectory(tests/unit)
endif()
if(UROCE_FUZZ)
  add_subdirectory(tests/fuzz)
endif()

# src/ installs the program and its library.
install(FILES packaging/uroce.1 DESTINATION share/man/man1)
install(FILES packaging/uroce.bash DESTINATION share/bash-completion/completions RENAME uroce)
install(FILES LICENSE DESTINATION share/doc/uroce RENAME copyright)
# The documents' links lead to these.
file(CREATE_LINK ../../uroce/examples ${CMAKE_BINARY_DIR}/examples SYMBOLIC)
install(FILES README.md LICENSE ${CMAKE_BINARY_DIR}/examples DESTINATION share/doc/uroce)
install(DIRECTORY docs DESTINATION share/doc/uroce)
install(DIRECTORY examples DESTINATION share/uroce USE_SOURCE_PERMISSIONS)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The uroce developers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "RDMA (RoCEv2) adapter in software")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Runs unmodified verbs and rdma_cm programs with no hardware, kernel module or root.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# Nothing of ours links to these; the programs under uroce load them.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libibverbs1, ibverbs-providers")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ibverbs-utils, rdmacm-utils, perftest, iproute2")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "infiniband-diags")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE
    GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
include(CPack)

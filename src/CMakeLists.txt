# One static library for each folder. Each links only to folders on the floors below its own;
# tools/check-floors holds the sources' includes to the same order.
find_package(Threads REQUIRED)
include(CheckCSourceCompiles)
include(CheckIPOSupported)
include(GNUInstallDirs)

function(require_library variable name header package)
  find_library(${variable} ${name})
  find_path(${variable}_HEADER ${header})
  if(NOT ${variable} OR NOT ${variable}_HEADER)
    message(FATAL_ERROR "lib${name} is missing; install ${package}, or run tools/install-packages")
  endif()
endfunction()

require_library(RDMACM rdmacm rdma/rdma_cma.h librdmacm-dev) # for its header alone
require_library(DEFLATE deflate libdeflate.h libdeflate-dev)
require_library(DW dw elfutils/libdwfl.h libdw-dev)
require_library(JANSSON jansson jansson.h libjansson-dev)
require_library(MNL mnl libmnl/libmnl.h libmnl-dev)
require_library(PCAP pcap pcap/pcap.h libpcap-dev)
require_library(NCURSES ncursesw curses.h libncurses-dev)

# A packet crosses several folders; inlining across them saves calls on the hot path.
if(NOT UROCE_SANITIZE AND NOT UROCE_FUZZ AND CMAKE_C_COMPILER_ID STREQUAL GNU
   AND CMAKE_C_COMPILER_VERSION VERSION_GREATER_EQUAL 10) # for preload/versions.h
  check_ipo_supported(RESULT optimise_whole)
endif()
set(inline_widely --param=max-inline-insns-auto=150 --param=max-inline-insns-single=300
  --param=inline-unit-growth=200 --param=large-stack-frame-growth=4000)
set(CMAKE_C_VISIBILITY_PRESET hidden)

function(folder name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.c)
  add_library(uroce_${name} STATIC ${sources})
  target_link_libraries(uroce_${name} PUBLIC ${ARGN})
  if(optimise_whole)
    target_compile_options(uroce_${name} PRIVATE -flto=auto -ffat-lto-objects ${inline_widely})
  endif()
endfunction()

folder(base Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(uroce_base PUBLIC .)
target_compile_definitions(uroce_base PUBLIC UROCE_VERSION="${PROJECT_VERSION}"
  UROCE_VERSION_MAJOR=${PROJECT_VERSION_MAJOR} UROCE_VERSION_MINOR=${PROJECT_VERSION_MINOR}
  UROCE_VERSION_PATCH=${PROJECT_VERSION_PATCH})
if(UROCE_TESTS OR UROCE_FUZZ)
  target_compile_definitions(uroce_base PUBLIC UROCE_ASSERTIONS)
endif()

# For base/compat.h.
function(check_enumerator name header)
  check_c_source_compiles("#include <${header}>\nint main(void) { return ${name}; }" HAVE_${name})
  if(HAVE_${name})
    target_compile_definitions(uroce_base PUBLIC HAVE_${name})
  endif()
endfunction()
check_enumerator(IBV_WR_ATOMIC_WRITE infiniband/verbs.h)
check_enumerator(RDMA_NLDEV_CMD_RES_SRQ_GET rdma/rdma_netlink.h)
check_enumerator(RDMA_NLDEV_CMD_STAT_GET_STATUS rdma/rdma_netlink.h)

folder(wire uroce_base ${DEFLATE})
folder(device uroce_wire)
folder(fault uroce_device)
folder(pin uroce_device ${CMAKE_DL_LIBS})
folder(transport uroce_fault uroce_pin)
folder(mgmt uroce_device)
folder(control uroce_device)
folder(link uroce_fault uroce_control)
folder(sysfs uroce_device)
folder(client uroce_control)
folder(progress uroce_client uroce_transport uroce_link)
folder(objects uroce_progress)
folder(verbs uroce_objects ${CMAKE_DL_LIBS})
folder(nldev uroce_mgmt ${MNL})
folder(report uroce_device ${DW} ${JANSSON} m)
folder(check uroce_verbs)
folder(calls uroce_check)
folder(uapi uroce_calls)
folder(daemon uroce_nldev uroce_link uroce_control uroce_sysfs)

file(GLOB preload_sources CONFIGURE_DEPENDS preload/*.c)
add_library(uroce_preload MODULE ${preload_sources})
target_link_libraries(uroce_preload uroce_uapi uroce_sysfs ${CMAKE_DL_LIBS})
target_compile_options(uroce_preload PRIVATE -U_FORTIFY_SOURCE)
# With its own unwinder it loads no libgcc_s into every program.
target_link_options(uroce_preload PRIVATE -static-libgcc -Wl,-z,nodelete -Wl,--as-needed
  -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/preload/versions.map)
set_property(TARGET uroce_preload PROPERTY LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/preload/versions.map)
set_source_files_properties(preload/dlopen.c PROPERTIES COMPILE_OPTIONS
  "-O2;-foptimize-sibling-calls;-fno-lto;-fno-sanitize=all;-fno-stack-protector")
# A separate libpthread (before glibc 2.34) has an old version of fcntl. If ours is optimised at link
# time, ld 2.35 then gives it a stray version, and no program's call reaches it.
if(NOT CMAKE_HAVE_LIBC_PTHREAD)
  set_source_files_properties(preload/descriptors.c PROPERTIES COMPILE_OPTIONS -fno-lto)
endif()
set_target_properties(uroce_preload PROPERTIES OUTPUT_NAME uroce-preload
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib/uroce)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(uroce ${cli_sources})
target_link_libraries(uroce uroce_daemon uroce_report ${NCURSES} ${PCAP})
set_target_properties(uroce PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)

if(optimise_whole)
  target_compile_options(uroce_preload PRIVATE -flto=auto)
  target_link_options(uroce_preload PRIVATE -flto=auto)
  target_link_options(uroce_base INTERFACE $<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:-fno-lto>)
endif()

# The program finds the library at ../lib/uroce, wherever the tree is moved.
install(TARGETS uroce DESTINATION bin)
install(TARGETS uroce_preload DESTINATION lib/uroce)

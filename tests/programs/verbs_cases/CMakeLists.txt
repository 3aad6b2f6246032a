file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(verbs_cases ${sources} ${common})
target_include_directories(verbs_cases PRIVATE ..)
target_link_libraries(verbs_cases ibverbs pthread)

# The cases of the data path again, with libibverbs and its provider linked statically.
# common/ is compiled again, since the definition below changes ibv_get_device_list().
add_executable(verbs_static main.c rig.c events.c channels.c completion_queues.c datagrams.c lists.c
               posting.c shared_queues.c windows.c ${common_sources})
target_include_directories(verbs_static PRIVATE ..)
target_compile_definitions(verbs_static PRIVATE RDMA_STATIC_PROVIDERS=rxe)
find_library(STATIC_VERBS libibverbs.a)
get_filename_component(libraries ${STATIC_VERBS} DIRECTORY)
file(GLOB provider ${libraries}/librxe-rdmav*.a)
target_link_libraries(verbs_static ${provider} ${STATIC_VERBS} nl-route-3 nl-3 pthread)
set_target_properties(verbs_static PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/programs)

# Not linked to libibverbs: it loads the library itself, as NCCL does.
add_executable(dlopen_verbs main.c ../common/check.c)
target_include_directories(dlopen_verbs PRIVATE ..)
target_link_libraries(dlopen_verbs ${CMAKE_DL_LIBS})
set_target_properties(dlopen_verbs PROPERTIES BUILD_RPATH $ORIGIN/plugins)

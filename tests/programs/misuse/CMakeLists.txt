file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(misuse ${sources} ${common})
target_include_directories(misuse PRIVATE ..)
target_link_libraries(misuse rdmacm ibverbs pthread)
# The tests look for lines in its stacks, and a tail call would leave its frame out.
target_compile_options(misuse PRIVATE -g -fno-optimize-sibling-calls)

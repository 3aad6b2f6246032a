add_executable(wrapped main.c wrapper.c ${common})
target_include_directories(wrapped PRIVATE ..)
target_link_libraries(wrapped ibverbs ${CMAKE_DL_LIBS})

# Other people's preloaded libraries.
add_library(tracing_tool MODULE tracing_tool.c wrapper.c)
add_library(table_shim MODULE table_shim.c)
add_library(order_shim MODULE order_shim.c)
foreach(library tracing_tool table_shim order_shim)
  target_link_libraries(${library} ${CMAKE_DL_LIBS})
  set_target_properties(${library} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/programs)
endforeach()

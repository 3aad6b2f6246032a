add_executable(cm_newest main.c ../common/check.c)
target_include_directories(cm_newest PRIVATE ..)
target_link_libraries(cm_newest rdmacm ${CMAKE_DL_LIBS})

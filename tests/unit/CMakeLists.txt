# Each FOLDER/test_NAME.c is one program, BUILD/unit/FOLDER_NAME. support/ serves them all.
file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(unit_support STATIC ${support})
target_include_directories(unit_support PUBLIC .)
target_compile_definitions(unit_support PRIVATE CAPTURES="${PROJECT_SOURCE_DIR}/tests/captures")
target_link_libraries(unit_support PUBLIC uroce_transport cmocka pcap)

file(GLOB tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.c)
foreach(test ${tests})
  get_filename_component(folder ${test} DIRECTORY)
  string(REGEX REPLACE "/test_(.*)\\.c$" "_\\1" name ${test})
  add_executable(unit_${name} ${test})
  target_link_libraries(unit_${name} unit_support uroce_${folder})
  set_target_properties(unit_${name} PROPERTIES OUTPUT_NAME ${name}
                        RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/unit)
  add_test(NAME ${name} COMMAND unit_${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 120)
endforeach()

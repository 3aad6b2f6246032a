# Under other prefixes, such as /usr/local and ~/.local, Python searches a folder that is named after
# its version. A .pth file there leads it to ours.
execute_process(
  COMMAND python3 -c "import site; print(*site.getsitepackages(), site.getusersitepackages(), sep=';')"
  OUTPUT_VARIABLE searched OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}" ABSOLUTE)
list(FIND searched "${prefix}/${packages}" found)
foreach(folder IN LISTS searched)
  string(FIND "${folder}" "${prefix}/lib" position)
  if(found EQUAL -1 AND position EQUAL 0)
    file(RELATIVE_PATH way "${folder}" "${prefix}/${packages}")
    file(WRITE "$ENV{DESTDIR}${folder}/uroce.pth" "${way}\n")
    list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${folder}/uroce.pth")
    break()
  endif()
endforeach()

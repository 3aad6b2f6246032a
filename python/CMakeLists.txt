# Debian's Python searches this folder under /usr. The metadata lets pytest find the plugin.
set(packages lib/python3/dist-packages)
set(metadata ${CMAKE_CURRENT_BINARY_DIR}/uroce-${PROJECT_VERSION}.dist-info)
file(WRITE ${metadata}/METADATA "Metadata-Version: 2.1\nName: uroce\nVersion: ${PROJECT_VERSION}\n")
file(WRITE ${metadata}/entry_points.txt "[pytest11]\nuroce.pytest_plugin = uroce.pytest_plugin\n")
install(DIRECTORY uroce ${metadata} DESTINATION ${packages} PATTERN __pycache__ EXCLUDE)
install(CODE "set(packages ${packages})")
install(SCRIPT link_packages.cmake)

# It needs libc alone.
add_executable(libc_versions main.c)

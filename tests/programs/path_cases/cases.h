#pragma once

/* Each takes a spelling of a path, and checks that it leads to `canonical`, which is ours. */
void check_file(const char *path, const char *canonical);
void check_node(const char *path, const char *canonical);
void check_directory(const char *path, const char *canonical);

/* Prints what one of libc's ways to list or walk finds at a path, a line for each entry. */
void print_walk(const char *way, const char *path);

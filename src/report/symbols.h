/* Turns the text of base/stack.h into functions, files and lines, by libdw. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/*
 * Returns an array of {"function", "file", "line", "module", "address"}, the innermost first and
 * inlined functions included. The first three are null where the program lacks them. It starts at
 * the verb that the program called, and ends at main() or at a thread's function.
 */
json_t *symbols_resolve(const char *stack);
/* Prints such an array, a frame on a line. */
void symbols_print(FILE *out, int indent, const json_t *frames);

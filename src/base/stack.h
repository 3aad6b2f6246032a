/* The calling thread's stack, cheaply enough to take at every work request. */
#pragma once

#include "base/util.h"

#define STACK_DEPTH 24
#define STACK_TEXT_SIZE 1536

struct stack;

/*
 * A call path always gives the same pointer in one thread, and it stays valid. Returns NULL if
 * there are too many paths to keep.
 */
const struct stack *stack_here(void) NOINLINE;
/*
 * Writes a line "FILE+0xADDRESS" for each frame outside uroce, the innermost first, as far as they
 * fit. The address is that of the call in the file, so it is the same in every run and process.
 * report/symbols.h turns the text into functions and lines. `stack` may be NULL.
 */
void stack_describe(const struct stack *stack, char text[STACK_TEXT_SIZE]) COLD;
/* Whether any frame lies in a file whose name contains `name`. */
bool stack_passes_through(const struct stack *stack, const char *name) COLD;
/* The path of the file that is mapped there: empty for the program, and NULL for none. */
const char *stack_module_at(const void *address);

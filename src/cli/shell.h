/* Printing commands that can be pasted into a shell. */
#pragma once

#include <stdio.h>

/* Writes one word, quoted if it has to be. Control characters become escapes, inside $'...'. */
void shell_quote(FILE *out, const char *word);

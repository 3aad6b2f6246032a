/* The table of adapters, for people. */
#pragma once

#include <stdio.h>

/* The generated part of docs/adapters.md. */
void adapter_tables_print(FILE *out);

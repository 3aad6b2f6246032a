/* The table of adapters, for people. */
#pragma once

#include <stdio.h>

#include "device/adapter.h"

/* The generated part of docs/adapters.md. */
void adapter_tables_print(FILE *out);
/* One profile, for `uroce explain`. */
void explain_adapter(FILE *out, enum adapter_id id);

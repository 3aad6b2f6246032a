/* A sweep's results, for people and as JSON. */
#pragma once

#include <stdio.h>

#include "cli/sweep_results.h"

void sweep_print_text(FILE *out, const struct sweep_results *results);
void sweep_print_json(FILE *out, const struct sweep_results *results);
/* "3 survived, 1 hung", leaving out what is zero and what has not been run. */
void sweep_append_totals(char *text, size_t size, const struct sweep_results *results);
/* `lines` is a run's "output". */
void sweep_print_output(FILE *out, const json_t *lines);

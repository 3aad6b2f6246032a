/* The checker's findings, for people and as JSON. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "device/state.h"

void finding_print(FILE *out, const struct finding *finding);
/* Prints every finding that is kept, under a heading, and returns how many. */
unsigned int findings_print_all(FILE *out, const struct state *state);
/* An array of the findings of one job, or with 0 of all. */
json_t *findings_to_json(const struct state *state, uint64_t job);
void explain_check(FILE *out, enum check check);

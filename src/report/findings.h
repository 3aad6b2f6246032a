/* The checker's findings, for people and as JSON. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "device/state.h"

void finding_print(FILE *out, const struct finding *finding);
/* Prints every finding that is kept, under a heading, and returns how many. */
unsigned int findings_print_all(FILE *out, const struct state *state);
json_t *finding_to_json(const struct state *state, const struct finding *finding);
void explain_check(FILE *out, enum check check);

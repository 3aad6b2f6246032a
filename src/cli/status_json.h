/* `uroce status --json`. docs/observing.md describes the layout. */
#pragma once

#include "cli/status_model.h"
#include "report/json.h"

/* `status` is NULL if no devices are up. */
void status_print_json(FILE *out, const struct status *status);
json_t *status_faults_json(const struct state *state, unsigned int host);

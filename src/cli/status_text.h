/* `uroce status` for people. */
#pragma once

#include "cli/status_model.h"

void status_print_text(FILE *out, const struct status *status);

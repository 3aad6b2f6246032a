/* --host, which every command takes, and what it means for a program under `uroce run`. */
#pragma once

#include "cli/session.h"

/* From now on, sessions are that host's. This overrides $UROCE_HOST. */
int host_option_set(const char *name, struct reason *reason);
/*
 * Takes --host out of the arguments before any `--`, or with `only_leading` out of their start.
 * Returns how many are left, or -EINVAL, having said why.
 */
int host_option_extract(int argc, char **argv, bool only_leading);
bool host_option_was_given(void);
/* Sets the variables that put a program on the session's host, or on none. */
int host_option_export(const struct session *session, struct reason *reason);

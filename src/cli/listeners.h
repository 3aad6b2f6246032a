/* The condition `listening`. */
#pragma once

#include "cli/session.h"
#include "report/condition.h"

/* Returns 1 if a program of the session's host listens on the condition's port, or else 0. */
int listeners_find(struct session *session, const struct condition *condition,
		   struct reason *reason);

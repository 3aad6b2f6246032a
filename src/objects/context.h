/* Opening and closing a device, and the events that concern all of it. */
#pragma once

#include "objects/object.h"

/* These two take the lock themselves. */
int context_create(unsigned int number, struct context **context);
void context_destroy(struct context *context);
/*
 * These take and release the lock for a verb. On a device that has failed, only one that destroys
 * gets in.
 */
int context_enter(struct context *context, bool destroys, int *cancel_state);
void context_leave(struct context *context, int cancel_state);
/* Whether a fatal error or `uroce down` has ended it. Needs no lock. */
bool context_is_dead(const struct context *context);
/* Raises the events that the device has had since the last call. */
void context_catch_up(struct context *context);

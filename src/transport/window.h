#pragma once

#include "device/keys.h"

/* Leaves a window unbound. The caller holds the binding lock. */
void window_unbind(struct key_table *keys, struct key_entry *window);

/* Which regions pin/ follows: those that an adapter would pin, under its habit or the checker. */
#pragma once

#include "objects/key.h"
#include "pin/pins.h"

/* Follows the regions that are registered from now on, though the device may pin nothing. */
void pinning_observe(pins_report_fn *on_peer_access);
/* Call once the region has its range. Returns -ENOMEM. */
int pinning_add(struct key_object *mr);

/* The sysfs files that a plain file cannot stand in for. */
#pragma once

#include "preload/place.h"

/* Call these around opening a place in our trees. The first may change its `real`. */
void attribute_prepare(struct place *place);
int attribute_opened(const struct place *place, int fd);

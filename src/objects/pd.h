/* Protection domains. */
#pragma once

#include "objects/object.h"

int pd_create(struct context *context, struct object **pd);

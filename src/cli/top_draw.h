/* The layout of `uroce top`. */
#pragma once

#include "cli/top_model.h"

void top_draw(const struct top *top);

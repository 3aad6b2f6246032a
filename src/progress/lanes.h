/* Making lanes, and choosing one for a QP. Needs the process's lock. */
#pragma once

#include "progress/lane.h"

/* Gives `preferred`, which may be NULL, if that has room. */
int lanes_choose(struct engine *engine, struct lane *preferred, struct lane **lane);

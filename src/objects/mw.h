/* Memory windows. Work requests bind and invalidate them; see transport/memory_window.h. */
#pragma once

#include "objects/key.h"

int mw_create(struct object *pd, enum ibv_mw_type type, struct key_object **mw);

/* Internal invariants, checked in test builds. Never use these on input. */
#pragma once

#include <stdlib.h>

#include "base/log.h"

#ifdef UROCE_ASSERTIONS
#define ASSERT(condition)                                                                         \
	do {                                                                                      \
		if (unlikely(!(condition))) {                                                     \
			log_error("%s:%d: broken invariant: %s", __FILE__, __LINE__, #condition); \
			abort();                                                                  \
		}                                                                                 \
	} while (0)
#else
#define ASSERT(condition) ((void)sizeof(condition))
#endif

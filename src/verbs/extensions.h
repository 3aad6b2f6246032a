/* The verbs that the rxe provider lacks. Each file of them has a function that installs its own. */
#pragma once

#include "verbs/installation.h"
#include "verbs/slots.h"

/* A verb goes in the context's public pointer, or else in its slot of `table`. */
struct extension_site {
	struct installation *installation;
	struct verbs_context *context;
	const struct slots *slots;
	void **table;
};

static inline void site_fill_slot(const struct extension_site *site, int slot, void *function)
{
	if (slot >= 0)
		site->table[slot] = function;
}

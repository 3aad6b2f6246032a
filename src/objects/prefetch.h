/* ibv_advise_mr(): brings in the pages of on-demand regions. */
#pragma once

#include "objects/object.h"

/* Checks every entry, and gives each its address in memory in `ranges`. */
int prefetch_resolve(struct object *pd, enum ibv_advise_mr_advice advice,
		     const struct ibv_sge *sges, uint32_t count, struct iovec *ranges);
/* Needs no lock, since it may take long. Returns -EFAULT if a page could not be had. */
int prefetch_pages(struct context *context, enum ibv_advise_mr_advice advice,
		   const struct iovec *ranges, uint32_t count);

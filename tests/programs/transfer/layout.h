/* Where a message lies in a region: in one piece or several, with guard bytes around each. */
#ifndef TRANSFER_LAYOUT_H
#define TRANSFER_LAYOUT_H

#include "session.h"

/* The room that a region needs beyond its longest message. */
#define LAYOUT_OVERHEAD 4096

struct layout {
	struct ibv_mr *mr;
	struct ibv_sge sges[ENDPOINT_MAX_SGE];
	int count;
	size_t length;
	size_t start, end; /* of the first piece, and of the last guard */
};

/* Fills the whole span with guard bytes. The seed picks the alignment and the cuts. */
struct layout layout_create(struct ibv_mr *mr, size_t length, int pieces, uint64_t seed);
void layout_fill(const struct layout *layout, uint64_t seed);
/* Checks the guards, and the pattern that starts `skip` bytes into the message. */
void layout_check(const struct layout *layout, size_t skip, uint64_t seed);
void layout_wipe(const struct layout *layout);

#endif

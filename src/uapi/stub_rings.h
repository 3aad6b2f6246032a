/*
 * The rxe provider maps a ring for each queue from the device's descriptor. Our verbs never use
 * those, so each is one page of a sparse file.
 */
#pragma once

#include <netinet/in.h>

#include <rdma/rdma_user_rxe.h>

#include "base/util.h"

struct stub_rings {
	int fd;
	uint64_t size;
};

int stub_rings_open(struct stub_rings *rings);
void stub_rings_close(struct stub_rings *rings);
/* Places the next one or two rings that the provider will map. `second` may be NULL. */
void stub_rings_place(const struct stub_rings *rings, struct mminfo *first, struct mminfo *second);
/* The provider checks the size of a CQ's entries, so that page is not left empty. */
int stub_rings_place_cq(const struct stub_rings *rings, struct mminfo *ring);

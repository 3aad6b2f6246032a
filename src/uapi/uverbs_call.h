/* One command to /dev/infiniband/uverbsN, with the rxe driver's ABI, as its handler sees it. */
#pragma once

#include "objects/destroy.h"
#include "uapi/stub_rings.h"

struct uverbs_call {
	struct context *context;
	const struct stub_rings *rings;
	int fd;
	const void *request; /* zero beyond what the program sent */
	void *response;	     /* zeroed, as is the next */
	void *driver_response;
	uint32_t response_size; /* that the program has room for */
	bool extended;
	const void *driver_request;
};

typedef int uverbs_handler(struct uverbs_call *call);

/* Returns NULL, and sets the error if none is set, for a handle that is no such object here. */
void *uverbs_find(const struct uverbs_call *call, uint32_t handle, enum object_kind kind,
		  int *error);
int uverbs_destroy(const struct uverbs_call *call, uint32_t handle, enum object_kind kind,
		   struct events_reported *reported);

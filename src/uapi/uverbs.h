/* The commands of /dev/infiniband/uverbsN, with the rxe driver's ABI. */
#pragma once

#include "engine/objects.h"
#include "uapi/file.h"

struct uverbs_call {
	struct context *context;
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

uverbs_handler uverbs_get_context, uverbs_query_device, uverbs_query_port;
uverbs_handler uverbs_alloc_pd, uverbs_dealloc_pd, uverbs_reg_mr, uverbs_dereg_mr, uverbs_alloc_mw,
	uverbs_dealloc_mw, uverbs_create_ah, uverbs_destroy_ah;
uverbs_handler uverbs_create_comp_channel, uverbs_create_cq, uverbs_resize_cq, uverbs_destroy_cq,
	uverbs_req_notify_cq, uverbs_create_srq, uverbs_create_xsrq, uverbs_modify_srq,
	uverbs_query_srq, uverbs_destroy_srq;
uverbs_handler uverbs_create_qp, uverbs_query_qp, uverbs_modify_qp, uverbs_destroy_qp,
	uverbs_post_send, uverbs_attach_mcast, uverbs_detach_mcast;

/* hooks.c: patches the provider's public function pointers, as the objects they serve appear. */
void hooks_cq_created(const struct cq_object *cq, int fd);
void hooks_qp_created(const struct qp_object *qp, int fd);

/* The functions of libibverbs, for the trace and for faults on calls. */
#include "calls/context_verbs.h"
#include "preload/rdma_core.h"

static struct ibv_context *wrap_opened(struct ibv_context *context)
{
	if (context)
		context_verbs_wrap(context);
	return context;
}

#define OPEN_DEVICE(device) wrap_opened(real(device))
RDMA_WRAPPER("IBVERBS_1.1", struct ibv_context *, ibv_open_device, (struct ibv_device * device))
{
	FIND_REAL(ibv_open_device, NULL)
	WRAPPER_BODY(CALL_ibv_open_device, NULL_, OPEN_DEVICE, (device), SHOW_ALL(device));
}

/* ibv_reg_mr() is a macro, which may call any of these three. */
#define SHOW_REGION SHOW_ALL(pd, addr, length) show_access(&call, access)
#define REGISTRATION (iova == (uintptr_t)addr ? CALL_ibv_reg_mr : CALL_ibv_reg_mr_iova)

RDMA_CALL_SHOWN("IBVERBS_1.1", NULL_, struct ibv_mr *, ibv_reg_mr,
		(struct ibv_pd * pd, void *addr, size_t length, int access),
		(pd, addr, length, access), SHOW_REGION)

RDMA_WRAPPER("IBVERBS_1.7", struct ibv_mr *, ibv_reg_mr_iova,
	     (struct ibv_pd * pd, void *addr, size_t length, uint64_t iova, int access))
{
	RDMA_BODY(REGISTRATION, NULL_, ibv_reg_mr_iova, (pd, addr, length, iova, access),
		  SHOW_REGION);
}

RDMA_WRAPPER("IBVERBS_1.8", struct ibv_mr *, ibv_reg_mr_iova2,
	     (struct ibv_pd * pd, void *addr, size_t length, uint64_t iova, unsigned int access))
{
	RDMA_BODY(REGISTRATION, NULL_, ibv_reg_mr_iova2, (pd, addr, length, iova, access),
		  SHOW_REGION);
}

RDMA_WRAPPER("IBVERBS_1.11", int, _ibv_query_gid_ex,
	     (struct ibv_context * context, uint32_t port_num, uint32_t index, void *entry,
	      uint32_t flags, size_t size))
{
	RDMA_BODY(CALL_ibv_query_gid_ex, ERRNO_, _ibv_query_gid_ex,
		  (context, port_num, index, entry, flags, size),
		  SHOW_ALL(context, port_num, index));
}

RDMA_WRAPPER("IBVERBS_1.11", ssize_t, _ibv_query_gid_table,
	     (struct ibv_context * context, void *entries, size_t max_entries, uint32_t flags,
	      size_t size))
{
	RDMA_BODY(CALL_ibv_query_gid_table, NEGATED_, _ibv_query_gid_table,
		  (context, entries, max_entries, flags, size), SHOW_ALL(context, max_entries));
}

RDMA_CALL("IBVERBS_1.1", ERRNO, int, ibv_fork_init, (void), ())
RDMA_LIST_CALL("IBVERBS_1.1", struct ibv_device **, ibv_get_device_list)
RDMA_VOID_CALL("IBVERBS_1.1", ibv_free_device_list, (struct ibv_device * *list), (list))
RDMA_CALL("IBVERBS_1.10", NULL, struct ibv_context *, ibv_import_device, (int cmd_fd), (cmd_fd))
RDMA_CALL("IBVERBS_1.1", MINUS_ONE, int, ibv_close_device, (struct ibv_context * context),
	  (context))
RDMA_CALL("IBVERBS_1.1", ERRNO, int, ibv_query_device,
	  (struct ibv_context * context, struct ibv_device_attr *attr), (context, attr))
RDMA_CALL("IBVERBS_1.1", ERRNO, int, ibv_query_port,
	  (struct ibv_context * context, uint8_t port_num, void *attr), (context, port_num, attr))
RDMA_CALL_SHOWN("IBVERBS_1.1", MINUS_ONE_, int, ibv_query_gid,
		(struct ibv_context * context, uint8_t port_num, int index, union ibv_gid *gid),
		(context, port_num, index, gid), SHOW_ALL(context, port_num, index))
RDMA_CALL("IBVERBS_1.1", MINUS_ONE, int, ibv_query_pkey,
	  (struct ibv_context * context, uint8_t port_num, int index, __be16 *pkey),
	  (context, port_num, index, pkey))
RDMA_CALL("IBVERBS_1.5", MINUS_ONE, int, ibv_get_pkey_index,
	  (struct ibv_context * context, uint8_t port_num, __be16 pkey), (context, port_num, pkey))
RDMA_CALL_SHOWN("IBVERBS_1.1", MINUS_ONE_, int, ibv_get_async_event,
		(struct ibv_context * context, struct ibv_async_event *event), (context, event),
		SHOW_ALL(context) call_note_wait(&call, context->async_fd))
RDMA_VOID_CALL("IBVERBS_1.1", ibv_ack_async_event, (struct ibv_async_event * event), (event))

RDMA_CALL("IBVERBS_1.1", NULL, struct ibv_pd *, ibv_alloc_pd, (struct ibv_context * context),
	  (context))
RDMA_CALL("IBVERBS_1.10", NULL, struct ibv_pd *, ibv_import_pd,
	  (struct ibv_context * context, uint32_t pd_handle), (context, pd_handle))
RDMA_CALL("IBVERBS_1.1", ERRNO, int, ibv_dealloc_pd, (struct ibv_pd * pd), (pd))
RDMA_CALL("IBVERBS_1.12", NULL, struct ibv_mr *, ibv_reg_dmabuf_mr,
	  (struct ibv_pd * pd, uint64_t offset, size_t length, uint64_t iova, int fd, int access),
	  (pd, offset, length, iova, fd, access))
RDMA_CALL("IBVERBS_1.10", NULL, struct ibv_mr *, ibv_import_mr,
	  (struct ibv_pd * pd, uint32_t mr_handle), (pd, mr_handle))
/* -1 is IBV_REREG_MR_ERR_INPUT, which leaves the region as it was. */
RDMA_CALL_SHOWN("IBVERBS_1.1", MINUS_ONE_, int, ibv_rereg_mr,
		(struct ibv_mr * mr, int flags, struct ibv_pd *pd, void *addr, size_t length,
		 int access),
		(mr, flags, pd, addr, length, access),
		SHOW_ALL(mr, flags, addr, length) show_access(&call, access))
RDMA_CALL("IBVERBS_1.1", ERRNO, int, ibv_dereg_mr, (struct ibv_mr * mr), (mr))

RDMA_CALL("IBVERBS_1.0", NULL, struct ibv_comp_channel *, ibv_create_comp_channel,
	  (struct ibv_context * context), (context))
RDMA_CALL("IBVERBS_1.0", ERRNO, int, ibv_destroy_comp_channel, (struct ibv_comp_channel * channel),
	  (channel))
RDMA_CALL("IBVERBS_1.1", NULL, struct ibv_cq *, ibv_create_cq,
	  (struct ibv_context * context, int cqe, void *cq_context,
	   struct ibv_comp_channel *channel, int comp_vector),
	  (context, cqe, cq_context, channel, comp_vector))
RDMA_CALL("IBVERBS_1.1", ERRNO, int, ibv_resize_cq, (struct ibv_cq * cq, int cqe), (cq, cqe))
RDMA_CALL("IBVERBS_1.1", ERRNO, int, ibv_destroy_cq, (struct ibv_cq * cq), (cq))
RDMA_CALL_SHOWN("IBVERBS_1.1", MINUS_ONE_, int, ibv_get_cq_event,
		(struct ibv_comp_channel * channel, struct ibv_cq **cq, void **cq_context),
		(channel, cq, cq_context), SHOW_ALL(channel) call_note_wait(&call, channel->fd))
RDMA_VOID_CALL("IBVERBS_1.1", ibv_ack_cq_events, (struct ibv_cq * cq, unsigned int nevents),
	       (cq, nevents))
RDMA_CALL("IBVERBS_1.1", NULL, struct ibv_srq *, ibv_create_srq,
	  (struct ibv_pd * pd, struct ibv_srq_init_attr *attr), (pd, attr))
RDMA_CALL("IBVERBS_1.1", ERRNO, int, ibv_modify_srq,
	  (struct ibv_srq * srq, struct ibv_srq_attr *attr, int attr_mask), (srq, attr, attr_mask))
RDMA_CALL("IBVERBS_1.1", ERRNO, int, ibv_query_srq,
	  (struct ibv_srq * srq, struct ibv_srq_attr *attr), (srq, attr))
RDMA_CALL("IBVERBS_1.1", ERRNO, int, ibv_destroy_srq, (struct ibv_srq * srq), (srq))

RDMA_CALL("IBVERBS_1.1", NULL, struct ibv_qp *, ibv_create_qp,
	  (struct ibv_pd * pd, struct ibv_qp_init_attr *attr), (pd, attr))
RDMA_CALL_SHOWN("IBVERBS_1.1", ERRNO_, int, ibv_modify_qp,
		(struct ibv_qp * qp, struct ibv_qp_attr *attr, int attr_mask),
		(qp, attr, attr_mask), SHOW_ALL(qp) show_qp_changes(&call, attr, attr_mask))
RDMA_CALL_SHOWN("IBVERBS_1.1", ERRNO_, int, ibv_query_qp,
		(struct ibv_qp * qp, struct ibv_qp_attr *attr, int attr_mask,
		 struct ibv_qp_init_attr *init_attr),
		(qp, attr, attr_mask, init_attr), SHOW_ALL(qp, attr_mask))
RDMA_CALL("IBVERBS_1.10", ERRNO, int, ibv_set_ece, (struct ibv_qp * qp, void *ece), (qp, ece))
RDMA_CALL("IBVERBS_1.10", ERRNO, int, ibv_query_ece, (struct ibv_qp * qp, void *ece), (qp, ece))
RDMA_CALL("IBVERBS_1.1", ERRNO, int, ibv_destroy_qp, (struct ibv_qp * qp), (qp))
RDMA_CALL("IBVERBS_1.1", NULL, struct ibv_ah *, ibv_create_ah,
	  (struct ibv_pd * pd, struct ibv_ah_attr *attr), (pd, attr))
RDMA_CALL("IBVERBS_1.1", NULL, struct ibv_ah *, ibv_create_ah_from_wc,
	  (struct ibv_pd * pd, struct ibv_wc *wc, struct ibv_grh *grh, uint8_t port_num),
	  (pd, wc, grh, port_num))
RDMA_CALL_SHOWN("IBVERBS_1.1", MINUS_ONE_, int, ibv_init_ah_from_wc,
		(struct ibv_context * context, uint8_t port_num, struct ibv_wc *wc,
		 struct ibv_grh *grh, struct ibv_ah_attr *attr),
		(context, port_num, wc, grh, attr), SHOW_ALL(context, port_num, wc, grh))
RDMA_CALL("IBVERBS_1.1", ERRNO, int, ibv_destroy_ah, (struct ibv_ah * ah), (ah))
RDMA_CALL("IBVERBS_1.1", ERRNO, int, ibv_attach_mcast,
	  (struct ibv_qp * qp, const union ibv_gid *gid, uint16_t lid), (qp, gid, lid))
RDMA_CALL("IBVERBS_1.1", ERRNO, int, ibv_detach_mcast,
	  (struct ibv_qp * qp, const union ibv_gid *gid, uint16_t lid), (qp, gid, lid))

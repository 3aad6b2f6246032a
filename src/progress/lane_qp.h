/* A QP's life in its lane. These need the process's lock, and take the lane's. */
#pragma once

#include "progress/lane.h"

struct lane_qp_setup {
	enum ibv_qp_type type;
	uint32_t pd, device, mtu;
	bool signals_all;
	struct ibv_qp_cap cap;
	struct ring send_queue;
	struct receive_queue *receive_queue;  /* NULL on XRC */
	struct lane_cq *send_cq, *receive_cq; /* NULL for an XRC target */
	struct lane_srq *srq;		      /* or NULL */
	uint32_t srq_handle;
	struct event_source *async;
	struct lane **home;	/* of its thread domain or XRC domain; or NULL */
	const void *xrc_domain; /* of a target */
};

/* What a change needs that could fail. The change leaves in it what the QP no longer needs. */
struct qp_resources {
	struct path path;
	struct response *responses;
	uint32_t response_count;
};

/* Gets those ready. It runs under the lane's lock, once the change is known to be valid. */
typedef int qp_prepare_fn(const struct lane_qp *qp, const struct ibv_qp_attr *attr, int mask,
			  struct qp_resources *resources, void *context);

/* `qp` must be zeroed. */
int lane_qp_create(struct engine *engine, struct lane_qp *qp, const struct lane_qp_setup *setup);
int lane_qp_modify(struct lane_qp *qp, const struct ibv_qp_attr *attr, int mask,
		   struct qp_resources *resources, qp_prepare_fn *prepare, void *context);
void lane_qp_query(struct lane_qp *qp, struct ibv_qp_attr *attr);
void lane_qp_set_burst(struct lane_qp *qp, uint32_t bytes);
void lane_qp_forbid_probes(struct lane_qp *qp, bool forbidden);
/* Adds the listener, or removes it. */
void lane_qp_listen(struct lane_qp *qp, struct qp_listener *listener, bool listens);
/* Turns an XRC target away from an SRQ that no number finds any more, and waits for its packet. */
void lane_qp_forget_srq(struct lane_qp *qp, const struct lane_srq *srq);
/* Polling the CQ will drive the lane. */
void lane_attach_cq(struct lane *lane, struct lane_cq *cq);
/* Applies a fatal rule, if it selects the QP and has not used up its count. */
void lane_qp_offer_rule(struct lane_qp *qp, struct fault_rule *rule);
void lane_qp_fail_with_device(struct lane_qp *qp);
void lane_qp_destroy(struct lane_qp *qp, struct qp_resources *resources);

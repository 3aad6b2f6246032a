#include "nldev/resources.h"

#include "mgmt/cm_query.h"

#define MAX_ENTRY_SIZE 512
#define MAX_SRQ_USERS 24

/* A dump fills a table with entries; a request for one by number gets it without the nesting. */
struct listing {
	struct nldev_call *call;
	uint16_t table, entry, number;
	struct nlattr *open_table, *open_entry;
	bool found;
};

static void close_table(struct listing *listing)
{
	if (!listing->open_table)
		return;
	nest_end(listing->call, listing->open_table);
	message_send(listing->call);
	listing->open_table = NULL;
}

/* Returns false if the request names a different entry. */
static bool entry_begin(struct listing *listing, uint32_t number)
{
	struct nldev_call *call = listing->call;
	uint32_t wanted;

	if (!call->dump && (!request_u32(call, listing->number, &wanted) || wanted != number))
		return false;
	if (!listing->open_table)
		message_begin(call);
	if (call->dump && !listing->open_table)
		listing->open_table = nest_begin(call, listing->table);
	if (call->dump)
		listing->open_entry = nest_begin(call, listing->entry);
	put_u32(call, listing->number, number);
	return listing->found = true;
}

static void entry_end(struct listing *listing)
{
	if (!listing->call->dump) {
		message_send(listing->call);
		return;
	}
	nest_end(listing->call, listing->open_entry);
	if (listing->call->message->nlmsg_len + MAX_ENTRY_SIZE > MAX_NETLINK_MESSAGE)
		close_table(listing);
}

static int listing_end(struct listing *listing)
{
	close_table(listing);
	return listing->found || listing->call->dump ? 0 : -ENOENT;
}

static void put_owner(struct nldev_call *call, uint32_t process)
{
	put_u32(call, RDMA_NLDEV_ATTR_RES_PID, call->nldev->state->processes[process].pid);
}

static void put_qp(struct nldev_call *call, const struct qp_summary *qp, uint32_t process)
{
	put_u32(call, RDMA_NLDEV_ATTR_PORT_INDEX, PORT_NUMBER);
	if (qp->type != IBV_QPT_UD) {
		put_u32(call, RDMA_NLDEV_ATTR_RES_RQPN, qp->dest_qpn);
		put_u32(call, RDMA_NLDEV_ATTR_RES_RQ_PSN, qp->rq_psn);
		put_u8(call, RDMA_NLDEV_ATTR_RES_PATH_MIG_STATE, IBV_MIG_MIGRATED);
	}
	put_u32(call, RDMA_NLDEV_ATTR_RES_SQ_PSN, qp->sq_psn);
	put_u8(call, RDMA_NLDEV_ATTR_RES_TYPE, qp->type);
	put_u8(call, RDMA_NLDEV_ATTR_RES_STATE, qp->state);
	if (qp->type != IBV_QPT_XRC_RECV)
		put_u32(call, RDMA_NLDEV_ATTR_RES_PDN, object_number(process, qp->pd));
	put_owner(call, process);
}

int answer_qps(struct nldev_call *call)
{
	struct listing listing = { .call = call,
				   .table = RDMA_NLDEV_ATTR_RES_QP,
				   .entry = RDMA_NLDEV_ATTR_RES_QP_ENTRY,
				   .number = RDMA_NLDEV_ATTR_RES_LQPN };
	const struct nldev *nldev = call->nldev;

	for (uint32_t lane = 0; lane < nldev->state->lanes_used; lane++) {
		const struct lane_header *header = nldev->lanes[lane];

		for (uint32_t i = 0; header && i < min_u64(header->summaries_used, LANE_QPS); i++) {
			const struct qp_summary *qp = &header->summaries[i];
			uint32_t qpn = load_acquire(&qp->qpn);

			if (!qpn || qp->device != call->device_index || !entry_begin(&listing, qpn))
				continue;
			put_qp(call, qp, nldev->state->lanes[lane].process);
			entry_end(&listing);
		}
	}
	return listing_end(&listing);
}

static void put_address(struct nldev_call *call, uint16_t type, const union ip_address *address)
{
	struct sockaddr_storage storage = { 0 };

	memcpy(&storage, address, sizeof(*address));
	mnl_attr_put(call->message, type, sizeof(storage), &storage);
}

static void put_cm_id(struct nldev_call *call, const struct cm_id_summary *id)
{
	put_u32(call, RDMA_NLDEV_ATTR_PORT_INDEX, PORT_NUMBER);
	if (id->qpn) {
		put_u32(call, RDMA_NLDEV_ATTR_RES_LQPN, id->qpn);
		put_u8(call, RDMA_NLDEV_ATTR_RES_TYPE, id->qp_type);
	}
	put_u32(call, RDMA_NLDEV_ATTR_RES_PS, id->port_space);
	put_u8(call, RDMA_NLDEV_ATTR_RES_STATE, id->state);
	put_address(call, RDMA_NLDEV_ATTR_RES_SRC_ADDR, &id->source);
	put_address(call, RDMA_NLDEV_ATTR_RES_DST_ADDR, &id->destination);
	put_owner(call, id->process);
}

/* Lists them, or only counts them if `listing` is NULL. */
static uint64_t visit_cm_ids(struct nldev_call *call, struct listing *listing)
{
	struct cm_id_summary id;
	uint64_t total = 0;

	for (uint32_t next = 0; cm_next_summary(call->nldev->cm, call->device_index, next, &id);
	     next = id.handle + 1) {
		total++;
		if (listing && entry_begin(listing, id.handle)) {
			put_cm_id(call, &id);
			entry_end(listing);
		}
	}
	return total;
}

int answer_cm_ids(struct nldev_call *call)
{
	struct listing listing = { .call = call,
				   .table = RDMA_NLDEV_ATTR_RES_CM_ID,
				   .entry = RDMA_NLDEV_ATTR_RES_CM_ID_ENTRY,
				   .number = RDMA_NLDEV_ATTR_RES_CM_IDN };

	visit_cm_ids(call, &listing);
	return listing_end(&listing);
}

#define KIND(command, kind, name, number)                                  \
	[RDMA_NLDEV_CMD_##command] = { kind, RDMA_NLDEV_ATTR_RES_##name,   \
				       RDMA_NLDEV_ATTR_RES_##name##_ENTRY, \
				       RDMA_NLDEV_ATTR_RES_##number }

static const struct object_kind_listing {
	enum object_kind kind;
	uint16_t table, entry, number;
} object_kinds[] = {
	KIND(RES_CQ_GET, OBJECT_CQ, CQ, CQN),	  KIND(RES_MR_GET, OBJECT_MR, MR, MRN),
	KIND(RES_PD_GET, OBJECT_PD, PD, PDN),	  KIND(RES_CTX_GET, OBJECT_CONTEXT, CTX, CTXN),
	KIND(RES_SRQ_GET, OBJECT_SRQ, SRQ, SRQN), KIND(STAT_GET, OBJECT_MR, MR, MRN),
};

/* `rdma` shows no SRQ without this table. It has room for only the first few of its QPs. */
static void put_srq_users(struct nldev_call *call, uint32_t process, uint32_t srq)
{
	struct nlattr *table = nest_begin(call, RDMA_NLDEV_ATTR_RES_QP);
	const struct nldev *nldev = call->nldev;
	unsigned int listed = 0;

	for (uint32_t lane = 0; lane < nldev->state->lanes_used; lane++) {
		const struct lane_header *header =
			nldev->state->lanes[lane].process == process ? nldev->lanes[lane] : NULL;

		for (uint32_t i = 0; header && i < min_u64(header->summaries_used, LANE_QPS); i++) {
			const struct qp_summary *qp = &header->summaries[i];

			if (qp->qpn && qp->srq == srq && listed++ < MAX_SRQ_USERS)
				put_qp_entry(call, qp->qpn);
		}
	}
	nest_end(call, table);
}

static void put_object(struct nldev_call *call, const struct object_summary *object,
		       uint32_t process, uint32_t handle)
{
	if (object->kind == OBJECT_MR) {
		put_u32(call, RDMA_NLDEV_ATTR_RES_RKEY, object->key);
		put_u32(call, RDMA_NLDEV_ATTR_RES_LKEY, object->key);
		put_u64(call, RDMA_NLDEV_ATTR_RES_MRLEN, object->size);
	} else if (object->kind == OBJECT_SRQ) {
		put_u8(call, RDMA_NLDEV_ATTR_RES_TYPE, object->key ? IBV_SRQT_XRC : IBV_SRQT_BASIC);
		put_srq_users(call, process, handle);
	} else if (object->kind != OBJECT_CONTEXT) {
		put_u64(call, RDMA_NLDEV_ATTR_RES_USECNT, object->users);
		put_u32(call, RDMA_NLDEV_ATTR_RES_CTXN, object_number(process, object->context));
	}
	if (object->kind == OBJECT_CQ)
		put_u32(call, RDMA_NLDEV_ATTR_RES_CQE, object->size);
	if (object->pd)
		put_u32(call, RDMA_NLDEV_ATTR_RES_PDN, object_number(process, object->pd));
	put_owner(call, process);
}

/* Lists them, or only counts them if `listing` is NULL. */
static uint64_t visit_objects(struct nldev_call *call, enum object_kind kind,
			      struct listing *listing)
{
	const struct nldev *nldev = call->nldev;
	uint64_t total = 0;

	for (uint32_t process = 0; process < nldev->state->processes_used; process++) {
		const struct process_file *file = nldev->processes[process];

		for (uint32_t handle = 0; file && handle < min_u64(file->handles_used, MAX_HANDLES);
		     handle++) {
			struct object_summary object = file->objects[handle];

			if (!object.live || object.kind != kind ||
			    object.device != call->device_index)
				continue;
			total++;
			if (listing && entry_begin(listing, object_number(process, handle))) {
				put_object(call, &object, process, handle);
				entry_end(listing);
			}
		}
	}
	return total;
}

int answer_objects(struct nldev_call *call)
{
	const struct object_kind_listing *kind =
		&object_kinds[RDMA_NL_GET_OP(call->request->nlmsg_type)];
	struct listing listing = {
		.call = call, .table = kind->table, .entry = kind->entry, .number = kind->number
	};

	visit_objects(call, kind->kind, &listing);
	return listing_end(&listing);
}

static void put_total(struct nldev_call *call, const char *name, uint64_t total)
{
	struct nlattr *entry = nest_begin(call, RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY);

	put_string(call, RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_NAME, name);
	put_u64(call, RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_CURR, total);
	nest_end(call, entry);
}

int answer_summary(struct nldev_call *call)
{
	const struct state *state = call->nldev->state;
	unsigned int device = device_index(state, call->device);
	struct nlattr *table;

	message_begin(call);
	table = nest_begin(call, RDMA_NLDEV_ATTR_RES_SUMMARY);
	put_total(call, "pd", usage_current(state, device, RESOURCE_PD));
	put_total(call, "cq", usage_current(state, device, RESOURCE_CQ));
	put_total(call, "qp", usage_current(state, device, RESOURCE_QP));
	put_total(call, "cm_id", visit_cm_ids(call, NULL));
	put_total(call, "mr", usage_current(state, device, RESOURCE_MR));
	put_total(call, "ctx", visit_objects(call, OBJECT_CONTEXT, NULL));
	put_total(call, "srq", usage_current(state, device, RESOURCE_SRQ));
	nest_end(call, table);
	message_send(call);
	return 0;
}

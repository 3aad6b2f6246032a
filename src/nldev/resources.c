/* `rdma resource`. */
#include "nldev/internal.h"

#define MAX_ENTRY_SIZE 512
#define MAX_SRQ_USERS 24

/* A dump fills a table with entries; a request for one by number gets its attributes bare. */
struct listing {
	struct exchange *exchange;
	uint16_t table, entry, number;
	struct nlattr *open_table, *open_entry;
	bool found;
};

static void close_table(struct listing *listing)
{
	if (!listing->open_table)
		return;
	nest_end(listing->exchange, listing->open_table);
	message_send(listing->exchange);
	listing->open_table = NULL;
}

/* Returns false if the request is for another one. */
static bool entry_begin(struct listing *listing, uint32_t number)
{
	struct exchange *exchange = listing->exchange;
	uint32_t wanted;

	if (!exchange->dump &&
	    (!request_u32(exchange, listing->number, &wanted) || wanted != number))
		return false;
	if (!listing->open_table)
		message_begin(exchange);
	if (exchange->dump && !listing->open_table)
		listing->open_table = nest_begin(exchange, listing->table);
	if (exchange->dump)
		listing->open_entry = nest_begin(exchange, listing->entry);
	put_u32(exchange, listing->number, number);
	return listing->found = true;
}

static void entry_end(struct listing *listing)
{
	if (!listing->exchange->dump) {
		message_send(listing->exchange);
		return;
	}
	nest_end(listing->exchange, listing->open_entry);
	if (listing->exchange->message->nlmsg_len + MAX_ENTRY_SIZE > MAX_NETLINK_MESSAGE)
		close_table(listing);
}

static int listing_end(struct listing *listing)
{
	close_table(listing);
	return listing->found || listing->exchange->dump ? 0 : -ENOENT;
}

static void put_owner(struct exchange *exchange, uint32_t process)
{
	put_u32(exchange, RDMA_NLDEV_ATTR_RES_PID, exchange->nldev->state->processes[process].pid);
}

static void put_qp(struct exchange *exchange, const struct qp_summary *qp, uint32_t process)
{
	put_u32(exchange, RDMA_NLDEV_ATTR_PORT_INDEX, PORT_NUMBER);
	if (qp->type != IBV_QPT_UD) {
		put_u32(exchange, RDMA_NLDEV_ATTR_RES_RQPN, qp->dest_qpn);
		put_u32(exchange, RDMA_NLDEV_ATTR_RES_RQ_PSN, qp->rq_psn);
		put_u8(exchange, RDMA_NLDEV_ATTR_RES_PATH_MIG_STATE, IBV_MIG_MIGRATED);
	}
	put_u32(exchange, RDMA_NLDEV_ATTR_RES_SQ_PSN, qp->sq_psn);
	put_u8(exchange, RDMA_NLDEV_ATTR_RES_TYPE, qp->type);
	put_u8(exchange, RDMA_NLDEV_ATTR_RES_STATE, qp->state);
	put_u32(exchange, RDMA_NLDEV_ATTR_RES_PDN, object_number(process, qp->pd));
	put_owner(exchange, process);
}

int answer_qps(struct exchange *exchange)
{
	struct listing listing = { exchange,
				   RDMA_NLDEV_ATTR_RES_QP,
				   RDMA_NLDEV_ATTR_RES_QP_ENTRY,
				   RDMA_NLDEV_ATTR_RES_LQPN,
				   NULL,
				   NULL,
				   false };
	const struct nldev *nldev = exchange->nldev;

	for (uint32_t lane = 0; lane < nldev->state->lanes_used; lane++) {
		const struct lane_header *header = nldev->lanes[lane];

		for (uint32_t i = 0; header && i < min_u64(header->summaries_used, LANE_QPS); i++) {
			const struct qp_summary *qp = &header->summaries[i];
			uint32_t qpn = load_acquire(&qp->qpn);

			if (!qpn || qp->device != exchange->device_index ||
			    !entry_begin(&listing, qpn))
				continue;
			put_qp(exchange, qp, nldev->state->lanes[lane].process);
			entry_end(&listing);
		}
	}
	return listing_end(&listing);
}

static bool shows_cm_id(const struct exchange *exchange, const struct cm_id *id)
{
	return id && id->channel && id->state != CM_MEMBERSHIP &&
	       (id->device < 0 ? id->state == CM_LISTENING
			       : id->device == (int)exchange->device_index);
}

static void put_address(struct exchange *exchange, uint16_t type, const union ip_address *address,
			sa_family_t family)
{
	struct sockaddr_storage storage = { 0 };

	memcpy(&storage, address, sizeof(*address));
	storage.ss_family = family;
	mnl_attr_put(exchange->message, type, sizeof(storage), &storage);
}

static void put_cm_id(struct exchange *exchange, const struct cm_id *id)
{
	/* As the kernel numbers them. */
	enum {
		IDLE,
		ADDR_RESOLVED = 2,
		ROUTE_RESOLVED = 4,
		CONNECT,
		DISCONNECT,
		ADDR_BOUND,
		LISTEN
	};
	static const uint8_t early[] = { IDLE, ADDR_BOUND, ADDR_RESOLVED, ROUTE_RESOLVED, LISTEN };

	put_u32(exchange, RDMA_NLDEV_ATTR_PORT_INDEX, PORT_NUMBER);
	if (id->connection.local_qpn) {
		put_u32(exchange, RDMA_NLDEV_ATTR_RES_LQPN, id->connection.local_qpn);
		put_u8(exchange, RDMA_NLDEV_ATTR_RES_TYPE, id->qp_type);
	}
	put_u32(exchange, RDMA_NLDEV_ATTR_RES_PS, id->port_space);
	put_u8(exchange, RDMA_NLDEV_ATTR_RES_STATE,
	       id->state <= CM_LISTENING	 ? early[id->state]
	       : id->state <= CM_DISCONNECT_SENT ? CONNECT
						 : DISCONNECT);
	put_address(exchange, RDMA_NLDEV_ATTR_RES_SRC_ADDR, &id->source, id->source.any.sa_family);
	put_address(exchange, RDMA_NLDEV_ATTR_RES_DST_ADDR, &id->destination,
		    id->source.any.sa_family);
	put_owner(exchange, id->channel->process);
}

int answer_cm_ids(struct exchange *exchange)
{
	struct listing listing = { exchange,
				   RDMA_NLDEV_ATTR_RES_CM_ID,
				   RDMA_NLDEV_ATTR_RES_CM_ID_ENTRY,
				   RDMA_NLDEV_ATTR_RES_CM_IDN,
				   NULL,
				   NULL,
				   false };
	const struct cm *cm = exchange->nldev->cm;

	for (uint32_t handle = 0; handle < cm->handles_used; handle++) {
		if (shows_cm_id(exchange, cm->ids[handle]) && entry_begin(&listing, handle)) {
			put_cm_id(exchange, cm->ids[handle]);
			entry_end(&listing);
		}
	}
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
static void put_srq_users(struct exchange *exchange, uint32_t process, uint32_t srq)
{
	struct nlattr *table = nest_begin(exchange, RDMA_NLDEV_ATTR_RES_QP);
	const struct nldev *nldev = exchange->nldev;
	unsigned int listed = 0;

	for (uint32_t lane = 0; lane < nldev->state->lanes_used; lane++) {
		const struct lane_header *header =
			nldev->state->lanes[lane].process == process ? nldev->lanes[lane] : NULL;

		for (uint32_t i = 0; header && i < min_u64(header->summaries_used, LANE_QPS); i++) {
			const struct qp_summary *qp = &header->summaries[i];

			if (qp->qpn && qp->srq == srq && listed++ < MAX_SRQ_USERS)
				put_qp_entry(exchange, qp->qpn);
		}
	}
	nest_end(exchange, table);
}

static void put_object(struct exchange *exchange, const struct object_summary *object,
		       uint32_t process, uint32_t handle)
{
	if (object->kind == OBJECT_MR) {
		put_u32(exchange, RDMA_NLDEV_ATTR_RES_RKEY, object->key);
		put_u32(exchange, RDMA_NLDEV_ATTR_RES_LKEY, object->key);
		put_u64(exchange, RDMA_NLDEV_ATTR_RES_MRLEN, object->size);
	} else if (object->kind == OBJECT_SRQ) {
		put_u8(exchange, RDMA_NLDEV_ATTR_RES_TYPE, IBV_SRQT_BASIC);
		put_srq_users(exchange, process, handle);
	} else if (object->kind != OBJECT_CONTEXT) {
		put_u64(exchange, RDMA_NLDEV_ATTR_RES_USECNT, object->users);
		put_u32(exchange, RDMA_NLDEV_ATTR_RES_CTXN,
			object_number(process, object->context));
	}
	if (object->kind == OBJECT_CQ)
		put_u32(exchange, RDMA_NLDEV_ATTR_RES_CQE, object->size);
	if (object->pd)
		put_u32(exchange, RDMA_NLDEV_ATTR_RES_PDN, object_number(process, object->pd));
	put_owner(exchange, process);
}

/* Lists them, or only counts them if `listing` is NULL. */
static uint64_t visit_objects(struct exchange *exchange, enum object_kind kind,
			      struct listing *listing)
{
	const struct nldev *nldev = exchange->nldev;
	uint64_t total = 0;

	for (uint32_t process = 0; process < nldev->state->processes_used; process++) {
		const struct process_file *file = nldev->processes[process];

		for (uint32_t handle = 0; file && handle < min_u64(file->handles_used, MAX_HANDLES);
		     handle++) {
			struct object_summary object = file->objects[handle];

			if (!object.live || object.kind != kind ||
			    object.device != exchange->device_index)
				continue;
			total++;
			if (listing && entry_begin(listing, object_number(process, handle))) {
				put_object(exchange, &object, process, handle);
				entry_end(listing);
			}
		}
	}
	return total;
}

int answer_objects(struct exchange *exchange)
{
	const struct object_kind_listing *kind =
		&object_kinds[RDMA_NL_GET_OP(exchange->request->nlmsg_type)];
	struct listing listing = { exchange, kind->table, kind->entry, kind->number,
				   NULL,     NULL,	  false };

	visit_objects(exchange, kind->kind, &listing);
	return listing_end(&listing);
}

static void put_total(struct exchange *exchange, const char *name, uint64_t total)
{
	struct nlattr *entry = nest_begin(exchange, RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY);

	put_string(exchange, RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_NAME, name);
	put_u64(exchange, RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_CURR, total);
	nest_end(exchange, entry);
}

int answer_summary(struct exchange *exchange)
{
	const struct state *state = exchange->nldev->state;
	unsigned int device = device_index(state, exchange->device);
	const struct cm *cm = exchange->nldev->cm;
	uint64_t cm_ids = 0;
	struct nlattr *table;

	for (uint32_t handle = 0; handle < cm->handles_used; handle++)
		cm_ids += shows_cm_id(exchange, cm->ids[handle]);
	message_begin(exchange);
	table = nest_begin(exchange, RDMA_NLDEV_ATTR_RES_SUMMARY);
	put_total(exchange, "pd", usage_current(state, device, RESOURCE_PD));
	put_total(exchange, "cq", usage_current(state, device, RESOURCE_CQ));
	put_total(exchange, "qp", usage_current(state, device, RESOURCE_QP));
	put_total(exchange, "cm_id", cm_ids);
	put_total(exchange, "mr", usage_current(state, device, RESOURCE_MR));
	put_total(exchange, "ctx", visit_objects(exchange, OBJECT_CONTEXT, NULL));
	put_total(exchange, "srq", usage_current(state, device, RESOURCE_SRQ));
	nest_end(exchange, table);
	message_send(exchange);
	return 0;
}

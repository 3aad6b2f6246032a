#include "transport/execute.h"

#include "base/compat.h"
#include "base/memory.h"
#include "transport/memory_window.h"
#include "transport/receives.h"
#include "transport/responses.h"

/* What adapters report as a datagram's service level on RoCEv2; UCX reads it. */
enum {
	NETWORK_TYPE_IPV6 = 1,
	NETWORK_TYPE_IPV4 = 2
};

static bool refuse_as(struct refusal *refusal, uint8_t syndrome, enum counter counter,
		      const char *cause)
{
	refusal->syndrome = syndrome;
	refusal->takes_receive = false;
	refusal->failure = (struct failure){ counter, cause, NULL };
	refusal->status = IBV_WC_REM_INV_REQ_ERR;
	return false;
}

static bool refuse_invalid(struct refusal *refusal, enum counter counter, const char *cause)
{
	return refuse_as(refusal, AETH_NAK_INVALID_REQUEST, counter, cause);
}

static bool refuse_length(struct refusal *refusal, const char *cause)
{
	return refuse_invalid(refusal, COUNTER_RESP_LOCAL_LENGTH_ERROR, cause);
}

/* For a fault of our own memory or receive request. */
static bool refuse_memory(struct refusal *refusal, int error)
{
	refuse_as(refusal, AETH_NAK_REMOTE_OPERATION,
		  error == -EFAULT ? COUNTER_RES_RX_PCI_ERR : COUNTER_RES_MEM_ERR, NULL);
	refusal->status = IBV_WC_LOC_PROT_ERR;
	refusal->error = error;
	return false;
}

static bool check_qp_access(const struct qp *qp, uint32_t access, struct refusal *refusal)
{
	return likely(!(access & ~qp->attr.qp_access_flags)) ||
	       refuse_invalid(refusal, COUNTER_RES_UNSUP_OPCODE,
			      "that the QP's qp_access_flags do not allow");
}

/* A transfer of no bytes needs no key. */
static bool resolve_key(struct qp *qp, struct key_request request, void **address,
			struct refusal *refusal)
{
	request.pd = qp->pd;
	if (!request.length || !memory_resolve(qp, request, address, &refusal->access))
		return true;
	refuse_as(
		refusal, AETH_NAK_REMOTE_ACCESS,
		refusal_counter(refusal->access.verdict, request.access == IBV_ACCESS_REMOTE_READ),
		NULL);
	refusal->status = IBV_WC_LOC_ACCESS_ERR;
	refusal->error = -EACCES;
	return false;
}

static bool resolve_remote(struct qp *qp, struct key_request request, void **address,
			   struct refusal *refusal)
{
	*address = NULL;
	if (!check_qp_access(qp, request.access, refusal))
		return false;
	if (unlikely(request.length > MAX_MESSAGE_SIZE))
		return refuse_invalid(refusal, COUNTER_RES_EXCEED_MAX, "of more than 2 GiB");
	return resolve_key(qp, request, address, refusal);
}

static bool claim_receive(struct qp *qp, struct refusal *refusal)
{
	if (unlikely(load_relaxed(&qp->receive_queue->failed)))
		return refuse_as(refusal, AETH_NAK_REMOTE_OPERATION, COUNTER_RES_SRQ_ERR,
				 "for an SRQ that has failed");
	if (unlikely(!receive_take(qp)))
		return refuse_as(refusal, AETH_RNR_NAK, COUNTER_OUT_OF_BUFFER, NULL);
	if (likely(!qp->responder.receive.malformed))
		return true;
	refuse_as(refusal, AETH_NAK_REMOTE_OPERATION, COUNTER_RES_WQE_FORMAT_ERR,
		  "for a malformed receive request");
	refusal->status = IBV_WC_LOC_QP_OP_ERR;
	return false;
}

static bool finish_receive(struct qp *qp, const struct packet *packet,
			   struct completion *completion, struct refusal *refusal)
{
	unsigned int traits = opcode_traits(packet->opcode);

	if (traits & HAS_IMM) {
		completion->flags |= IBV_WC_WITH_IMM;
		completion->immediate = htobe32(packet->immediate);
	} else if (traits & HAS_IETH) {
		completion->flags |= IBV_WC_WITH_INV;
		completion->immediate = packet->immediate;
	}
	return receive_complete(qp, completion, packet->solicited) ||
	       refuse_as(refusal, AETH_NAK_REMOTE_OPERATION, COUNTER_RES_CMP_ERR,
			 "whose completion the CQ could not take");
}

static bool store_in_receive(struct qp *qp, uint32_t offset, const void *bytes, uint32_t length,
			     struct refusal *refusal)
{
	const struct receive *receive = &qp->responder.receive;
	struct sge_list list = { receive->sges, receive->num_sge, qp->receive_queue->pd };
	int error;

	if (unlikely((uint64_t)offset + length > MAX_MESSAGE_SIZE))
		return refuse_invalid(refusal, COUNTER_RES_EXCEED_MAX, "of more than 2 GiB");
	if (unlikely((uint64_t)offset + length > receive->capacity)) {
		refuse_invalid(refusal, COUNTER_RES_EXCEEDS_WQE, "larger than its receive buffer");
		refusal->status = IBV_WC_LOC_LEN_ERR;
		return false;
	}
	error = memory_scatter(qp, list, offset, bytes, length, &refusal->access);
	return !error || refuse_memory(refusal, error);
}

static NOINLINE bool execute_datagram(struct qp *qp, const struct packet *packet,
				      const struct flow *flow, struct refusal *refusal)
{
	struct completion completion = {
		.opcode = IBV_WC_RECV,
		.byte_len = GRH_SIZE + packet->length,
		.src_qpn = packet->src_qp,
		.flags = IBV_WC_GRH,
		.service_level = gid_is_ipv4(&flow->dgid) ? NETWORK_TYPE_IPV4 : NETWORK_TYPE_IPV6,
	};
	uint8_t grh[GRH_SIZE];

	flow_encode_grh(flow, packet_size(packet), grh);
	return claim_receive(qp, refusal) &&
	       store_in_receive(qp, GRH_SIZE, packet->payload, packet->length, refusal) &&
	       store_in_receive(qp, 0, grh, GRH_SIZE, refusal) &&
	       finish_receive(qp, packet, &completion, refusal);
}

static bool execute_send(struct qp *qp, const struct packet *packet, struct refusal *refusal)
{
	unsigned int traits = opcode_traits(packet->opcode);
	uint32_t offset = qp->responder.offset;
	struct completion completion = { .opcode = IBV_WC_RECV,
					 .byte_len = offset + packet->length,
					 .src_qpn = qp->attr.dest_qp_num };
	const char *problem;

	if (!claim_receive(qp, refusal) ||
	    !store_in_receive(qp, offset, packet->payload, packet->length, refusal))
		return false;
	problem = traits & HAS_IETH ? memory_window_invalidate(qp, packet->immediate) : NULL;
	if (unlikely(problem))
		return refuse_invalid(refusal, COUNTER_RES_REM_INV_ERR, problem);
	return !(traits & IS_LAST) || finish_receive(qp, packet, &completion, refusal);
}

static bool execute_write(struct qp *qp, const struct packet *packet, struct refusal *refusal)
{
	struct responder *responder = &qp->responder;
	unsigned int traits = opcode_traits(packet->opcode);
	uint64_t end = (uint64_t)responder->offset + packet->length;
	void *start;

	if (unlikely(packet->placed)) {
		store_relaxed(&qp->transport->memory_written, true);
		return true;
	}
	if (traits & IS_FIRST) {
		responder->va = packet->va;
		responder->rkey = packet->rkey;
		responder->length = packet->dma_length;
	}
	/* The key is checked for every frame, since its region can go at any time. */
	if (!resolve_remote(qp,
			    (struct key_request){ .key = responder->rkey,
						  .access = IBV_ACCESS_REMOTE_WRITE,
						  .iova = responder->va,
						  .length = responder->length },
			    &start, refusal)) {
		/* The receive that the message would have used tells the receiver the cause. */
		refusal->takes_receive =
			traits & HAS_IMM && refusal->syndrome == AETH_NAK_REMOTE_ACCESS;
		return false;
	}
	if (traits & IS_LAST ? end != responder->length : end >= responder->length)
		return refuse_length(refusal, "whose payload disagrees with its stated length");
	if (traits & HAS_IMM && !claim_receive(qp, refusal))
		return false;
	if (start && memory_store(qp, responder->rkey, (char *)start + responder->offset,
				  packet->payload, packet->length))
		return refuse_memory(refusal, -EFAULT);
	if (traits & HAS_IMM)
		return finish_receive(qp, packet,
				      &(struct completion){ .opcode = IBV_WC_RECV_RDMA_WITH_IMM,
							    .byte_len = responder->length,
							    .src_qpn = qp->attr.dest_qp_num },
				      refusal);
	store_relaxed(&qp->transport->memory_written, true);
	return true;
}

/* Our own requester asks for a long READ in parts; see build_read(). */
static bool continues_read(const struct qp *qp, const struct packet *packet)
{
	const struct response *latest = responses_latest(qp);

	return !packet->ack_request && latest && latest->operation == OPERATION_READ &&
	       latest->rkey == packet->rkey && latest->va + latest->length == packet->va &&
	       latest->packets * max_u64(qp->mtu, KIB) >= 16 * KIB;
}

static NOINLINE bool execute_read(struct qp *qp, const struct packet *packet,
				  struct refusal *refusal)
{
	void *start;

	if (!resolve_remote(qp,
			    (struct key_request){ .key = packet->rkey,
						  .access = IBV_ACCESS_REMOTE_READ,
						  .iova = packet->va,
						  .length = packet->dma_length },
			    &start, refusal))
		return false;
	if (!continues_read(qp, packet)) {
		qp_count(qp, COUNTER_RX_READ_REQUESTS, 1);
		qp_count(qp, COUNTER_TX_READ_RESP, 1);
	}
	responses_add(qp, packet);
	return true;
}

static NOINLINE bool execute_atomic(struct qp *qp, const struct packet *packet,
				    struct refusal *refusal)
{
	static const char misaligned[] = "on an address that is no multiple of 8";
	bool writes = opcode_base(packet->opcode) == OP_ATOMIC_WRITE;
	uint64_t original;
	void *target;

	if (!adapter_has(qp->adapter, writes ? FEATURE_ATOMIC_WRITE : FEATURE_ATOMICS))
		return refuse_invalid(refusal, COUNTER_RES_UNSUP_OPCODE, "that its adapter lacks");
	if (writes && (packet->length != 8 || packet->dma_length != 8))
		return refuse_length(refusal, "whose length is not 8");
	if (packet->va % 8)
		return refuse_invalid(refusal, COUNTER_RES_UNALIGNED_ATOMIC, misaligned);
	if (!resolve_remote(qp,
			    (struct key_request){ .key = packet->rkey,
						  .access = writes ? IBV_ACCESS_REMOTE_WRITE
								   : IBV_ACCESS_REMOTE_ATOMIC,
						  .iova = packet->va,
						  .length = 8 },
			    &target, refusal))
		return false;
	if ((uintptr_t)target % 8)
		return refuse_invalid(refusal, COUNTER_RES_UNALIGNED_ATOMIC, misaligned);
	if (memory_atomic(target, packet, &original))
		return refuse_memory(refusal, -EFAULT);
	qp_count(qp, writes ? COUNTER_RX_WRITE_REQUESTS : COUNTER_RX_ATOMIC_REQUESTS, 1);
	if (writes)
		store_relaxed(&qp->transport->memory_written, true);
	responses_add(qp, packet)->original = original;
	return true;
}

static struct key_request flush_range(const struct qp *qp, const struct packet *packet)
{
	const struct key_entry *region = key_find(qp->transport->keys, packet->rkey);
	uint32_t feth = packet->immediate;
	struct key_request request = {
		.key = packet->rkey,
		.access = (feth & FETH_GLOBAL ? IBV_ACCESS_FLUSH_GLOBAL : 0) |
			  (feth & FETH_PERSISTENT ? IBV_ACCESS_FLUSH_PERSISTENT : 0),
		.iova = packet->va,
		.length = packet->dma_length
	};

	if (feth & FETH_WHOLE_REGION) {
		request.iova = region ? load_relaxed(&region->iova) : 0;
		request.length = region ? load_relaxed(&region->length) : UINT64_MAX;
	}
	return request;
}

/* The WRITEs before it have been placed, so only persistence takes any work. */
static NOINLINE bool execute_flush(struct qp *qp, const struct packet *packet,
				   struct refusal *refusal)
{
	struct key_request range = flush_range(qp, packet);
	void *start = NULL;

	if (!adapter_has(qp->adapter, FEATURE_FLUSH))
		return refuse_invalid(refusal, COUNTER_RES_UNSUP_OPCODE, "that its adapter lacks");
	if (!feth_is_valid(packet->immediate))
		return refuse_invalid(refusal, COUNTER_RES_UNSUP_OPCODE,
				      "with an unknown placement type or level");
	if (!check_qp_access(qp, range.access, refusal) || !resolve_key(qp, range, &start, refusal))
		return false;
	if (packet->immediate & FETH_PERSISTENT && memory_persist(start, range.length))
		return refuse_as(refusal, AETH_NAK_REMOTE_OPERATION, COUNTER_RES_RX_PCI_ERR,
				 "whose data could not be written to its file");
	qp_count(qp, COUNTER_RX_FLUSH_REQUESTS, 1);
	responses_add(qp, packet);
	return true;
}

static bool length_suits_mtu(const struct qp *qp, const struct packet *packet)
{
	unsigned int traits = opcode_traits(packet->opcode);
	uint32_t full = packet->span * qp->mtu;

	if (likely(packet->span == 1 &&
		   (traits & (HAS_PAYLOAD | IS_ONLY)) == (HAS_PAYLOAD | IS_ONLY)))
		return packet->length <= qp->mtu;
	if (!(traits & HAS_PAYLOAD))
		return !packet->length;
	if (packet->span > 1 && packet->mtu != qp->mtu)
		return false;
	if (!(traits & IS_LAST))
		return packet->length == full;
	return packet->length <= full && (packet->length || traits & IS_FIRST);
}

static bool check_form(const struct qp *qp, const struct packet *packet, struct refusal *refusal)
{
	enum operation operation = opcode_operation(packet->opcode);
	bool first = opcode_traits(packet->opcode) & IS_FIRST;

	if (unlikely(operation == OPERATION_RESERVED))
		return refuse_invalid(refusal, COUNTER_RES_UNSUP_OPCODE, "with a reserved opcode");
	if (unlikely(qp->responder.operation != (first ? OPERATION_RESERVED : operation)))
		return refuse_invalid(refusal, COUNTER_RES_OPCODE_ERR,
				      "whose packet cannot follow the one before");
	if (unlikely(!length_suits_mtu(qp, packet)))
		return refuse_length(refusal, "whose packet's length does not suit the path MTU");
	if (operation >= OPERATION_READ && responses_full(qp))
		return refuse_invalid(refusal, COUNTER_RES_IRRQ_OFLOW, "beyond max_dest_rd_atomic");
	return true;
}

static bool execute_store(struct qp *qp, const struct packet *packet, struct refusal *refusal)
{
	uint32_t rkey =
		opcode_traits(packet->opcode) & IS_FIRST ? packet->rkey : qp->responder.rkey;
	struct key_entry *window = memory_window_hold(qp, rkey);
	bool done = opcode_operation(packet->opcode) == OPERATION_WRITE
			    ? execute_write(qp, packet, refusal)
			    : execute_atomic(qp, packet, refusal);

	memory_window_let_go(window);
	return done;
}

bool execute_request(struct qp *qp, const struct packet *packet, const struct flow *flow,
		     struct refusal *refusal)
{
	if (unlikely(!check_form(qp, packet, refusal)))
		return false;
	switch (opcode_operation(packet->opcode)) {
	case OPERATION_SEND:
		return qp->service.connected ? execute_send(qp, packet, refusal)
					     : execute_datagram(qp, packet, flow, refusal);
	case OPERATION_READ:
		return execute_read(qp, packet, refusal);
	case OPERATION_FLUSH:
		return execute_flush(qp, packet, refusal);
	default:
		return execute_store(qp, packet, refusal);
	}
}

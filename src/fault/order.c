#include "fault/order.h"

/* A packet this far from the expected one means that we have missed traffic, so we start afresh. */
#define FARTHEST 16384

bool psn_stream_in_turn(const struct psn_stream *stream, uint32_t psn, bool has_no_gaps)
{
	int32_t distance = psn_distance(psn, stream->next);

	if (!stream->started || !distance || distance > FARTHEST || distance < -FARTHEST)
		return true;
	return distance > 0 && !stream->stalled && !has_no_gaps;
}

void psn_stream_record(struct psn_stream *stream, uint32_t psn, uint32_t psns, bool lost)
{
	*stream = (struct psn_stream){ .next = (lost ? psn : psn + psns) & PSN_MASK,
				       .started = true,
				       .stalled = lost };
}

static bool is_retransmitted(uint8_t opcode)
{
	uint8_t service = opcode & SERVICE_MASK;

	return service != SERVICE_UC && service != SERVICE_UD && opcode != OP_CNP;
}

static bool has_msn(const struct packet *packet)
{
	return opcode_traits(packet->opcode) & HAS_AETH &&
	       (packet->syndrome & AETH_KIND_MASK) == AETH_ACK;
}

bool order_in_turn(const struct packet_order *order, bool incoming, const struct packet *packet)
{
	if (!is_retransmitted(packet->opcode))
		return true;
	if (opcode_operation(packet->opcode) == OPERATION_ACK)
		return has_msn(packet) && packet->msn != order->acknowledged_msn[incoming];
	/* A gap in the arriving requests is a loss upstream. Responses skip the PSNs of SENDs. */
	if (opcode_is_request(packet->opcode))
		return psn_stream_in_turn(&order->requests[incoming], packet->psn, incoming);
	return psn_stream_in_turn(&order->responses[incoming], packet->psn, false);
}

/* A READ request takes a PSN for each packet of its response. */
static uint32_t psns_taken(const struct packet *packet, uint32_t mtu)
{
	if (opcode_operation(packet->opcode) != OPERATION_READ || !packet->dma_length || !mtu)
		return 1;
	return (packet->dma_length - 1) / mtu + 1;
}

void order_record(struct packet_order *order, bool incoming, const struct packet *packet,
		  uint32_t mtu, bool lost)
{
	struct psn_stream *stream = opcode_is_request(packet->opcode) ? &order->requests[incoming]
								      : &order->responses[incoming];
	uint32_t psns = psns_taken(packet, mtu);
	int32_t behind = psn_distance(stream->next, packet->psn);

	if (!is_retransmitted(packet->opcode))
		return;
	if (has_msn(packet) && (opcode_operation(packet->opcode) == OPERATION_ACK ||
				order_in_turn(order, incoming, packet)))
		order->acknowledged_msn[incoming] = packet->msn;
	if (opcode_operation(packet->opcode) == OPERATION_ACK)
		return;
	if (order_in_turn(order, incoming, packet))
		psn_stream_record(stream, packet->psn, psns, lost);
	else if (!lost && behind > 0 && (uint32_t)behind < psns) /* a repeated READ asks for more */
		psn_stream_record(stream, packet->psn, psns, false);
}

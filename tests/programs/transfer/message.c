/* One SEND, WRITE or READ, with its data, guards and completions checked at both ends. */
#include "message.h"

#include <endian.h>

#define TRAILER_ID UINT64_MAX

static bool is_send(enum ibv_wr_opcode opcode)
{
	return opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM ||
	       opcode == IBV_WR_SEND_WITH_INV;
}

static bool has_immediate(enum ibv_wr_opcode opcode)
{
	return opcode == IBV_WR_SEND_WITH_IMM || opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

static bool takes_receive(enum ibv_wr_opcode opcode)
{
	return is_send(opcode) || has_immediate(opcode);
}

/* An empty SEND follows where nothing else would tell an end that the message is through. */
static bool has_trailer(const struct channel *channel, struct message message)
{
	return message.shape & SHAPE_UNSIGNALLED ||
	       (channel->endpoint->options.type == IBV_QPT_UC && !takes_receive(message.opcode));
}

static size_t header_bytes(const struct channel *channel)
{
	return channel->endpoint->options.type == IBV_QPT_UD ? GRH_BYTES : 0;
}

static uint32_t immediate(const struct channel *channel)
{
	return htobe32(pattern_word(channel->serial, 0));
}

static int pieces(struct message message)
{
	return message.shape & SHAPE_SCATTERED ? ENDPOINT_MAX_SGE : 1;
}

static void post_message(struct channel *channel, struct message message, struct layout *layout,
			 struct remote remote)
{
	struct ibv_send_wr wr = work_request(channel->endpoint, message.opcode, layout->sges);
	struct ibv_send_wr trailer = work_request(channel->endpoint, IBV_WR_SEND, NULL);

	wr.wr_id = channel->serial;
	wr.num_sge = layout->count;
	if (message.shape & SHAPE_UNSIGNALLED)
		wr.send_flags = 0;
	if (message.shape & SHAPE_INLINE)
		wr.send_flags |= IBV_SEND_INLINE;
	if (message.opcode == IBV_WR_SEND_WITH_INV)
		wr.invalidate_rkey = remote.window_rkey;
	else
		wr.imm_data = immediate(channel);
	work_aim(&wr, remote.address, remote.rkey);
	trailer.wr_id = TRAILER_ID;
	wr.next = has_trailer(channel, message) ? &trailer : NULL;
	CHECK_OK(work_post(channel->endpoint, &wr));
}

static void check_send_completion(struct channel *channel, struct message message)
{
	struct ibv_wc wc = SUCCESS(channel->endpoint->send_cq);

	CHECK_EQ(wc.wr_id, channel->serial);
	CHECK_EQ(wc.qp_num, channel->endpoint->qp->qp_num);
	if (message.opcode == IBV_WR_RDMA_READ) {
		CHECK_EQ(wc.opcode, IBV_WC_RDMA_READ);
		CHECK_EQ(wc.byte_len, message.length);
	} else {
		CHECK_EQ(wc.opcode, is_send(message.opcode) ? IBV_WC_SEND : IBV_WC_RDMA_WRITE);
	}
}

static void request(struct channel *channel, struct message message)
{
	struct layout layout =
		layout_create(channel->mr, message.length, pieces(message), channel->serial);

	if (message.opcode != IBV_WR_RDMA_READ)
		layout_fill(&layout, channel->serial);
	post_message(channel, message, &layout, session_share(channel->session, channel->mr, 0, 0));
	/* Inline data belongs to the program again as soon as it is posted. */
	if (message.shape & SHAPE_INLINE)
		layout_wipe(&layout);
	if (!(message.shape & SHAPE_UNSIGNALLED))
		check_send_completion(channel, message);
	if (has_trailer(channel, message))
		CHECK_EQ(SUCCESS(channel->endpoint->send_cq).wr_id, TRAILER_ID);
	rendezvous_barrier(channel->session->socket);
	if (!(message.shape & SHAPE_INLINE))
		layout_check(&layout, 0, channel->serial);
}

static struct ibv_mw *open_window(struct channel *channel)
{
	struct ibv_mw *mw = NOT_NULL(ibv_alloc_mw(channel->mr->pd, IBV_MW_TYPE_2));
	struct ibv_send_wr wr = work_bind(mw, ibv_inc_rkey(mw->rkey), channel->mr);

	CHECK_OK(work_post(channel->endpoint, &wr));
	CHECK_EQ(SUCCESS(channel->endpoint->send_cq).opcode, IBV_WC_BIND_MW);
	mw->rkey = wr.bind_mw.rkey;
	return mw;
}

static void check_receive_completion(struct channel *channel, struct message message,
				     const struct ibv_mw *mw)
{
	struct ibv_wc wc = SUCCESS(channel->endpoint->recv_cq);

	CHECK_EQ(wc.wr_id, channel->serial);
	CHECK_EQ(wc.qp_num, channel->endpoint->qp->qp_num);
	CHECK_EQ(wc.opcode, is_send(message.opcode) ? IBV_WC_RECV : IBV_WC_RECV_RDMA_WITH_IMM);
	CHECK_EQ(wc.byte_len, message.length + header_bytes(channel));
	CHECK_EQ(!!(wc.wc_flags & IBV_WC_WITH_IMM), has_immediate(message.opcode));
	CHECK_EQ(!!(wc.wc_flags & IBV_WC_WITH_INV), !!mw);
	if (has_immediate(message.opcode))
		CHECK_EQ(wc.imm_data, immediate(channel));
	if (mw)
		CHECK_EQ(wc.invalidated_rkey, mw->rkey);
	if (header_bytes(channel)) {
		CHECK(wc.wc_flags & IBV_WC_GRH);
		CHECK_EQ(wc.src_qp, channel->endpoint->peer.qpn);
	}
}

static void post_receives(struct channel *channel, struct message message, struct layout *layout)
{
	struct ibv_sge spare = region_sge(channel->mr, layout->end, GRH_BYTES);

	if (takes_receive(message.opcode))
		CHECK_OK(work_receive(channel->endpoint, channel->serial, layout->sges,
				      is_send(message.opcode) ? layout->count : 0));
	if (has_trailer(channel, message))
		CHECK_OK(work_receive(channel->endpoint, TRAILER_ID, &spare, 1));
}

static void respond(struct channel *channel, struct message message)
{
	struct ibv_mw *mw = message.opcode == IBV_WR_SEND_WITH_INV ? open_window(channel) : NULL;
	struct layout layout =
		layout_create(channel->mr, message.length + header_bytes(channel),
			      is_send(message.opcode) ? pieces(message) : 1, ~channel->serial);

	if (message.opcode == IBV_WR_RDMA_READ)
		layout_fill(&layout, channel->serial);
	post_receives(channel, message, &layout);
	session_share(channel->session, channel->mr, layout.start, mw ? mw->rkey : 0);
	if (takes_receive(message.opcode))
		check_receive_completion(channel, message, mw);
	if (has_trailer(channel, message))
		CHECK_EQ(SUCCESS(channel->endpoint->recv_cq).wr_id, TRAILER_ID);
	rendezvous_barrier(channel->session->socket);
	layout_check(&layout, header_bytes(channel), channel->serial);
	if (mw)
		CHECK_OK(ibv_dealloc_mw(mw));
}

void check_message(struct channel *channel, struct message message)
{
	const struct endpoint_options *options = &channel->endpoint->options;

	channel->serial++;
	check_context("opcode %d, %zu bytes, shape %u, extended %d, SRQ %d, first PSN %#x",
		      message.opcode, message.length, message.shape, options->extended,
		      !!options->srq, options->psn);
	if (channel->session->server)
		respond(channel, message);
	else
		request(channel, message);
}

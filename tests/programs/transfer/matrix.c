/* Which messages the matrix and single modes send. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include "message.h"

#define KIB 1024
#define LAST_PSN 0xffffff

/* Each QP type offers the first few of these. */
static const enum ibv_wr_opcode opcodes[] = {
	IBV_WR_SEND,	  IBV_WR_SEND_WITH_IMM, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE_WITH_IMM,
	IBV_WR_RDMA_READ, IBV_WR_SEND_WITH_INV,
};

static size_t opcode_count(enum ibv_qp_type type)
{
	return type == IBV_QPT_UD ? 2 : type == IBV_QPT_UC ? 4 : ARRAY_SIZE(opcodes);
}

static size_t longest(const struct session *session)
{
	if (session->plan.type == IBV_QPT_UD)
		return MIN(session->plan.size, adapter_mtu_bytes(session->adapter));
	return session->plan.size;
}

static bool shape_applies(struct message message)
{
	if (message.shape & SHAPE_INLINE)
		return message.length <= ENDPOINT_MAX_INLINE && message.opcode != IBV_WR_RDMA_READ;
	/* Signalling does not depend on size, and long messages take most of the time. */
	return !(message.shape & SHAPE_UNSIGNALLED) || message.length < 16 * KIB;
}

static void check_length(struct channel *channel, size_t length)
{
	if (length > longest(channel->session))
		return;
	for (size_t i = 0; i < opcode_count(channel->session->plan.type); i++)
		for (unsigned int shape = 0; shape < SHAPE_COUNT; shape++) {
			struct message message = { opcodes[i], length, shape };

			if (shape_applies(message))
				check_message(channel, message);
		}
}

static void check_lengths(struct channel *channel)
{
	size_t mtu = adapter_mtu_bytes(channel->session->adapter);
	/* Past the smallest, these are where packets, frames, rings and windows end. */
	size_t edges[] = { 1,	     4,	       ENDPOINT_MAX_INLINE, mtu,       2 * mtu, 3 * mtu,
			   32 * KIB, 64 * KIB, 256 * KIB,	    1024 * KIB };

	for (size_t i = 0; i < ARRAY_SIZE(edges); i++)
		for (size_t length = edges[i] - 1; length <= edges[i] + 1; length++)
			check_length(channel, length);
}

static void check_everything(struct channel *channel, struct endpoint_options options)
{
	channel->endpoint = session_connect(channel->session, options);
	check_lengths(channel);
	if (options.type == IBV_QPT_RC) {
		check_atomics(channel);
		for (size_t length = 1; length <= longest(channel->session) / 4; length *= 20)
			check_fence(channel, length);
	}
	CHECK(cq_stays_empty(channel->endpoint->send_cq));
	CHECK(cq_stays_empty(channel->endpoint->recv_cq));
	session_disconnect(channel->session, channel->endpoint);
}

static void check_with_srq(struct channel *channel, struct endpoint_options options)
{
	struct ibv_srq_init_attr attr = { .attr = { .max_wr = 8, .max_sge = ENDPOINT_MAX_SGE } };

	options.srq = NOT_NULL(ibv_create_srq(channel->mr->pd, &attr));
	check_everything(channel, options);
	CHECK_OK(ibv_destroy_srq(options.srq));
}

/* Four packets a message: the PSN wraps after each of them in turn. */
static void check_psn_wrap(struct channel *channel, struct endpoint_options options)
{
	size_t length = 3 * adapter_mtu_bytes(channel->session->adapter) + 1;

	length = MIN(length, longest(channel->session));
	for (size_t i = 0; i < opcode_count(options.type); i++)
		for (options.psn = LAST_PSN - 3; options.psn <= LAST_PSN; options.psn++) {
			channel->endpoint = session_connect(channel->session, options);
			for (int repeat = 0; repeat < 2; repeat++)
				check_message(channel, (struct message){ opcodes[i], length, 0 });
			session_disconnect(channel->session, channel->endpoint);
		}
}

static struct channel open_channel(struct session *session)
{
	return (struct channel){
		.session = session,
		.mr = region_create(session->adapter->pd, session->plan.size + 2 * LAYOUT_OVERHEAD,
				    ACCESS_ALL),
		.serial = session->plan.seed,
	};
}

static void close_channel(struct channel *channel)
{
	printf("messages: %" PRIu64 "\n", channel->serial - channel->session->plan.seed);
	region_destroy(channel->mr);
}

void run_matrix(struct session *session)
{
	struct endpoint_options options = endpoint_defaults(session->plan.type);
	struct channel channel = open_channel(session);

	check_everything(&channel, options);
	check_psn_wrap(&channel, options);
	check_with_srq(&channel, options);
	options.extended = true;
	check_everything(&channel, options);
	close_channel(&channel);
}

void run_single(struct session *session)
{
	struct channel channel = open_channel(session);

	channel.endpoint = session_connect(session, endpoint_defaults(IBV_QPT_RC));
	check_message(&channel, (struct message){ session->plan.opcode, session->plan.size, 0 });
	session_disconnect(session, channel.endpoint);
	close_channel(&channel);
}

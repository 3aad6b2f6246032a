/* A fenced WRITE sends back what the READ before it fetched, so it must wait for all of it. */
#include "message.h"

static void read_then_write_back(struct channel *channel, struct layout *layout,
				 struct remote remote)
{
	struct ibv_send_wr read = work_request(channel->endpoint, IBV_WR_RDMA_READ, layout->sges);
	struct ibv_send_wr write = work_request(channel->endpoint, IBV_WR_RDMA_WRITE, layout->sges);

	work_aim(&read, remote.address + layout->length + LAYOUT_OVERHEAD, remote.rkey);
	work_aim(&write, remote.address, remote.rkey);
	write.send_flags |= IBV_SEND_FENCE;
	read.next = &write;
	CHECK_OK(work_post(channel->endpoint, &read));
	CHECK_EQ(SUCCESS(channel->endpoint->send_cq).opcode, IBV_WC_RDMA_READ);
	CHECK_EQ(SUCCESS(channel->endpoint->send_cq).opcode, IBV_WC_RDMA_WRITE);
}

void check_fence(struct channel *channel, size_t length)
{
	struct layout layout = layout_create(channel->mr, length, 1, ++channel->serial);
	size_t source = layout.start + length + LAYOUT_OVERHEAD;
	struct remote remote;

	check_context("fence, %zu bytes", length);
	CHECK(source + length <= channel->mr->length);
	if (channel->session->server)
		pattern_fill(region_at(channel->mr, source), length, channel->serial);
	remote = session_share(channel->session, channel->mr, layout.start, 0);
	if (!channel->session->server)
		read_then_write_back(channel, &layout, remote);
	rendezvous_barrier(channel->session->socket);
	layout_check(&layout, 0, channel->serial);
}

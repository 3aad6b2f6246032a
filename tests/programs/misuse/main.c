/*
 * Programs with a bug that the checker must find, and their corrected twins. A comment "blame: TAG"
 * marks each line that a finding must show.
 *
 * Usage: misuse CASE buggy|fixed classic|extended server|client ADDRESS
 */
#include <stdio.h>
#include <string.h>

#include "rig.h"

void post(struct rig *rig, enum ibv_wr_opcode opcode, struct ibv_sge *sge, unsigned int flags)
{
	struct ibv_send_wr request = work_request(rig->endpoint, opcode, sge);

	request.send_flags = flags;
	if (opcode != IBV_WR_SEND)
		work_aim(&request, rig->remote.buffer, rig->remote.rkey);
	CHECK_OK(work_post(rig->endpoint, &request));
}

void post_small(struct rig *rig, enum ibv_wr_opcode opcode, unsigned int flags)
{
	struct ibv_sge sge = region_sge(rig->buffer, 0, SMALL);

	post(rig, opcode, &sge, flags);
}

void post_receive(struct rig *rig)
{
	struct ibv_sge sge = region_sge(rig->buffer, 0, BUFFER_SIZE);

	CHECK_OK(work_receive(rig->endpoint, 1, &sge, 1));
}

void receive_one(struct rig *rig)
{
	post_receive(rig);
	SUCCESS(rig->endpoint->recv_cq);
}

static const struct misuse *find_case(const char *name)
{
	const struct misuse *lists[] = { buffer_cases, object_cases, queue_cases, event_cases };

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		for (const struct misuse *misuse = lists[i]; misuse->name; misuse++)
			if (!strcmp(misuse->name, name))
				return misuse;
	FAIL("there is no case %s", name);
}

static void connect_rig(struct rig *rig)
{
	rig->endpoint = endpoint_create(rig->adapter, rig->options);
	rig->buffer = region_create(rig->adapter->pd, BUFFER_SIZE, ACCESS_ALL);
	rig->remote = (struct remote){ endpoint_address(rig->endpoint),
				       (uintptr_t)rig->buffer->addr, rig->buffer->rkey };
	rendezvous_swap(rig->peer, &rig->remote, &rig->remote, sizeof(rig->remote));
	rig->remote.address.psn += rig->psn_error;
	endpoint_connect(rig->endpoint, rig->remote.address); /* blame: connect */
	rendezvous_barrier(rig->peer);
}

static void close_rig(struct rig *rig)
{
	endpoint_destroy(rig->endpoint);
	if (rig->options.srq)
		CHECK_OK(ibv_destroy_srq(rig->options.srq));
	if (rig->options.send_cq)
		CHECK_OK(ibv_destroy_cq(rig->options.send_cq));
	if (rig->options.recv_cq)
		CHECK_OK(ibv_destroy_cq(rig->options.recv_cq));
	if (rig->channel)
		CHECK_OK(ibv_destroy_comp_channel(rig->channel));
	region_destroy(rig->buffer);
	adapter_close(rig->adapter);
}

int main(int argc, char **argv)
{
	struct rig rig = { .options = endpoint_defaults(IBV_QPT_RC) };
	const struct misuse *misuse;

	CHECK_EQ(argc, 6);
	setlinebuf(stdout);
	misuse = find_case(argv[1]);
	rig.buggy = !strcmp(argv[2], "buggy");
	rig.options.extended = !strcmp(argv[3], "extended");
	rig.options.max_rd_atomic = rig.options.max_dest_rd_atomic = 4;
	rig.options.max_inline = SMALL;
	rig.is_client = !strcmp(argv[4], "client");
	rig.peer = (rig.is_client ? rendezvous_connect : rendezvous_accept)(argv[5], "7000");
	rig.adapter = adapter_open(NULL, 0);
	if (misuse->prepare)
		misuse->prepare(&rig);
	connect_rig(&rig);
	if (rig.is_client)
		misuse->client(&rig);
	else if (misuse->server)
		misuse->server(&rig);
	rendezvous_barrier(rig.peer);
	close_rig(&rig);
	puts("done");
	return 0;
}

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hazards.h"

#define PORT "18700"

static const struct hazard {
	const char *name;
	void (*run)(struct side *side);
} hazards[] = {
	{ "stale", run_stale },		  { "churn", run_churn }, { "reuse", run_reuse },
	{ "deregister", run_deregister }, { "reply", run_reply }, { "poll-once", run_poll_once },
	{ "last-byte", run_last_byte },	  { "flag", run_flag },	  { "arm", run_arm },
};

struct remote share(struct side *side, const struct ibv_mr *mr)
{
	struct remote remote = { (uintptr_t)mr->addr, mr->rkey };

	rendezvous_swap(side->socket, &remote, &remote, sizeof(remote));
	return remote;
}

void post(struct side *side, enum ibv_wr_opcode opcode, struct ibv_sge sge, struct remote remote)
{
	struct ibv_send_wr wr = work_request(side->endpoint, opcode, &sge);

	work_aim(&wr, remote.address, remote.rkey);
	if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		wr.wr.atomic.compare_add = 1;
	CHECK_OK(work_post(side->endpoint, &wr));
}

void post_receive(struct side *side, struct ibv_sge sge)
{
	CHECK_OK(work_receive(side->endpoint, 0, &sge, 1));
}

bool has_word(const struct side *side, const char *word)
{
	for (char **each = side->words; *each; each++)
		if (!strcmp(*each, word))
			return true;
	return false;
}

static void connect_sides(struct side *side, const char *address)
{
	struct endpoint_options options = endpoint_defaults(IBV_QPT_RC);
	struct endpoint_address peer;

	side->adapter = adapter_open(NULL, 0);
	side->channel = NOT_NULL(ibv_create_comp_channel(side->adapter->context));
	side->cq = NOT_NULL(ibv_create_cq(side->adapter->context, 256, NULL, side->channel, 0));
	options.send_cq = options.recv_cq = side->cq;
	side->endpoint = endpoint_create(side->adapter, options);
	side->socket = (side->server ? rendezvous_accept : rendezvous_connect)(address, PORT);
	peer = endpoint_address(side->endpoint);
	rendezvous_swap(side->socket, &peer, &peer, sizeof(peer));
	endpoint_connect(side->endpoint, peer);
	rendezvous_barrier(side->socket);
}

int main(int argc, char **argv)
{
	static struct side side;

	for (size_t i = 0; argc >= 5 && i < ARRAY_SIZE(hazards); i++) {
		if (strcmp(argv[3], hazards[i].name))
			continue;
		side = (struct side){ .server = !strcmp(argv[1], "server"),
				      .buggy = !strcmp(argv[4], "buggy"),
				      .words = argv + 5 };
		connect_sides(&side, argv[2]);
		hazards[i].run(&side);
		rendezvous_barrier(side.socket);
		return 0;
	}
	fputs("usage: hazards server|client ADDRESS HAZARD buggy|cured [WORD...]\n", stderr);
	return 2;
}

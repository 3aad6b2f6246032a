#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "two_ends.h"

#define PORT "18700"

static const struct {
	const char *name;
	void (*run)(struct side *side);
} cases[] = {
	{ "dmabuf", case_dmabuf },
	{ "null_region", case_null_region },
	{ "rereg", case_rereg },
	{ "rate_limit", case_rate_limit },
	{ "xrc", case_xrc },
	{ "ece", case_ece },
	{ "flush", case_flush },
	{ "persistent_flush", case_persistent_flush },
	{ "timestamps", case_timestamps },
	{ "moderation", case_moderation },
	{ "domains", case_domains },
};

/* What a case leaves allocated is no leak. */
int __lsan_is_turned_off(void)
{
	return 1;
}

struct endpoint *side_connect(struct side *side, struct endpoint *endpoint)
{
	struct endpoint_address address = endpoint_address(endpoint);

	rendezvous_swap(side->socket, &address, &address, sizeof(address));
	endpoint_connect(endpoint, address);
	rendezvous_barrier(side->socket);
	return endpoint;
}

struct endpoint *side_connect_rc(struct side *side)
{
	return side_connect(side, endpoint_create(side->adapter, endpoint_defaults(IBV_QPT_RC)));
}

struct remote side_share(struct side *side, struct remote remote)
{
	struct remote theirs;

	rendezvous_swap(side->socket, &remote, &theirs, sizeof(remote));
	return side->serves ? remote : theirs;
}

void request(struct endpoint *endpoint, enum ibv_wr_opcode opcode, struct ibv_sge sge,
	     struct remote remote, enum ibv_wc_status status)
{
	struct ibv_send_wr wr = work_request(endpoint, opcode, &sge);

	check_context("opcode %d", opcode);
	wr.wr.atomic.compare_add = 1;
	work_aim(&wr, remote.address, remote.rkey);
	wr.qp_type.xrc.remote_srqn = remote.srqn;
	CHECK_OK(work_post(endpoint, &wr));
	COMPLETION(endpoint->send_cq, status);
}

int main(int argc, char **argv)
{
	for (size_t i = 0; argc == 5 && i < ARRAY_SIZE(cases); i++) {
		struct side side = { .serves = !strcmp(argv[3], "--listen"), .address = argv[4] };

		if (strcmp(argv[1], cases[i].name))
			continue;
		alarm(PATIENCE_SECONDS + 15);
		side.adapter = adapter_open(NULL, atoi(argv[2]));
		side.socket = (side.serves ? rendezvous_accept : rendezvous_connect)(argv[4], PORT);
		cases[i].run(&side);
		rendezvous_barrier(side.socket);
		puts("passed");
		return 0;
	}
	fputs("usage: two_ends CASE GID-INDEX --listen|--connect ADDRESS\n", stderr);
	return 2;
}

/* Several sources that write at once into one process. Source N meets it on FIRST_PORT + N. */
#include <stdio.h>

#include "common/rendezvous.h"
#include "scale.h"

enum {
	FIRST_PORT = 18700,
	MOST_SOURCES = 64,
	MESSAGE_BYTES = 65536
};

struct flow {
	int socket;
	struct endpoint *endpoint;
	struct ibv_mr *mr;
	struct {
		uint64_t address, rkey;
	} remote;
};

static struct flow open_flow(struct adapter *adapter, const char *address, int number, bool sink)
{
	struct flow flow = { .endpoint = endpoint_create(adapter, endpoint_defaults(IBV_QPT_RC)),
			     .mr = region_create(adapter->pd, MESSAGE_BYTES, ACCESS_ALL) };
	char port[16];

	snprintf(port, sizeof(port), "%d", FIRST_PORT + number);
	flow.socket = sink ? rendezvous_accept(address, port) : rendezvous_connect(address, port);
	connect_over(flow.socket, flow.endpoint);
	flow.remote.address = (uintptr_t)flow.mr->addr;
	flow.remote.rkey = flow.mr->rkey;
	rendezvous_swap(flow.socket, &flow.remote, &flow.remote, sizeof(flow.remote));
	return flow;
}

void incast_sink(const char *address, int senders)
{
	struct adapter *adapter = scale_open();
	int sockets[MOST_SOURCES] = { 0 };

	CHECK(senders <= MOST_SOURCES);
	for (int i = 0; i < senders; i++)
		sockets[i] = open_flow(adapter, address, i, true).socket;
	/* Once to start them together, and once to see them finish. */
	for (int i = 0; i < 2 * senders; i++)
		rendezvous_barrier(sockets[i % senders]);
}

void incast_source(const char *address, int number)
{
	struct flow flow = open_flow(scale_open(), address, number, false);
	double rate;

	rendezvous_barrier(flow.socket);
	rate = write_rate(flow.endpoint, flow.mr, flow.remote.address, flow.remote.rkey);
	rendezvous_barrier(flow.socket);
	scale_report(rate * MESSAGE_BYTES * 8 / 1e9);
}

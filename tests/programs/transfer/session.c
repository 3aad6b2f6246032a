#include "session.h"

struct endpoint *session_connect(struct session *session, struct endpoint_options options)
{
	struct endpoint_address address;
	struct endpoint *endpoint;

	options.flow_label = session->plan.flow_label;
	if (session->plan.timeout)
		options.timeout = session->plan.timeout;
	endpoint = endpoint_create(session->adapter, options);
	address = endpoint_address(endpoint);
	rendezvous_swap(session->socket, &address, &address, sizeof(address));
	endpoint_connect(endpoint, address);
	rendezvous_barrier(session->socket);
	return endpoint;
}

void session_disconnect(struct session *session, struct endpoint *endpoint)
{
	/* The peer may still need an acknowledgement repeated. */
	rendezvous_barrier(session->socket);
	endpoint_destroy(endpoint);
}

struct remote session_share(struct session *session, const struct ibv_mr *mr, size_t offset,
			    uint32_t window_rkey)
{
	struct remote remote = { (uintptr_t)region_at(mr, offset), mr->rkey, window_rkey };

	rendezvous_swap(session->socket, &remote, &remote, sizeof(remote));
	return remote;
}

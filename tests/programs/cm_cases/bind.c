/* Who may have which address and port. */
#include <string.h>

#include "cases.h"
#include "cm.h"
#include "traffic.h"

static const char *wildcard_for(const char *address)
{
	return strchr(address, ':') ? "::" : "0.0.0.0";
}

static int bind_new(const char *address, uint16_t port)
{
	return rdma_bind_addr(cm_create(RDMA_PS_TCP), cm_address(address, port));
}

static struct rdma_cm_id *bound_with(int option, int value, const char *address, uint16_t port)
{
	struct rdma_cm_id *id = cm_create(RDMA_PS_TCP);

	CHECK_OK(cm_set_option(id, option, value));
	CHECK_OK(rdma_bind_addr(id, cm_address(address, port)));
	return id;
}

static void port_zero(const char *address)
{
	uint16_t first = cm_port(cm_bound(RDMA_PS_TCP, address, 0));
	uint16_t second = cm_port(cm_bound(RDMA_PS_TCP, address, 0));

	CHECK(first >= 1024 && second >= 1024 && first != second);
}

static void port_in_use(const char *address)
{
	struct rdma_cm_id *holder = cm_bound(RDMA_PS_TCP, address, 0);
	uint16_t port = cm_port(holder);

	CHECK_FAILS(bind_new(address, port), -1, EADDRINUSE);
	/* Linux keeps EADDRINUSE for equal addresses; an overlap with a wildcard differs. */
	CHECK_FAILS(bind_new(wildcard_for(address), port), -1, EADDRNOTAVAIL);
	CHECK_EQ(cm_port(cm_bound(RDMA_PS_UDP, address, port)), port);
	CHECK_OK(rdma_destroy_id(holder));
	CHECK_OK(bind_new(address, port));
}

static void wildcard(const char *address)
{
	struct cm_pair pair = { .listener = cm_listener(RDMA_PS_TCP, wildcard_for(address), 0) };
	uint16_t port = cm_port(pair.listener);

	CHECK(!pair.listener->verbs);
	CHECK_FAILS(bind_new(address, port), -1, EADDRNOTAVAIL);
	pair.client = cm_client(RDMA_PS_TCP, address, port);
	CHECK_OK(rdma_connect(pair.client, NULL));
	cm_pair_accept(&pair);
	traffic_both_ways(pair.client, pair.server);
}

static void foreign_address(const char *address)
{
	CHECK_FAILS(bind_new("10.77.99.99", 0), -1, EADDRNOTAVAIL);
}

static void twice(const char *address)
{
	struct rdma_cm_id *id = cm_bound(RDMA_PS_TCP, address, 0);

	CHECK_FAILS(rdma_bind_addr(id, cm_address(address, 0)), -1, EINVAL);
}

static void reuse(const char *address)
{
	struct rdma_cm_id *first = bound_with(RDMA_OPTION_ID_REUSEADDR, 1, address, 0);
	uint16_t port = cm_port(first);
	struct rdma_cm_id *second = bound_with(RDMA_OPTION_ID_REUSEADDR, 1, address, port);

	CHECK_FAILS(bind_new(address, port), -1, EADDRINUSE);
	/* A listener shares with nobody. */
	CHECK_FAILS(rdma_listen(first, 0), -1, EADDRINUSE);
	CHECK_OK(rdma_destroy_id(second));
	CHECK_OK(rdma_listen(first, 0));
}

static void one_family(const char *address)
{
	uint16_t alone = cm_port(bound_with(RDMA_OPTION_ID_AFONLY, 1, "::", 0));
	uint16_t both = cm_port(bound_with(RDMA_OPTION_ID_AFONLY, 0, "::", 0));

	CHECK_OK(bind_new("0.0.0.0", alone));
	CHECK_FAILS(bind_new("0.0.0.0", both), -1, EADDRNOTAVAIL);
}

static void listen_unbound(const char *address)
{
	struct rdma_cm_id *id = cm_create(RDMA_PS_TCP);

	CHECK_OK(rdma_listen(id, 0));
	CHECK(cm_port(id) != 0);
}

const struct cm_case bind_cases[] = {
	{ "bind-port-zero", port_zero },
	{ "bind-port-in-use", port_in_use },
	{ "bind-wildcard", wildcard },
	{ "bind-foreign-address", foreign_address },
	{ "bind-twice", twice },
	{ "bind-reuse", reuse },
	{ "bind-one-family", one_family },
	{ "listen-unbound", listen_unbound },
	{ 0 },
};

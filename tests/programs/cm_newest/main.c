/*
 * The calls that rest on WRITE_CM_EVENT. The distribution's librdmacm lacks them, so this runs with
 * the newest one in LD_LIBRARY_PATH, and looks them up by name.
 */
#include <dlfcn.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>
#include <string.h>

#include "common/check.h"

enum {
	EVENT_ADDRINFO_RESOLVED = RDMA_CM_EVENT_TIMEWAIT_EXIT + 1,
	EVENT_USER = EVENT_ADDRINFO_RESOLVED + 2
};

static void *find(const char *name)
{
	check_context("the search for %s", name);
	return NOT_NULL(dlsym(RTLD_DEFAULT, name));
}

static struct rdma_cm_event next_event(struct rdma_cm_id *id, int type, int status)
{
	struct rdma_cm_event *event, copy;

	CHECK_OK(rdma_get_cm_event(id->channel, &event));
	copy = *event;
	CHECK_OK(rdma_ack_cm_event(event));
	CHECK(copy.id == id);
	CHECK_EQ(copy.event, type);
	CHECK_EQ(copy.status, status);
	return copy;
}

static void resolve_by_name(struct rdma_cm_id *id, const char *address)
{
	int (*resolve)(struct rdma_cm_id *, const char *, const char *,
		       const struct rdma_addrinfo *) = find("rdma_resolve_addrinfo");
	int (*query)(struct rdma_cm_id *, struct rdma_addrinfo **) = find("rdma_query_addrinfo");
	struct rdma_addrinfo *info;

	CHECK_OK(resolve(id, address, "7471", NULL));
	next_event(id, EVENT_ADDRINFO_RESOLVED, 0);
	CHECK_OK(query(id, &info));
	CHECK_OK(rdma_resolve_addr(id, NULL, info->ai_dst_addr, 2000));
	next_event(id, RDMA_CM_EVENT_ADDR_RESOLVED, 0);
	CHECK_EQ(ntohs(rdma_get_dst_port(id)), 7471);
	rdma_freeaddrinfo(info);
}

static void write_user_event(struct rdma_cm_id *id)
{
	int (*write_event)(struct rdma_cm_id *, int, int, uint64_t) = find("rdma_write_cm_event");
	const uint64_t argument = 0x1122334455667788;
	struct rdma_cm_event event;

	CHECK_OK(write_event(id, EVENT_USER, -42, argument));
	event = next_event(id, EVENT_USER, -42);
	CHECK_OK(memcmp(&event.param, &argument, sizeof(argument)));
}

int main(int argc, char **argv)
{
	struct rdma_cm_id *id;

	if (argc != 2) {
		fputs("usage: cm_newest ADDRESS\n", stderr);
		return 2;
	}
	CHECK_OK(rdma_create_id(NOT_NULL(rdma_create_event_channel()), &id, NULL, RDMA_PS_TCP));
	resolve_by_name(id, argv[1]);
	write_user_event(id);
	CHECK_OK(rdma_destroy_id(id));
	puts("passed");
	return 0;
}

/* The commands that librdmacm uses while it believes in AF_IB, user events and routing errors. */
#include <infiniband/sa.h>

#include "mgmt/cm_pair.h"

static const char *const clients[] = { CLIENT, "fd00::2" }, *const servers[] = { SERVER,
										 "fd00::1" };

static int bind_to(uint32_t id, const char *address, uint16_t size)
{
	return CALL(client, BIND, bind, .id = id, .addr_size = size,
		    .addr = storage_at(address, 900));
}

static int query(uint32_t id, uint32_t option, uint16_t room)
{
	struct {
		struct rdma_ucm_cmd_hdr header;
		struct rdma_ucm_query in;
	} command = { { RDMA_USER_CM_CMD_QUERY, sizeof(command.in), room },
		      { .id = id, .option = option } };

	return host_write(client, &command, sizeof(command));
}

static void assert_address(const void *actual, uint16_t size, const char *address, uint16_t port)
{
	union ip_address expected = address_at(address, port);

	assert_int_equal(size, size_of_address(address));
	assert_memory_equal(actual, &expected, size);
}

static void assert_gid(const void *actual, uint16_t size, const char *address, uint16_t port)
{
	const struct cm_sockaddr_ib *sib = actual;
	union ibv_gid expected = gid_of(address);

	assert_int_equal(size, 48);
	assert_int_equal(sib->family, AF_IB);
	assert_int_equal(sib->pkey, 0xffff);
	assert_int_equal(be64toh(sib->service_id), 0x01060000 + port);
	assert_memory_equal((const char *)actual + 8, &expected, sizeof(expected));
}

static uint32_t resolved(int family)
{
	uint32_t id;

	fresh_hosts();
	id = host_create_id(client, RDMA_PS_TCP);
	assert_int_equal(bind_to(id, clients[family], size_of_address(clients[family])), 0);
	assert_int_equal(host_resolve(client, id, servers[family]), 0);
	expect_event(client, EVENT_ADDR_RESOLVED, 0);
	return id;
}

TEST(addresses_and_gids_are_reported)
{
	for (int family = 0; family < 2; family++) {
		uint32_t id = resolved(family);
		const struct rdma_ucm_query_addr_resp *out = &client->out.addresses;

		assert_int_equal(query(id, RDMA_USER_CM_QUERY_ADDR, sizeof(*out)), 0);
		assert_true(out->node_guid == client->state.devices[0].guid && out->port_num == 1);
		assert_address(&out->src_addr, out->src_size, clients[family], 900);
		assert_address(&out->dst_addr, out->dst_size, servers[family], SERVICE_PORT);
		assert_int_equal(query(id, RDMA_USER_CM_QUERY_GID, sizeof(*out)), 0);
		assert_gid(&out->src_addr, out->src_size, clients[family], 900);
		assert_gid(&out->dst_addr, out->dst_size, servers[family], SERVICE_PORT);
	}
}

TEST(the_path_is_the_one_that_query_route_gives)
{
	uint32_t id = resolved(1);
	const struct rdma_ucm_query_path_resp *out = (void *)client->out.bytes;
	struct ib_user_path_rec route;
	struct ibv_path_data data;

	assert_int_equal(query(id, RDMA_USER_CM_QUERY_PATH, 500), 0);
	assert_int_equal(out->num_paths, 0);
	assert_int_equal(CALL(client, RESOLVE_ROUTE, resolve_route, .id = id), 0);
	assert_int_equal(CALL(client, QUERY_ROUTE, query, .id = id), 0);
	route = client->out.route.ib_route[0];
	assert_int_equal(query(id, RDMA_USER_CM_QUERY_PATH, 500), 0);
	assert_int_equal(out->num_paths, 1);
	assert_int_equal(client->reply.length, sizeof(*out) + sizeof(data));
	memcpy(&data, out->path_data, sizeof(data));
	assert_memory_equal(&data.path.sgid, route.sgid, sizeof(route.sgid));
	assert_memory_equal(&data.path.dgid, route.dgid, sizeof(route.dgid));
	assert_int_equal(be32toh(data.path.flowlabel_hoplimit),
			 be32toh(route.flow_label) << 8 | ROUTE_HOP_LIMIT);
	assert_int_equal(data.path.mtu & 0x1f, IBV_MTU_1024);
	assert_int_equal(data.path.packetlifetime & 0x1f, 16);
	assert_int_equal(query(id, RDMA_USER_CM_QUERY_PATH, sizeof(*out) + 10), 0);
	assert_true(out->num_paths == 1 && client->reply.length == sizeof(*out));
}

TEST(malformed_commands_get_linuxs_errors)
{
	uint32_t id = resolved(0), idle = host_create_id(client, RDMA_PS_TCP);

	assert_int_equal(query(id, RDMA_USER_CM_QUERY_ADDR, 100), -ENOSPC);
	assert_int_equal(query(id, RDMA_USER_CM_QUERY_GID, 100), -ENOSPC);
	assert_int_equal(query(id, RDMA_USER_CM_QUERY_PATH, 4), -ENOSPC);
	assert_int_equal(query(id, 99, 500), -ENOSYS);
	assert_int_equal(bind_to(idle, CLIENT, 0), -EINVAL);
	assert_int_equal(bind_to(idle, CLIENT, sizeof(struct sockaddr_in6)), -EINVAL);
	assert_int_equal(
		CALL(client, BIND, bind, .id = idle, .addr_size = 48, .addr.ss_family = AF_IB),
		-EAFNOSUPPORT);
	assert_int_equal(CALL(client, RESOLVE_ADDR, resolve_addr, .id = idle,
			      .dst_addr = storage_at(SERVER, 1)),
			 -EINVAL);
	assert_int_equal(CALL(client, GET_OPTION, query, .id = id), -ENOSYS);
	assert_int_equal(host_call(client, CM_CMD_RESOLVE_IB_SERVICE, &id, sizeof(id)),
			 -EOPNOTSUPP);
	assert_int_equal(host_call(client, CM_CMD_WRITE_CM_EVENT + 1, &id, sizeof(id)), -EINVAL);
}

static int join(uint32_t id, uint16_t flags)
{
	return CALL(client, JOIN_MCAST, join_mcast, .uid = 77, .id = id, .join_flags = flags,
		    .addr_size = size_of_address("239.1.2.3"), .addr = storage_at("239.1.2.3", 0));
}

TEST(full_and_send_only_members_join)
{
	union ibv_gid group = gid_of("239.1.2.3");
	uint32_t id;

	fresh_hosts();
	id = host_bound(client, RDMA_PS_UDP, CLIENT, 0);
	for (int flags = 0; flags < RDMA_MC_JOIN_FLAG_RESERVED; flags++) {
		struct rdma_ucm_event_resp event;

		assert_int_equal(join(id, flags), 0);
		event = expect_event(client, EVENT_MULTICAST_JOIN, 0);
		assert_int_equal(event.uid, 77);
		assert_memory_equal(event.param.ud.ah_attr.grh.dgid, &group, sizeof(group));
		assert_int_equal(CALL(client, LEAVE_MCAST, destroy_id, .id = event.id), 0);
	}
	assert_int_equal(join(id, RDMA_MC_JOIN_FLAG_RESERVED), -EINVAL);
}

TEST(a_program_writes_only_its_own_kinds_of_event)
{
	const uint64_t argument = 0x1122334455667788;
	uint32_t id = resolved(0);

	for (enum cm_event_type type = 0; type <= EVENT_INTERNAL + 1; type++) {
		bool allowed = type == EVENT_USER || type == EVENT_INTERNAL;

		assert_int_equal(host_write_event(client, id, type, -5, argument),
				 allowed ? 0 : -EINVAL);
		if (!allowed)
			continue;
		assert_int_equal(expect_event(client, type, -5).id, id);
		assert_memory_equal(&client->out.event.param, &argument, sizeof(argument));
	}
	assert_null(host_event(client));
}

TEST(no_route_fails_the_call_and_no_device_the_event)
{
	uint32_t id;

	fresh_hosts();
	id = host_create_id(client, RDMA_PS_TCP);
	assert_int_equal(host_resolve(client, id, "10.0.0.254"), -ENETUNREACH);
	assert_null(host_event(client));
	assert_int_equal(host_resolve(client, id, "10.0.0.255"), 0);
	expect_event(client, EVENT_ADDR_ERROR, -ENODEV);
	assert_int_equal(host_resolve(client, id, SERVER), 0);
	expect_event(client, EVENT_ADDR_RESOLVED, 0);
}

TEST(a_multicast_group_needs_no_route)
{
	fresh_hosts();
	assert_int_equal(host_resolve(client, host_create_id(client, RDMA_PS_UDP), "239.0.0.254"),
			 0);
	expect_event(client, EVENT_ADDR_RESOLVED, 0);
}

RUN_TESTS(CASE(addresses_and_gids_are_reported), CASE(the_path_is_the_one_that_query_route_gives),
	  CASE(malformed_commands_get_linuxs_errors), CASE(full_and_send_only_members_join),
	  CASE(a_program_writes_only_its_own_kinds_of_event),
	  CASE(no_route_fails_the_call_and_no_device_the_event),
	  CASE(a_multicast_group_needs_no_route))

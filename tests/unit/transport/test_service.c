/* The services, against the table of opcodes in ibv_post_send(3). */
#include "base/compat.h"
#include "support/unit.h"
#include "transport/service.h"
#include "wire/opcode.h"

static const struct {
	enum ibv_qp_type type;
	uint8_t prefix;
	bool reliable, connected;
} services[SERVICES] = { { IBV_QPT_RC, SERVICE_RC, true, true },
			 { IBV_QPT_UC, SERVICE_UC, false, true },
			 { IBV_QPT_UD, SERVICE_UD, false, false } };

TEST(each_service_has_its_traits)
{
	for_each_row(row, services)
	{
		const struct service_traits *service = service_find(row->type);

		assert_int_equal(service->index, row - services);
		assert_int_equal(service->opcode_prefix, row->prefix);
		assert_int_equal(service->reliable, row->reliable);
		assert_int_equal(service->connected, row->connected);
	}
}

TEST(each_service_has_its_requests_and_no_other)
{
	static const bool has[32][SERVICES] = {
		[IBV_WR_SEND] = { true, true, true },
		[IBV_WR_SEND_WITH_IMM] = { true, true, true },
		[IBV_WR_RDMA_WRITE] = { true, true },
		[IBV_WR_RDMA_WRITE_WITH_IMM] = { true, true },
		[IBV_WR_LOCAL_INV] = { true, true },
		[IBV_WR_BIND_MW] = { true, true },
		[IBV_WR_SEND_WITH_INV] = { true }, /* UC has no packet that could carry it */
		[IBV_WR_RDMA_READ] = { true },
		[IBV_WR_ATOMIC_CMP_AND_SWP] = { true },
		[IBV_WR_ATOMIC_FETCH_AND_ADD] = { true },
		[IBV_WR_ATOMIC_WRITE] = { true },
		[IBV_WR_FLUSH] = { true },
	};

	for (unsigned int opcode = 0; opcode < ARRAY_SIZE(has); opcode++)
		for (unsigned int i = 0; i < SERVICES; i++)
			assert_int_equal(service_find(services[i].type)->requests >> opcode & 1,
					 has[opcode][i]);
}

TEST(xrc_is_rc_in_two_halves)
{
	assert_int_equal(service_find(IBV_QPT_XRC_SEND)->requests,
			 service_find(IBV_QPT_RC)->requests);
	assert_false(service_find(IBV_QPT_XRC_SEND)->responds);
	assert_int_equal(service_find(IBV_QPT_XRC_RECV)->requests, 0);
	assert_true(service_find(IBV_QPT_XRC_RECV)->responds);
}

TEST(other_types_have_no_service)
{
	static const int types[] = {
		-1, 0, 1, IBV_QPT_UD + 1, IBV_QPT_RAW_PACKET, IBV_QPT_XRC_RECV + 1, IBV_QPT_DRIVER
	};

	for_each_row(type, types) assert_null(service_find(*type));
}

RUN_TESTS(CASE(each_service_has_its_traits), CASE(each_service_has_its_requests_and_no_other),
	  CASE(xrc_is_rc_in_two_halves), CASE(other_types_have_no_service))

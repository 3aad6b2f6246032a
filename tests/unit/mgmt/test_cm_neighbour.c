/* rdma_resolve_addr() on an adapter that waits for the next hop. */
#include "mgmt/cm_pair.h"

#define TIMEOUT_MS 500

static int resolve(uint32_t id)
{
	return CALL(client, RESOLVE_IP, resolve_ip, .dst_addr = address_at(SERVER, SERVICE_PORT).v6,
		    .id = id, .timeout_ms = TIMEOUT_MS);
}

static uint32_t start_query(void)
{
	uint32_t id;

	fresh_hosts();
	adapter_load(ADAPTER_RXE, &client->state.devices[0].adapter);
	client->neighbour = -EAGAIN;
	id = host_create_id(client, RDMA_PS_TCP);
	assert_int_equal(resolve(id), 0);
	host_advance(client, (TIMEOUT_MS - 20) * MILLISECOND);
	assert_null(host_event(client));
	return id;
}

TEST(an_answer_in_time_resolves_the_address)
{
	uint32_t id = start_query();

	assert_int_equal(resolve(id), -EINVAL);
	assert_int_equal(CALL(client, RESOLVE_ROUTE, resolve_route, .id = id), -EINVAL);
	client->neighbour = 0;
	host_advance(client, SECOND);
	expect_event(client, EVENT_ADDR_RESOLVED, 0);
	assert_null(host_event(client));
}

TEST(silence_times_out_and_the_program_may_try_again)
{
	uint32_t id = start_query();

	host_advance(client, 40 * MILLISECOND);
	expect_event(client, EVENT_ADDR_ERROR, -ETIMEDOUT);
	client->neighbour = 0;
	assert_int_equal(resolve(id), 0);
	expect_event(client, EVENT_ADDR_RESOLVED, 0);
}

TEST(an_identifier_may_go_while_it_waits)
{
	uint32_t id = start_query();

	assert_int_equal(CALL(client, DESTROY_ID, destroy_id, .id = id), 0);
	assert_int_equal(client->cm.id_count, 0);
	assert_int_equal(cm_deadline(&client->cm), NEVER);
}

RUN_TESTS(CASE(an_answer_in_time_resolves_the_address),
	  CASE(silence_times_out_and_the_program_may_try_again),
	  CASE(an_identifier_may_go_while_it_waits))

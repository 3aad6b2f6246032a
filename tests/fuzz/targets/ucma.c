/* rdma_cm commands on two channels of a host whose MADs come back to it, or get lost. */
#include <stdlib.h>

#include "fuzz.h"
#include "mgmt/cm_host.h"

#define ADDRESS "10.0.0.1"
#define ADDRESS6 "fd00::1"

enum step {
	STEP_COMMAND,
	STEP_DELIVER,
	STEP_LOSE,
	STEP_WAIT,
	STEP_SWITCH,
	STEP_CLOSE,
	STEPS
};

static struct cm_host *host;

/* The copy is exact, so that a read past the command's end is caught. */
static void write_command(struct input *input)
{
	size_t length = take(input, 2) % 512;
	void *command = malloc(length);

	take_bytes(input, command, length);
	host_write(host, command, length);
	free(command);
}

static void perform(enum step step, uint8_t value)
{
	if ((step == STEP_DELIVER || step == STEP_LOSE) && host->waiting) {
		struct sent_mad sent = host_take_sent(host, value % host->waiting);

		if (step == STEP_DELIVER)
			cm_receive(&host->cm, 0, &sent.flow, sent.mad);
	} else if (step == STEP_WAIT) {
		host_advance(host, value * 50 * MILLISECOND);
	} else if (step == STEP_SWITCH) {
		host->channel = &host->channels[value % HOST_CHANNELS].channel;
	} else if (step == STEP_CLOSE) {
		cm_close_channel(&host->cm, host->channel);
	}
}

void fuzz_one(struct input *input)
{
	while (input->left) {
		enum step step = take(input, 1) % STEPS;

		if (step == STEP_COMMAND)
			write_command(input);
		else
			perform(step, take(input, 1));
	}
	host_reset(host);
}

/* A seed is the record of a real conversation. Handles are the same each time. */
static void record_command(const void *command, size_t length)
{
	seed_number(STEP_COMMAND, 1);
	seed_number(length, 2);
	seed_bytes(command, length);
}

static void record(enum step step, uint8_t value)
{
	seed_number(step, 1);
	seed_number(value, 1);
	perform(step, value);
}

static void record_end(void)
{
	record(STEP_DELIVER, 0);
	record(STEP_WAIT, 20);
	while (host_event(host))
		;
	seed_end();
	host_reset(host);
}

static void use_connection(uint32_t id)
{
	CALL(host, QUERY_ROUTE, query, .id = id);
	for (uint32_t option = 0; option <= RDMA_USER_CM_QUERY_GID; option++)
		CALL(host, QUERY, query, .id = id, .option = option);
	host_write_event(host, id, EVENT_USER, 0, 1);
	for (uint32_t state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++)
		CALL(host, INIT_QP_ATTR, init_qp_attr, .id = id, .qp_state = state);
	CALL(host, NOTIFY, notify, .id = id, .event = IBV_EVENT_COMM_EST);
	CALL(host, DISCONNECT, disconnect, .id = id);
	record(STEP_DELIVER, 0);
}

static void seed_connection(uint16_t space, const char *address, bool accepted)
{
	uint32_t client, server;

	host_listen(host, space, address, 2);
	client = host_connect(host, space, address, 17);
	record(STEP_DELIVER, 0);
	server = host_event(host)->id;
	if (accepted)
		host_accept(host, server, 18);
	else
		CALL(host, REJECT, reject, .id = server, .private_data_len = 8);
	record(STEP_DELIVER, 0);
	host_confirm(host, client);
	record(STEP_DELIVER, 0);
	use_connection(client);
	use_connection(server);
	CALL(host, DESTROY_ID, destroy_id, .id = client);
	record_end();
}

static void seed_multicast(void)
{
	uint32_t id = host_bound(host, RDMA_PS_UDP, ADDRESS, 0);
	struct rdma_ucm_join_ip_mcast join = { .uid = 2,
					       .addr = address_at("239.1.1.1", 0).v6,
					       .id = id };

	for (int i = 0; i < 2; i++)
		assert(!host_call(host, RDMA_USER_CM_CMD_JOIN_IP_MCAST, &join, sizeof(join)));
	CALL(host, LEAVE_MCAST, destroy_id, .id = host->out.created.id);
	record(STEP_SWITCH, 1);
	CALL(host, MIGRATE_ID, migrate_id, .id = id, .fd = 0);
	record_end();
}

static void seed_long_addresses(const char *address, const char *group)
{
	uint32_t id = host_create_id(host, RDMA_PS_UDP);

	assert(!CALL(host, BIND, bind, .id = id, .addr_size = size_of_address(address),
		     .addr = storage_at(address, 0)));
	assert(!host_resolve(host, id, group));
	assert(!CALL(host, JOIN_MCAST, join_mcast, .uid = 2, .id = id,
		     .addr_size = size_of_address(group), .addr = storage_at(group, 0)));
	record_end();
}

static void seed_options(void)
{
	host_connect(host, RDMA_PS_TCP, "10.0.0.2", 17);
	CALL(host, CREATE_ID, create_id, .uid = 1, .ps = RDMA_PS_IB, .qp_type = IBV_QPT_RC);
	for (uint32_t name = 0; name <= RDMA_OPTION_ID_ACK_TIMEOUT; name++) {
		struct {
			struct rdma_ucm_set_option option;
			uint64_t value;
		} in = { { .id = 1, .optname = name, .optlen = name % 3 ? sizeof(int) : 1 }, 1 };

		assert(!host_call(host, RDMA_USER_CM_CMD_SET_OPTION, &in, sizeof(in)));
	}
	CALL(host, LISTEN, listen, .id = 1);
	record_end();
}

void fuzz_start(void)
{
	host = host_create(ADDRESS, ADDRESS6);
	host_spy = record_command;
	for (int variant = 0; variant < 8; variant++)
		seed_connection(variant & 1 ? RDMA_PS_UDP : RDMA_PS_TCP,
				variant & 2 ? ADDRESS6 : ADDRESS, variant & 4);
	seed_multicast();
	seed_long_addresses(ADDRESS, "239.1.1.1");
	seed_long_addresses(ADDRESS6, "ff0e::1");
	seed_options();
}

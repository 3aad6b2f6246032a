/* RDMA netlink requests, about a process with more objects than one message holds. */
#include <stdlib.h>

#include "fuzz.h"
#include "mgmt/cm_host.h"
#include "nldev/counter_sets.h"
#include "nldev/message.h"

#define LANE 1
#define QPS 400
#define OBJECTS 600
#define QPN(index) (LANE << QPN_INDEX_BITS | (index))
#define MAX_REQUEST 512

enum step {
	STEP_MESSAGE,
	STEP_NEW_QP,
	STEP_DESTROY_QP,
	STEP_ALL_QPS,
	STEPS
};

static struct nldev nldev;

static int skip_attribute(const struct nlattr *attribute, void *covered)
{
	*(size_t *)covered += MNL_ALIGN(attribute->nla_len);
	return MNL_CB_OK;
}

static void check_answer(void *context, const void *datagram, size_t length)
{
	const struct nlmsghdr *message = datagram;
	size_t covered = sizeof(*message);

	assert(length <= MAX_NETLINK_MESSAGE && length == message->nlmsg_len);
	if (message->nlmsg_type == NLMSG_ERROR || message->nlmsg_type == NLMSG_DONE)
		return;
	mnl_attr_parse(message, 0, skip_attribute, &covered);
	assert(covered == length);
}

/* libmnl is not instrumented, but our own reads past the exact copy are caught. */
static void request(struct input *input, size_t length)
{
	void *datagram = malloc(length);

	take_bytes(input, datagram, length);
	nldev_answer(&nldev, 0, datagram, length, check_answer, NULL);
	free(datagram);
}

void fuzz_one(struct input *input)
{
	for (int steps = 0; input->left && steps < 16; steps++) {
		enum step step = take(input, 1) % STEPS;
		uint32_t value = take(input, 2);

		if (step == STEP_MESSAGE)
			request(input, value % MAX_REQUEST);
		else if (step == STEP_NEW_QP)
			nldev_bind_automatically(&nldev, value);
		else if (step == STEP_DESTROY_QP)
			nldev_forget_qp(&nldev, value);
		for (uint32_t i = 0; step == STEP_ALL_QPS && i < QPS; i++)
			nldev_bind_automatically(&nldev, QPN(i));
	}
	nldev_forget_lane(&nldev, LANE);
	assert(list_empty(&nldev.counter_sets));
	nldev.last_counter_set = 0;
	for_each_device(device, nldev.state)
		device->auto_counter_mask = 0;
}

static void add_process(void)
{
	struct lane_header *lane = nldev.lanes[LANE] = memory_reserve(sizeof(*lane));
	struct process_file *file = nldev.processes[0] = memory_reserve(sizeof(*file));

	nldev.state->lanes_used = LANE + 1;
	nldev.state->processes_used = 1;
	for (uint32_t i = 0; i < QPS; i++) {
		lane->summary_of[i] = lane->summaries_used++;
		lane->summaries[i] = (struct qp_summary){ .qpn = QPN(i),
							  .device = i % 50 == 49,
							  .type = IBV_QPT_RC + i % 3 };
	}
	for (uint32_t i = 0; i < OBJECTS; i++)
		file->objects[file->handles_used++] = (struct object_summary){
			.live = i % 7, .kind = i % (OBJECT_CONTEXT + 1), .pd = i % 3
		};
}

/* Attributes come as types and 32-bit values, ended by type 0. */
static void seed_request(uint16_t command, uint16_t flags, const uint32_t *attributes)
{
	char buffer[MAX_REQUEST] __attribute__((aligned(8))) = "";
	struct nlmsghdr *message = mnl_nlmsg_put_header(buffer);

	message->nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command);
	message->nlmsg_flags = NLM_F_REQUEST | flags;
	for (; *attributes; attributes += 2)
		mnl_attr_put_u32(message, attributes[0], attributes[1]);
	if (command == RDMA_NLDEV_CMD_GET_CHARDEV)
		mnl_attr_put_strz(message, RDMA_NLDEV_ATTR_CHARDEV_TYPE,
				  flags == NLM_F_ACK ? "uverbs" : "rdma_cm");
	seed_number(STEP_MESSAGE, 1);
	seed_number(message->nlmsg_len, 2);
	seed_bytes(message, message->nlmsg_len);
}

#define WITH(name, value) RDMA_NLDEV_ATTR_##name, value
#define ON_PORT(...)                                                              \
	(const uint32_t[])                                                        \
	{                                                                         \
		WITH(DEV_INDEX, 0), WITH(PORT_INDEX, PORT_NUMBER), __VA_ARGS__, 0 \
	}

static void seed_counter_sets(enum rdma_nl_counter_mode mode, uint32_t mask)
{
	seed_request(RDMA_NLDEV_CMD_STAT_SET, NLM_F_ACK,
		     ON_PORT(WITH(STAT_MODE, mode), WITH(STAT_AUTO_MODE_MASK, mask),
			     WITH(RES_LQPN, QPN(1))));
	seed_number(STEP_ALL_QPS, 3);
	seed_request(
		RDMA_NLDEV_CMD_STAT_SET, 0,
		ON_PORT(WITH(STAT_MODE, mode), WITH(STAT_COUNTER_ID, 1), WITH(RES_LQPN, QPN(2))));
	for (int dump = 0; dump < 2; dump++)
		seed_request(RDMA_NLDEV_CMD_STAT_GET, dump ? NLM_F_DUMP : 0,
			     ON_PORT(WITH(STAT_RES, RDMA_NLDEV_ATTR_RES_QP)));
	seed_request(RDMA_NLDEV_CMD_STAT_DEL, 0,
		     ON_PORT(WITH(STAT_COUNTER_ID, 1), WITH(RES_LQPN, QPN(1))));
	seed_end();
}

void fuzz_start(void)
{
	struct cm_host *host = host_create("10.0.0.1", "fd00::1");

	host->state.devices[host->state.device_count++] = host->state.devices[0];
	nldev_init(&nldev, &host->state, &host->cm);
	add_process();
	host_listen(host, RDMA_PS_TCP, "::", 1);
	for (uint32_t i = 0; i < 16; i++)
		host_connect(host, RDMA_PS_TCP, "10.0.0.2", QPN(i));
	for (int command = 0; command < RDMA_NLDEV_NUM_OPS; command++) {
		seed_request(command, NLM_F_DUMP, (const uint32_t[]){ 0 });
		seed_request(command, NLM_F_ACK,
			     ON_PORT(WITH(RES_LQPN, QPN(1)), WITH(RES_CM_IDN, 1)));
		seed_end();
	}
	seed_counter_sets(RDMA_COUNTER_MODE_MANUAL, 0);
	seed_counter_sets(RDMA_COUNTER_MODE_AUTO, RDMA_COUNTER_MASK_PID);
	seed_counter_sets(RDMA_COUNTER_MODE_AUTO, RDMA_COUNTER_MASK_QP_TYPE);
}

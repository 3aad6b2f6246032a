/*
 * Commands written to /dev/infiniband/uverbs0, on the devices that are up. An input is a list of
 * messages, each after its length. Closing the file must give back all that they made.
 */
#include <fcntl.h>
#include <rdma/ib_user_verbs.h>
#include <stdlib.h>

#include "base/guard.h"
#include "fuzz.h"
#include "objects/process.h"
#include "support/transitions.h"
#include "uapi/uapi.h"

#define MAX_COMMANDS 40
#define COMMAND(name) IB_USER_VERBS_CMD_##name
#define EXTENDED IB_USER_VERBS_CMD_FLAG_EXTENDED
#define BIT(name) (1ULL << COMMAND(name))
#define OPENS_FILE (BIT(GET_CONTEXT) | BIT(CREATE_COMP_CHANNEL))
#define CREATES                                                                      \
	(OPENS_FILE | BIT(ALLOC_PD) | BIT(CREATE_AH) | BIT(REG_MR) | BIT(ALLOC_MW) | \
	 BIT(CREATE_CQ) | BIT(CREATE_QP) | BIT(CREATE_SRQ) | BIT(CREATE_XSRQ))
#define HAS_USER_HANDLE (BIT(CREATE_CQ) | BIT(CREATE_QP) | BIT(CREATE_SRQ) | BIT(CREATE_XSRQ))
#define HAS_NO_RESPONSE                                                                         \
	(BIT(DEALLOC_PD) | BIT(DESTROY_AH) | BIT(DEREG_MR) | BIT(DEALLOC_MW) | BIT(MODIFY_QP) | \
	 BIT(REQ_NOTIFY_CQ) | BIT(ATTACH_MCAST) | BIT(DETACH_MCAST) | BIT(MODIFY_SRQ))

/* Room for the most that a header can claim: two 16-bit counts of 8 bytes. */
static uint32_t response[MIB / 4];
/* What a statically linked libibverbs would give as a user handle, which the device follows. */
static struct verbs_context context;
static struct ibv_cq_ex *shell;

static bool is_among(uint32_t command, uint64_t set)
{
	return (command & ~EXTENDED) < 64 && set >> (command & ~EXTENDED) & 1;
}

/* The device writes where a command's pointers lead, so they must be ours or null. */
static void tame_pointers(uint64_t *message, uint32_t command)
{
	uint64_t *handle = &message[command & EXTENDED ? 3 : 2];

	if (message[1] && (command & EXTENDED || !is_among(command, HAS_NO_RESPONSE)))
		message[1] = (uintptr_t)response;
	if (command == COMMAND(MODIFY_SRQ) && message[3])
		message[3] = (uintptr_t)response;
	if (is_among(command, HAS_USER_HANDLE))
		*handle = *handle & 1 ? (uintptr_t)shell : *handle & 2 ? (uintptr_t)response : 0;
}

/* Returns the descriptor that the command opened, or -1. */
static int run_command(struct file *file, int fd, struct input *input)
{
	uint64_t message[32] = { 0 };
	size_t length = take(input, 1);
	uint32_t command;
	ssize_t result;

	take_bytes(input, message, length);
	recall(message, length);
	memcpy(&command, message, sizeof(command));
	tame_pointers(message, command);
	result = file->ops->write(file, fd, message, length);
	assert(result < 0 || (size_t)result == length);
	if (result < 0 || !is_among(command, CREATES))
		return -1;
	remember(response[0]);
	return is_among(command, OPENS_FILE) ? (int)response[0] : -1;
}

static void close_file(int fd)
{
	if (fd < 0)
		return;
	file_closed(fd, fd);
	close(fd);
}

void fuzz_one(struct input *input)
{
	int fds[MAX_COMMANDS] = { uverbs_open(0, O_RDWR) }, count = 1;

	assert(fds[0] >= 0);
	context = (struct verbs_context){ .context = { .cmd_fd = fds[0],
						       .abi_compat = __VERBS_ABI_IS_EXTENDED } };
	*shell = (struct ibv_cq_ex){ .context = &context.context };
	while (count < MAX_COMMANDS && input->left)
		fds[count++] = run_command(file_peek(fds[0]), fds[0], input);
	for (int i = 0; i < count; i++)
		close_file(fds[i]);
	for (unsigned int resource = 0; resource < RESOURCES; resource++)
		assert(!current_process->client.state->processes[current_process->client.slot]
				.held[0][resource]);
}

static void seed_command(uint32_t command, const void *request, size_t size)
{
	struct ib_uverbs_ex_cmd_hdr extra = { .response = 1, .provider_out_words = 8 };
	size_t extra_size = command & EXTENDED ? sizeof(extra) : 0;
	struct ib_uverbs_cmd_hdr header = { command, extra_size ? size / 8 : size / 4 + 2, 64 };

	seed_number(sizeof(header) + extra_size + size, 1);
	seed_bytes(&header, sizeof(header));
	seed_bytes(&extra, extra_size);
	seed_bytes(request, size);
}

#define SEED(command, type, ...)                                         \
	seed_command(command, &(struct ib_uverbs_##type){ __VA_ARGS__ }, \
		     sizeof(struct ib_uverbs_##type))
#define LOOPBACK                                \
	{                                       \
		[10] = 0xff, 0xff, 127, 0, 0, 1 \
	}
#define GROUP                                   \
	{                                       \
		[10] = 0xff, 0xff, 239, 0, 0, 1 \
	}

enum {
	EVENTS = RECALL(0),
	CHANNEL,
	PD,
	CQ,
	SRQ,
	QP,
	MR,
	MW,
	AH
};

static void seed_objects(enum ibv_qp_type type)
{
	SEED(COMMAND(GET_CONTEXT), get_context, .response = 1);
	SEED(COMMAND(CREATE_COMP_CHANNEL), create_comp_channel, .response = 1);
	SEED(COMMAND(ALLOC_PD), alloc_pd, .response = 1);
	SEED(COMMAND(CREATE_CQ), create_cq, .response = 1, .user_handle = type == IBV_QPT_UC,
	     .cqe = 8, .comp_channel = CHANNEL);
	SEED(COMMAND(CREATE_SRQ), create_srq, .response = 1, .user_handle = type, .pd_handle = PD,
	     .max_wr = 8, .max_sge = 1);
	SEED(COMMAND(CREATE_QP), create_qp, .response = 1, .pd_handle = PD, .send_cq_handle = CQ,
	     .recv_cq_handle = CQ, .srq_handle = SRQ, .max_send_wr = 4, .max_recv_wr = 4,
	     .max_send_sge = 1, .qp_type = type, .is_srq = type == IBV_QPT_RC);
	SEED(COMMAND(REG_MR), reg_mr, .response = 1, .length = UINT64_MAX, .pd_handle = PD,
	     .access_flags = IBV_ACCESS_ON_DEMAND);
	SEED(COMMAND(ALLOC_MW), alloc_mw, .response = 1, .pd_handle = PD, .mw_type = IBV_MW_TYPE_2);
	SEED(COMMAND(CREATE_AH), create_ah, .response = 1, .pd_handle = PD,
	     .attr = { .grh.dgid = LOOPBACK, .is_global = 1, .port_num = 1 });
}

static void seed_transitions(enum ibv_qp_type type)
{
	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_SQD; state++)
		SEED(COMMAND(MODIFY_QP), modify_qp, .qp_handle = QP, .qp_state = state,
		     .attr_mask = IBV_QP_STATE | required_attributes(type, state - 1),
		     .port_num = 1, .path_mtu = IBV_MTU_1024, .max_dest_rd_atomic = 2,
		     .dest = { .dgid = LOOPBACK, .is_global = 1, .port_num = 1 });
}

static void seed_uses(void)
{
	const uint32_t srq_change[] = { SRQ, IBV_SRQ_MAX_WR | IBV_SRQ_LIMIT, 32, 4, 1, 0 };

	seed_command(COMMAND(MODIFY_SRQ), srq_change, sizeof(srq_change));
	SEED(COMMAND(QUERY_SRQ), query_srq, .response = 1, .srq_handle = SRQ);
	SEED(COMMAND(QUERY_QP), query_qp, .response = 1, .qp_handle = QP);
	SEED(COMMAND(QUERY_PORT), query_port, .response = 1, .port_num = 1);
	SEED(COMMAND(RESIZE_CQ), resize_cq, .response = 1, .cq_handle = CQ, .cqe = 64);
	SEED(COMMAND(REQ_NOTIFY_CQ), req_notify_cq, .cq_handle = CQ);
	SEED(COMMAND(POST_SEND), post_send, .response = 1, .qp_handle = QP);
	SEED(COMMAND(ATTACH_MCAST), attach_mcast, .gid = GROUP, .qp_handle = QP);
	SEED(EXTENDED | COMMAND(QUERY_DEVICE), ex_query_device, .comp_mask = 0);
	SEED(EXTENDED | COMMAND(CREATE_CQ), ex_create_cq, .cqe = 1, .comp_channel = -1);
}

static void seed_destruction(void)
{
	SEED(COMMAND(DETACH_MCAST), detach_mcast, .gid = GROUP, .qp_handle = QP);
	SEED(COMMAND(DESTROY_AH), destroy_ah, .ah_handle = AH);
	SEED(COMMAND(DEALLOC_MW), dealloc_mw, .mw_handle = MW);
	SEED(COMMAND(DEREG_MR), dereg_mr, .mr_handle = MR);
	SEED(COMMAND(DESTROY_QP), destroy_qp, .response = 1, .qp_handle = QP);
	SEED(COMMAND(DESTROY_SRQ), destroy_srq, .response = 1, .srq_handle = SRQ);
	SEED(COMMAND(DESTROY_CQ), destroy_cq, .response = 1, .cq_handle = CQ);
	SEED(COMMAND(DEALLOC_PD), dealloc_pd, .pd_handle = PD);
}

void fuzz_start(void)
{
	guard_install(sigaction);
	shell = malloc(sizeof(*shell));
	for (enum ibv_qp_type type = IBV_QPT_RC; type <= IBV_QPT_UD; type++) {
		seed_objects(type);
		seed_transitions(type);
		seed_uses();
		seed_destruction();
		seed_end();
	}
}

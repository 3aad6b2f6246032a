/* Malformed commands, written straight to the context's descriptor. */
#include <sys/mman.h>
#include <unistd.h>

#include "rig.h"

struct command {
	struct ib_uverbs_cmd_hdr header;
	union {
		uint64_t response;
		uint32_t handle;
	};
};

static uint32_t response[64];

static struct command command_of(uint32_t number)
{
	return (struct command){
		.header = { number, sizeof(struct command) / 4, ARRAY_SIZE(response) },
		.response = (uintptr_t)response,
	};
}

/* Returns the errno, and proves that the context is none the worse. */
static int submit_bytes(const void *command, size_t length)
{
	ssize_t written = write(the_context()->cmd_fd, command, length);
	int error = written < 0 ? errno : 0;
	struct rig rig = rig_of(IBV_QPT_RC);

	CHECK(error || written == (ssize_t)length);
	rig_exchange(&rig);
	return error;
}

static int submit(struct command command)
{
	return submit_bytes(&command, sizeof(command));
}

static void *forbidden_page(void)
{
	void *page = pages_map(PAGE);

	CHECK_OK(mprotect(page, PAGE, PROT_NONE));
	return page;
}

CASE(command_lengths_are_checked)
{
	struct command command = command_of(IB_USER_VERBS_CMD_QUERY_DEVICE);

	CHECK_OK(submit(command));
	CHECK_EQ(submit_bytes(&command, sizeof(command.header) - 1), EINVAL);
	CHECK_EQ(submit_bytes(&command, sizeof(command) - 4), EINVAL);
	command.header.out_words = 1;
	CHECK_EQ(submit(command), ENOSPC);
	CHECK_EQ(submit(command_of(IB_USER_VERBS_CMD_CREATE_QP)), ENOSPC);
}

CASE(unknown_commands_are_refused)
{
	CHECK_EQ(submit(command_of(IB_USER_VERBS_CMD_COMMAND_MASK)), EOPNOTSUPP);
	CHECK_EQ(submit(command_of(IB_USER_VERBS_CMD_QUERY_DEVICE | 1 << 16)), EINVAL);
}

CASE(truncated_extended_command_is_refused)
{
	CHECK_EQ(submit(command_of(IB_USER_VERBS_CMD_FLAG_EXTENDED |
				   IB_USER_VERBS_EX_CMD_QUERY_DEVICE)),
		 EINVAL);
}

CASE(second_context_on_a_descriptor_is_refused)
{
	CHECK_EQ(submit(command_of(IB_USER_VERBS_CMD_GET_CONTEXT)), EINVAL);
}

CASE(command_pointers_are_checked)
{
	struct command command = command_of(IB_USER_VERBS_CMD_QUERY_DEVICE);

	command.response = (uintptr_t)forbidden_page();
	CHECK_EQ(submit(command), EFAULT);
	CHECK_EQ(submit_bytes(forbidden_page(), sizeof(command)), EFAULT);
}

CASE(command_handles_are_checked)
{
	struct command command = command_of(IB_USER_VERBS_CMD_DEALLOC_PD);

	/* Bytes beyond a request must be zero. */
	command.response = 0;
	command.handle = 0x7fffffff;
	CHECK_EQ(submit(command), ENOENT);
	command.handle = plain_cq(1)->handle;
	CHECK_EQ(submit(command), EINVAL);
}

/* Takes uverbs commands apart, and hands them to their handlers. */
#include <fcntl.h>
#include <sys/sysmacros.h>

#include "base/guard.h"
#include "calls/data_path.h"
#include "check/checker.h"
#include "objects/context.h"
#include "uapi/uapi.h"
#include "uapi/uverbs_device.h"
#include "uapi/uverbs_memory.h"
#include "uapi/uverbs_qp.h"
#include "uapi/uverbs_queues.h"
#include "verbs/install.h"

#define MAX_MESSAGE 512

struct uverbs_file {
	struct file file;
	struct context *context;
	struct stub_rings rings;
};

enum {
	DESTROYS = 1, /* these two kinds work on a device that has failed */
	UNLOCKED = 2,
	OLDER_HAVE_NO_DRIVER_RESPONSE = 4, /* providers before rdma-core 39, and our own verb */
};

struct command {
	uverbs_handler *handler;
	uint16_t request_size, response_size, driver_response_size;
	uint8_t flags;
};

#define REQUEST(name) sizeof(struct ib_uverbs_##name)
#define RESPONSE(name) sizeof(struct ib_uverbs_##name##_resp)
#define DRIVER(name) sizeof(struct rxe_##name##_resp)
#define QUERY(name)                                                \
	{                                                          \
		uverbs_##name, REQUEST(name), RESPONSE(name), 0, 0 \
	}
#define CREATE(name)                                                          \
	{                                                                     \
		uverbs_##name, REQUEST(name), RESPONSE(name), DRIVER(name), 0 \
	}
#define SILENT(name, flags)                               \
	{                                                 \
		uverbs_##name, REQUEST(name), 0, 0, flags \
	}
#define DESTROY(name)                                                     \
	{                                                                 \
		uverbs_##name, REQUEST(name), RESPONSE(name), 0, DESTROYS \
	}

static const struct command commands[] = {
	[IB_USER_VERBS_CMD_GET_CONTEXT] = QUERY(get_context),
	[IB_USER_VERBS_CMD_QUERY_DEVICE] = QUERY(query_device),
	[IB_USER_VERBS_CMD_QUERY_PORT] = QUERY(query_port),
	[IB_USER_VERBS_CMD_ALLOC_PD] = QUERY(alloc_pd),
	[IB_USER_VERBS_CMD_DEALLOC_PD] = SILENT(dealloc_pd, DESTROYS),
	[IB_USER_VERBS_CMD_CREATE_AH] = { uverbs_create_ah, REQUEST(create_ah), RESPONSE(create_ah),
					  sizeof(uint64_t), OLDER_HAVE_NO_DRIVER_RESPONSE },
	[IB_USER_VERBS_CMD_DESTROY_AH] = SILENT(destroy_ah, DESTROYS),
	[IB_USER_VERBS_CMD_REG_MR] = QUERY(reg_mr),
	[IB_USER_VERBS_CMD_DEREG_MR] = SILENT(dereg_mr, DESTROYS),
	[IB_USER_VERBS_CMD_ALLOC_MW] = QUERY(alloc_mw),
	[IB_USER_VERBS_CMD_DEALLOC_MW] = SILENT(dealloc_mw, DESTROYS),
	[IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL] = QUERY(create_comp_channel),
	[IB_USER_VERBS_CMD_CREATE_CQ] = CREATE(create_cq),
	[IB_USER_VERBS_CMD_RESIZE_CQ] = CREATE(resize_cq),
	[IB_USER_VERBS_CMD_DESTROY_CQ] = DESTROY(destroy_cq),
	[IB_USER_VERBS_CMD_REQ_NOTIFY_CQ] = SILENT(req_notify_cq, UNLOCKED),
	[IB_USER_VERBS_CMD_CREATE_QP] = CREATE(create_qp),
	[IB_USER_VERBS_CMD_QUERY_QP] = QUERY(query_qp),
	[IB_USER_VERBS_CMD_MODIFY_QP] = SILENT(modify_qp, 0),
	[IB_USER_VERBS_CMD_DESTROY_QP] = DESTROY(destroy_qp),
	[IB_USER_VERBS_CMD_POST_SEND] = { uverbs_post_send, REQUEST(post_send), RESPONSE(post_send),
					  0, UNLOCKED },
	[IB_USER_VERBS_CMD_ATTACH_MCAST] = SILENT(attach_mcast, 0),
	[IB_USER_VERBS_CMD_DETACH_MCAST] = SILENT(detach_mcast, DESTROYS),
	[IB_USER_VERBS_CMD_CREATE_SRQ] = CREATE(create_srq),
	[IB_USER_VERBS_CMD_MODIFY_SRQ] = SILENT(modify_srq, 0),
	[IB_USER_VERBS_CMD_QUERY_SRQ] = QUERY(query_srq),
	[IB_USER_VERBS_CMD_DESTROY_SRQ] = DESTROY(destroy_srq),
	[IB_USER_VERBS_CMD_CREATE_XSRQ] = { uverbs_create_xsrq, REQUEST(create_xsrq),
					    RESPONSE(create_srq), DRIVER(create_srq), 0 },
};

static const struct command extended_commands[] = {
	[IB_USER_VERBS_EX_CMD_QUERY_DEVICE] = { uverbs_query_device, REQUEST(ex_query_device),
						offsetof(struct ib_uverbs_ex_query_device_resp,
							 odp_caps),
						0, 0 },
	[IB_USER_VERBS_EX_CMD_CREATE_CQ] = { uverbs_create_cq, REQUEST(ex_create_cq),
					     RESPONSE(ex_create_cq), DRIVER(create_cq), 0 },
	[IB_USER_VERBS_EX_CMD_CREATE_QP] = { uverbs_create_qp,
					     offsetof(struct ib_uverbs_ex_create_qp,
						      rwq_ind_tbl_handle),
					     RESPONSE(ex_create_qp), DRIVER(create_qp), 0 },
	[IB_USER_VERBS_EX_CMD_MODIFY_QP] = { uverbs_modify_qp, REQUEST(modify_qp), 0, 0, 0 },
};

struct message {
	uint64_t bytes[2 * MAX_MESSAGE / 8]; /* the second half stays zero, for short requests */
	const struct command *command;
	uint64_t response;
	uint32_t request_offset, request_size, response_size, driver_response_size;
};

static const struct file_ops uverbs_ops;

static int parse_classic(struct message *message, size_t length)
{
	const struct ib_uverbs_cmd_hdr *header = (void *)message->bytes;
	const struct command *command = message->command;

	/* Old libraries sent DESTROY_CQ with a wrong count, and the kernel still lets them. */
	if (header->in_words * 4UL != length && header->command != IB_USER_VERBS_CMD_DESTROY_CQ)
		return -EINVAL;
	message->request_offset = sizeof(*header);
	message->request_size = length - sizeof(*header);
	if (header->out_words * 4U < command->response_size)
		return -ENOSPC;
	message->response = message->bytes[1];
	message->response_size = command->response_size;
	message->driver_response_size = header->out_words * 4 - command->response_size;
	return 0;
}

static int parse_extended(struct message *message, size_t length)
{
	const struct ib_uverbs_cmd_hdr *header = (void *)message->bytes;
	const struct ib_uverbs_ex_cmd_hdr *extra = (void *)(header + 1);

	message->request_offset = sizeof(*header) + sizeof(*extra);
	message->request_size = header->in_words * 8;
	if (length !=
		    message->request_offset + (header->in_words + extra->provider_in_words) * 8UL ||
	    extra->cmd_hdr_reserved ||
	    !extra->response != !(header->out_words + extra->provider_out_words))
		return -EINVAL;
	message->response = extra->response;
	message->response_size = header->out_words * 8;
	message->driver_response_size = extra->provider_out_words * 8;
	return message->response_size < message->command->response_size ? -ENOSPC : 0;
}

static int parse(struct message *message, const void *buffer, size_t length, bool *extended)
{
	const struct ib_uverbs_cmd_hdr *header = (void *)message->bytes;
	uint32_t number;
	int error;

	if (length < sizeof(*header))
		return -EINVAL;
	if (guard_copy(message->bytes, buffer, min_u64(length, MAX_MESSAGE)))
		return -EFAULT;
	*extended = header->command & IB_USER_VERBS_CMD_FLAG_EXTENDED;
	number = header->command & ~IB_USER_VERBS_CMD_FLAG_EXTENDED;
	if (number > IB_USER_VERBS_CMD_COMMAND_MASK)
		return -EINVAL;
	if (number >= (*extended ? ARRAY_SIZE(extended_commands) : ARRAY_SIZE(commands)))
		return -EOPNOTSUPP;
	message->command = *extended ? &extended_commands[number] : &commands[number];
	if (!message->command->handler)
		return -EOPNOTSUPP;
	error = *extended ? parse_extended(message, length) : parse_classic(message, length);
	if (error)
		return error;
	if (message->request_size < message->command->request_size)
		return -ENOSPC;
	if (message->driver_response_size >= message->command->driver_response_size)
		message->driver_response_size = message->command->driver_response_size;
	else if (message->driver_response_size ||
		 !(message->command->flags & OLDER_HAVE_NO_DRIVER_RESPONSE))
		return -EINVAL;
	return 0;
}

static int write_response(const struct message *message, const struct uverbs_call *call)
{
	if (guard_copy(u64_to_pointer(message->response), call->response, call->response_size))
		return -EFAULT;
	return guard_copy(u64_to_pointer(message->response + message->response_size),
			  call->driver_response, message->driver_response_size);
}

static int run_locked(const struct command *command, struct uverbs_call *call)
{
	int cancel_state,
		error = context_enter(call->context, command->flags & DESTROYS, &cancel_state);

	if (error)
		return error;
	if (call->context->object.async.queue || command->handler == uverbs_get_context)
		error = command->handler(call);
	else
		error = -EINVAL;
	if (checker_is_on())
		checker_note_new_objects(call->context);
	context_leave(call->context, cancel_state);
	return error;
}

static ssize_t uverbs_write(struct file *file, int fd, const void *buffer, size_t length)
{
	uint64_t response[MAX_MESSAGE / 8] = { 0 }, driver_response[8] = { 0 };
	struct uverbs_call call = { .context = ((struct uverbs_file *)file)->context,
				    .rings = &((struct uverbs_file *)file)->rings,
				    .fd = fd,
				    .response = response,
				    .driver_response = driver_response };
	struct message message = { 0 };
	int error = file_check_owner(file);

	if (error || (error = parse(&message, buffer, length, &call.extended)))
		return error;
	call.request = (char *)message.bytes + message.request_offset;
	call.driver_request = (const char *)call.request + message.command->request_size;
	call.response_size = min_u64(message.response_size, sizeof(response));
	/* Trying the response's memory first means that nothing is created and then lost. */
	error = write_response(&message, &call);
	if (error)
		return error;
	if (message.command->flags & UNLOCKED)
		error = message.command->handler(&call);
	else
		error = run_locked(message.command, &call);
	if (error || (error = write_response(&message, &call)))
		return error;
	return (ssize_t)length;
}

static ssize_t uverbs_read(struct file *file, int fd, void *buffer, size_t length)
{
	return -EINVAL;
}

static void uverbs_release(struct file *file)
{
	struct uverbs_file *uverbs = (struct uverbs_file *)file;

	if (!thread_holds_locks()) {
		if (checker_is_on())
			checker_note_closing(uverbs->context);
		context_destroy(uverbs->context);
	}
	stub_rings_close(&uverbs->rings);
}

/* ioctl() reaches the memory file and fails with ENOTTY, which sends libibverbs to write(). */
static const struct file_ops uverbs_ops = { .write = uverbs_write,
					    .read = uverbs_read,
					    .release = uverbs_release };

int uverbs_open(unsigned int device, int flags)
{
	struct uverbs_file *uverbs;
	struct context *context;
	int fd, error = context_create(device, &context);

	uverbs_note_opening();
	if (error)
		return error;
	checker_start(context->process);
	pthread_mutex_lock(&context->process->lock);
	data_path_watch(context->process);
	pthread_mutex_unlock(&context->process->lock);
	uverbs = file_create(&uverbs_ops, sizeof(*uverbs), context->process);
	if (!uverbs) {
		context_destroy(context);
		return -ENOMEM;
	}
	uverbs->context = context;
	uverbs->file.rdev = makedev(INFINIBAND_MAJOR, UVERBS_MINOR_BASE + device);
	error = stub_rings_open(&uverbs->rings);
	if (error) {
		file_put(&uverbs->file);
		return refuse(-error,
			      "cannot open the device: %s; raise `ulimit -n` or `ulimit -f`",
			      strerror(-error));
	}
	fd = (int)raw_syscall(SYS_fcntl, uverbs->rings.fd,
			      flags & O_CLOEXEC ? F_DUPFD_CLOEXEC : F_DUPFD, 0);
	if (fd >= 0)
		return file_install(fd, &uverbs->file);
	file_put(&uverbs->file);
	return fd;
}

/* libibverbs also makes the call itself, before the provider has asked for the context. */
void uverbs_provider_is_ready(void *start, set_ops_fn *set_ops, void *const table[])
{
	struct ibv_context *shell =
		load_acquire(&current_process) ? slots_find_context(start) : NULL;
	struct file *file = shell ? file_get(shell->cmd_fd) : NULL;

	if (file && file->ops == &uverbs_ops && file->process == current_process) {
		struct context *context = ((struct uverbs_file *)file)->context;

		pthread_mutex_lock(&context->process->lock);
		if (context->object.async.queue)
			verbs_install(context, shell, start, set_ops, table);
		pthread_mutex_unlock(&context->process->lock);
	}
	file_put(file);
}

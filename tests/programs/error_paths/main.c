/*
 * A QP sends messages to itself. Every error ends the program cleanly, but for the bugs that the
 * arguments plant: crash, hang and leak. With "loop" it goes on until something fails.
 */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/check.h"
#include "common/endpoint.h"

#define MESSAGES 3

static struct adapter adapter = { .mtu = IBV_MTU_1024 };
static struct endpoint self = { .adapter = &adapter };
static struct ibv_mr *region;
static char buffer[8];
static char **arguments;

static bool has_argument(const char *word)
{
	for (char **argument = arguments; *argument; argument++)
		if (!strcmp(*argument, word))
			return true;
	return false;
}

static bool open_device(void)
{
	struct ibv_device **list = ibv_get_device_list(NULL);

	if (!list)
		return false;
	adapter.context = list[0] ? ibv_open_device(list[0]) : NULL;
	ibv_free_device_list(list);
	return adapter.context && !ibv_query_gid(adapter.context, ADAPTER_PORT, 0, &adapter.gid) &&
	       (adapter.pd = ibv_alloc_pd(adapter.context));
}

static __attribute__((noinline)) bool register_buffer(void)
{
	region = ibv_reg_mr(adapter.pd, buffer, sizeof(buffer), IBV_ACCESS_LOCAL_WRITE);
	if (has_argument("crash"))
		return ((volatile struct ibv_mr *)region)->length; /* NOLINT: the planted bug */
	return region;
}

static __attribute__((noinline)) bool create_queues(void)
{
	struct ibv_qp_init_attr init = { .cap = { 1, 1, 1, 1, 0 }, .qp_type = IBV_QPT_RC };

	init.send_cq = init.recv_cq = ibv_create_cq(adapter.context, 2, NULL, NULL, 0);
	self.qp = init.send_cq ? ibv_create_qp(adapter.pd, &init) : NULL;
	if (self.qp || !has_argument("leak"))
		self.send_cq = init.send_cq;
	return self.qp;
}

static bool connect_to_self(void)
{
	struct ibv_qp_attr attr;

	self.options = endpoint_defaults(IBV_QPT_RC);
	self.peer = endpoint_address(&self);
	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++)
		if (ibv_modify_qp(self.qp, &attr, endpoint_transition(&self, state, &attr)))
			return false;
	return true;
}

/* A CQ that has failed gives no completion, but its QP has failed with it. */
static __attribute__((noinline)) bool await_completion(void)
{
	struct ibv_async_event event;
	struct ibv_wc wc;
	int found;

	while (!(found = ibv_poll_cq(self.send_cq, 1, &wc))) {
		if (poll(&(struct pollfd){ adapter.context->async_fd, POLLIN, 0 }, 1, 1) <= 0)
			continue;
		if (!ibv_get_async_event(adapter.context, &event))
			ibv_ack_async_event(&event);
		return false;
	}
	return found > 0 && wc.status == IBV_WC_SUCCESS;
}

static bool exchange(void)
{
	struct ibv_sge sge = { (uintptr_t)buffer, sizeof(buffer), region->lkey };
	struct ibv_recv_wr receive = { .sg_list = &sge, .num_sge = 1 }, *bad_receive;
	struct ibv_send_wr send = { .opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED }, *bad;

	if (ibv_post_recv(self.qp, &receive, &bad_receive) ||
	    (ibv_post_send(self.qp, &send, &bad) && !has_argument("hang")))
		return false;
	for (int i = 0; i < 2; i++)
		if (!await_completion())
			return false;
	return true;
}

static void clean_up(void)
{
	if (self.qp)
		ibv_destroy_qp(self.qp);
	if (self.send_cq)
		ibv_destroy_cq(self.send_cq);
	if (region)
		ibv_dereg_mr(region);
	if (adapter.pd)
		ibv_dealloc_pd(adapter.pd);
	if (adapter.context)
		ibv_close_device(adapter.context);
}

int main(int argc, char **argv)
{
	bool ok;

	arguments = argv + 1;
	ok = open_device() && register_buffer() && create_queues() && connect_to_self();
	for (int i = 0; ok && (i < MESSAGES || has_argument("loop")); i++)
		ok = exchange();
	if (!ok)
		perror("error_paths");
	clean_up();
	return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

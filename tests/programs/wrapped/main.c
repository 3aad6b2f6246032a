/*
 * Sends on more and more QPs while a wrapper sits on the context's pointers, and checks that it
 * stays there and sees every call. It is the preloaded tool's with "tool", and ours with "self".
 */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "common/check.h"
#include "common/pattern.h"
#include "common/work.h"
#include "wrapper.h"

#define ROUNDS 4
#define BYTES 4096

/* The objects last until the program ends. */
int __lsan_is_turned_off(void)
{
	return 1;
}

static void exchange(struct endpoint *endpoint, uint64_t seed)
{
	struct ibv_mr *mr = region_create(endpoint->adapter->pd, 2 * BYTES, ACCESS_ALL);
	struct ibv_sge from = region_sge(mr, 0, BYTES), to = region_sge(mr, BYTES, BYTES);
	struct ibv_send_wr wr = work_request(endpoint, IBV_WR_SEND, &from);

	pattern_fill(mr->addr, BYTES, seed);
	CHECK_OK(work_receive(endpoint, 0, &to, 1));
	CHECK_OK(work_post(endpoint, &wr));
	SUCCESS(endpoint->send_cq);
	SUCCESS(endpoint->recv_cq);
	pattern_check(region_at(mr, BYTES), BYTES, seed);
}

/* Also makes an extended CQ and QP, and a second context, which the wrapper leaves alone. */
static struct endpoint *create_more(struct adapter *adapter)
{
	struct endpoint_options options = endpoint_defaults(IBV_QPT_RC);
	struct ibv_cq_init_attr_ex attr = { .cqe = 8 };
	struct endpoint *endpoint, *other = endpoint_create(adapter_open(NULL, 0), options);

	endpoint_connect(other, endpoint_address(other));
	exchange(other, 0);
	options.extended = true;
	options.recv_cq = ibv_cq_ex_to_cq(NOT_NULL(ibv_create_cq_ex(adapter->context, &attr)));
	endpoint = endpoint_create(adapter, options);
	endpoint->options.extended = false;
	endpoint_connect(endpoint, endpoint_address(endpoint));
	return endpoint;
}

static void check_wrapper(const struct wrapper *outer, struct ibv_context *context,
			  unsigned long messages)
{
	CHECK(context->ops.post_send == outer->outer.post_send);
	CHECK(context->ops.post_recv == outer->outer.post_recv);
	CHECK(context->ops.poll_cq == outer->outer.poll_cq);
	CHECK_EQ(outer->sends, messages);
	CHECK_EQ(outer->receives, messages);
	CHECK_EQ(outer->completions, 2 * messages);
}

int main(int argc, char **argv)
{
	bool self = argc == 2 && !strcmp(argv[1], "self");
	struct adapter *adapter = adapter_open(NULL, 0);
	struct wrapper *outer = &wrapper;

	if (self)
		wrap_after("open", adapter->context);
	NOT_NULL(ibv_create_cq(adapter->context, 8, NULL, NULL, 0));
	if (self)
		wrap_after("cq", adapter->context);
	else
		outer = *(struct wrapper **)NOT_NULL(dlsym(RTLD_DEFAULT, "tracing_tool"));
	for (int round = 1; round <= ROUNDS; round++) {
		exchange(create_more(adapter), round);
		check_wrapper(outer, adapter->context, round);
	}
	puts("passed");
	return 0;
}

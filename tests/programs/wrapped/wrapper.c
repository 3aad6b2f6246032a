#include "wrapper.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct wrapper wrapper;

static _Thread_local bool inside;

static void enter(void)
{
	if (inside) {
		fputs("the wrapped function called its wrapper again\n", stderr);
		abort();
	}
	inside = true;
}

static int leave(int result)
{
	inside = false;
	return result;
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	enter();
	wrapper.sends++;
	return leave(wrapper.inner.post_send(qp, wr, bad));
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	enter();
	wrapper.receives++;
	return leave(wrapper.inner.post_recv(qp, wr, bad));
}

static int poll_cq(struct ibv_cq *cq, int count, struct ibv_wc *wc)
{
	enter();
	count = wrapper.inner.poll_cq(cq, count, wc);
	wrapper.completions += count;
	return leave(count);
}

void wrap_after(const char *moment, struct ibv_context *context)
{
	const char *wanted = getenv("WRAP_AFTER");

	if (!wanted || strcmp(wanted, moment) || wrapper.inner.poll_cq)
		return;
	wrapper.inner = context->ops;
	context->ops.post_send = post_send;
	context->ops.post_recv = post_recv;
	context->ops.poll_cq = poll_cq;
	wrapper.outer = context->ops;
}

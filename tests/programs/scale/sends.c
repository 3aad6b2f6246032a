/* SENDs with as little as possible around them, for a profiler to count their instructions. */
#include "scale.h"

#define MESSAGE_BYTES 8
#define POLLS_PER_CLOCK_READING 65536

/* The helpers in common/ would add instructions of their own. */
static inline void complete(struct ibv_cq *cq)
{
	double deadline = 0;
	struct ibv_wc wc;
	int found;

	for (unsigned int polls = 1; !(found = ibv_poll_cq(cq, 1, &wc)); polls++) {
		if (polls % POLLS_PER_CLOCK_READING)
			continue;
		deadline = deadline ? deadline : now_seconds() + PATIENCE_SECONDS;
		check_deadline(__FILE__, __LINE__, "a completion", deadline);
	}
	CHECK(found == 1 && wc.status == IBV_WC_SUCCESS);
}

static void send_all(struct endpoint *sender, struct endpoint *receiver, int count)
{
	struct ibv_mr *from = region_create(sender->adapter->pd, MESSAGE_BYTES, ACCESS_ALL);
	struct ibv_mr *to = region_create(receiver->adapter->pd, MESSAGE_BYTES, ACCESS_ALL);
	struct ibv_sge source = region_sge(from, 0, MESSAGE_BYTES);
	struct ibv_sge target = region_sge(to, 0, MESSAGE_BYTES);
	struct ibv_send_wr send = work_request(sender, IBV_WR_SEND, &source), *bad_send;
	struct ibv_recv_wr receive = { .sg_list = &target, .num_sge = 1 }, *bad_receive;
	uint64_t *sent = from->addr, *received = to->addr;

	for (int i = 1; i <= count; i++) {
		*sent = i;
		CHECK(!ibv_post_recv(receiver->qp, &receive, &bad_receive));
		CHECK(!ibv_post_send(sender->qp, &send, &bad_send));
		complete(receiver->recv_cq);
		complete(sender->send_cq);
		CHECK(*received == *sent);
	}
}

void run_sends(const char *unused, int count)
{
	struct adapter *adapter = scale_open();
	struct endpoint *ends[2];

	for (int i = 0; i < 2; i++)
		ends[i] = small_endpoint(
			adapter, NOT_NULL(ibv_create_cq(adapter->context, 16, NULL, NULL, 0)));
	for (int i = 0; i < 2; i++)
		endpoint_connect(ends[i], endpoint_address(ends[!i]));
	send_all(ends[0], ends[1], count);
	scale_report(count);
}

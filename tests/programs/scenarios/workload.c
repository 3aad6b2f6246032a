/*
 * A seeded workload, whose two ends print all their completions and digests of their memory. Two
 * runs print the same. Settings: type=rc|uc|ud, pace=lockstep|pipelined|watched, seed=N.
 */
#include <inttypes.h>
#include <stdio.h>

#include "plan.h"

#define BATCHES 4
#define WATCHED_WRITES 100
#define REQUESTER_SEED 1
#define RESPONDER_SEED 2
#define MARKER_ID 1
#define LAST_ID 2
/* 328 ms, in which even a busy machine posts a receive, so that there is one NAK. */
#define SLOW_RNR_TIMER 30

struct end {
	const char *name;
	int fd;
	enum ibv_qp_type type;
	struct connection main, spare; /* on the same CQs, and so in the same order on their way */
	struct ibv_mr *headers;	       /* for UD's, which hold the sender's IP identification */
};

static struct end open_end(int fd, const char *name, uint64_t seed)
{
	enum ibv_qp_type type = setting_is("type", "rc")   ? IBV_QPT_RC
				: setting_is("type", "uc") ? IBV_QPT_UC
							   : IBV_QPT_UD;
	struct end end = { .name = name, .fd = fd, .type = type, .headers = new_region(PAGE) };
	struct endpoint_options options = endpoint_defaults(type);
	struct ibv_mr *mr = new_region(MAX_BATCH * SLOT_BYTES);

	pattern_fill(mr->addr, mr->length, seed);
	options.send_cq = new_cq(4 * MAX_BATCH);
	options.recv_cq = new_cq(4 * MAX_BATCH);
	options.extended = setting("seed") % 2;
	options.psn = 0xffff00; /* soon wraps */
	options.timeout = 20;	/* so that a busy machine causes no retransmission */
	options.rnr_retry = 1;
	options.min_rnr_timer = SLOW_RNR_TIMER;
	end.main = connection_open(fd, options, mr);
	end.spare = connection_open(fd, options, mr);
	return end;
}

/* An error defines fewer fields than a success, and a request fewer than a receive. */
static uint64_t record(struct end *end, struct ibv_cq *cq, enum ibv_wc_status status)
{
	struct ibv_wc wc = COMPLETION(cq, status);
	char details[128] = "";

	if (!status)
		snprintf(details, sizeof(details), " opcode %d flags %#x bytes %u immediate %#x",
			 wc.opcode, wc.wc_flags,
			 wc.opcode & IBV_WC_RECV || wc.opcode == IBV_WC_RDMA_READ ? wc.byte_len : 0,
			 wc.opcode & IBV_WC_RECV && wc.wc_flags & IBV_WC_WITH_IMM ? wc.imm_data
										  : 0);
	printf("%s %s: id %" PRIu64 " status %d%s\n", end->name,
	       wc.qp_num == end->main.endpoint->qp->qp_num ? "main" : "spare", wc.wr_id, status,
	       details);
	return wc.wr_id;
}

static uint64_t record_send(struct end *end, enum ibv_wc_status status)
{
	return record(end, end->main.endpoint->send_cq, status);
}

static uint64_t record_receive(struct end *end, enum ibv_wc_status status)
{
	return record(end, end->main.endpoint->recv_cq, status);
}

static void record_memory(struct end *end)
{
	const uint64_t *words = end->main.mr->addr;
	uint64_t digest = 0;

	for (size_t i = 0; i < end->main.mr->length / sizeof(*words); i++)
		digest += pattern_word(words[i], i);
	printf("%s memory: %" PRIx64 "\n", end->name, digest);
}

/* A marker is an empty SEND. Its arrival shows that all before it has arrived. */
static void offer_marker(struct end *end)
{
	struct ibv_sge sge = region_sge(end->headers, 0, GRH_BYTES);

	CHECK_OK(work_receive(end->main.endpoint, MARKER_ID, &sge, 1));
}

static void send_marker(struct end *end)
{
	connection_post(&end->main, IBV_WR_SEND, MARKER_ID, 0);
	while (record_send(end, IBV_WC_SUCCESS) != MARKER_ID)
		;
}

static void await_marker(struct end *end)
{
	while (record_receive(end, IBV_WC_SUCCESS) != MARKER_ID)
		;
}

static void post_message(struct end *end, const struct message *message, uint32_t window_key)
{
	struct connection *connection = &end->main;
	struct ibv_sge sges[ENDPOINT_MAX_SGE];
	struct ibv_send_wr wr = work_request(connection->endpoint, message->opcode, sges);

	/* ibv_post_send() defines no ATOMIC WRITE. */
	if (wr.opcode == IBV_WR_ATOMIC_WRITE && !connection->endpoint->options.extended)
		wr.opcode = IBV_WR_RDMA_WRITE;
	wr.num_sge = plan_scatter(message, connection->mr, sges, ENDPOINT_MAX_SGE);
	wr.wr_id = message->id;
	wr.send_flags = message->flags;
	wr.imm_data = message->opcode == IBV_WR_SEND_WITH_INV ? window_key : message->id;
	if (message->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		wr.wr.atomic.compare_add = message->id;
	} else if (message->opcode == IBV_WR_ATOMIC_CMP_AND_SWP) {
		/* Matches where the responder's slot is still as it began. */
		wr.wr.atomic.compare_add =
			pattern_word(RESPONDER_SEED, message->offset / sizeof(uint64_t));
		wr.wr.atomic.swap = message->id;
	}
	work_aim(&wr, connection->remote_address + message->offset, connection->rkey);
	CHECK_OK(work_post(connection->endpoint, &wr));
}

static void request_batch(struct end *end, const struct batch *batch, bool pipelined)
{
	uint32_t window_keys[MAX_BATCH] = { 0 };

	rendezvous_swap(end->fd, window_keys, window_keys, sizeof(window_keys));
	for (int i = 0; i < batch->count; i++) {
		post_message(end, &batch->messages[i], window_keys[i]);
		if (!pipelined)
			CHECK_EQ(record_send(end, IBV_WC_SUCCESS), batch->messages[i].id);
	}
	send_marker(end);
}

static uint32_t bind_window(struct end *end)
{
	struct ibv_mw *mw = NOT_NULL(ibv_alloc_mw(the_adapter()->pd, IBV_MW_TYPE_2));
	struct ibv_send_wr wr = work_bind(mw, ibv_inc_rkey(mw->rkey), end->main.mr);

	CHECK_OK(work_post(end->main.endpoint, &wr));
	record_send(end, IBV_WC_SUCCESS);
	return wr.bind_mw.rkey;
}

static void offer_receive(struct end *end, const struct message *message)
{
	struct ibv_sge sges[ENDPOINT_MAX_SGE] = { region_sge(end->headers, 0, GRH_BYTES) };
	int count = end->type == IBV_QPT_UD;

	count += plan_scatter(message, end->main.mr, sges + count, ENDPOINT_MAX_SGE - 1);
	CHECK_OK(work_receive(end->main.endpoint, message->id, sges, count));
}

static void answer_batch(struct end *end, const struct batch *batch, bool pipelined)
{
	uint32_t window_keys[MAX_BATCH] = { 0 };

	for (int i = 0; i < batch->count; i++) {
		if (batch->messages[i].opcode == IBV_WR_SEND_WITH_INV)
			window_keys[i] = bind_window(end);
		if (takes_receive(&batch->messages[i]))
			offer_receive(end, &batch->messages[i]);
	}
	offer_marker(end);
	rendezvous_swap(end->fd, window_keys, window_keys, sizeof(window_keys));
	await_marker(end);
}

static void run_batches(struct end *end,
			void (*run)(struct end *end, const struct batch *batch, bool pipelined))
{
	bool pipelined = setting_is("pace", "pipelined");

	for (int i = 1; i <= BATCHES; i++) {
		struct batch batch = plan_batch(end->type, pipelined, setting("seed") * 10 + i);

		run(end, &batch, pipelined);
		record_memory(end);
	}
}

/* Ping-pong of single WRITEs. Each ends in its number, at a place of its own, which is watched. */
static void trade_writes(struct end *end, int first)
{
	struct connection *connection = &end->main;
	size_t mtu = adapter_mtu_bytes(the_adapter());

	for (uint64_t i = 0; i < 2 * WATCHED_WRITES; i++) {
		size_t length =
			sizeof(i) + pattern_word(setting("seed"), i) % (mtu - sizeof(i) + 1);
		size_t tail = (i + 1) * 2 * PAGE, start = tail + sizeof(i) - length;
		volatile uint64_t *number = (uint64_t *)region_at(connection->mr, tail);
		struct ibv_sge sge = region_sge(connection->mr, start, length);
		struct ibv_send_wr wr = work_request(connection->endpoint, IBV_WR_RDMA_WRITE, &sge);

		if (i % 2 != (uint64_t)first) {
			WAIT_UNTIL(*number == i);
			continue;
		}
		*number = wr.wr_id = i;
		work_aim(&wr, connection->remote_address + start, connection->rkey);
		CHECK_OK(work_post(connection->endpoint, &wr));
		record_send(end, IBV_WC_SUCCESS);
	}
	record_memory(end);
}

/* The spare QP has no receive. RC then retries, once with success and once in vain. */
static void send_to_unready(struct end *end)
{
	rendezvous_barrier(end->fd);
	connection_post(&end->spare, IBV_WR_SEND, LAST_ID, 100);
	send_marker(end);
	if (end->type != IBV_QPT_RC)
		return;
	CHECK_EQ(record_send(end, IBV_WC_SUCCESS), LAST_ID);
	rendezvous_barrier(end->fd);
	connection_post(&end->spare, IBV_WR_SEND, LAST_ID, 100);
	record_send(end, IBV_WC_RNR_RETRY_EXC_ERR);
}

static void be_unready(struct end *end)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RTS, .min_rnr_timer = 1 };

	offer_marker(end);
	rendezvous_barrier(end->fd);
	await_marker(end);
	if (end->type != IBV_QPT_RC)
		return;
	connection_receive(&end->spare, LAST_ID, PAGE);
	record_receive(end, IBV_WC_SUCCESS);
	CHECK_OK(
		ibv_modify_qp(end->spare.endpoint->qp, &attr, IBV_QP_STATE | IBV_QP_MIN_RNR_TIMER));
	rendezvous_barrier(end->fd);
}

/* With a wrong key, which ends an RC connection. The others drop the message. */
static void send_refused(struct end *end)
{
	struct connection *connection = &end->main;
	struct ibv_sge sge = region_sge(connection->mr, 0, 100);
	struct ibv_send_wr wr =
		work_request(connection->endpoint,
			     end->type == IBV_QPT_UD ? IBV_WR_SEND : IBV_WR_RDMA_WRITE, &sge);

	if (end->type == IBV_QPT_UD)
		wr.wr.ud.remote_qkey++;
	work_aim(&wr, connection->remote_address, connection->rkey ^ 1);
	rendezvous_barrier(end->fd);
	CHECK_OK(work_post(connection->endpoint, &wr));
	if (end->type == IBV_QPT_RC)
		record_send(end, IBV_WC_REM_ACCESS_ERR);
	else
		send_marker(end);
}

static void refuse(struct end *end)
{
	offer_marker(end);
	rendezvous_barrier(end->fd);
	record_receive(end, end->type == IBV_QPT_RC ? IBV_WC_WR_FLUSH_ERR : IBV_WC_SUCCESS);
}

static void close_end(struct end *end)
{
	record_memory(end);
	rendezvous_barrier(end->fd);
	CHECK(cq_stays_empty(end->main.endpoint->send_cq));
	CHECK(cq_stays_empty(end->main.endpoint->recv_cq));
	rendezvous_barrier(end->fd);
}

ROLE(workload_responder)
{
	struct end end = open_end(fd, "responder", RESPONDER_SEED);

	if (setting_is("pace", "watched"))
		trade_writes(&end, 1);
	else
		run_batches(&end, answer_batch);
	if (setting_is("pace", "lockstep"))
		be_unready(&end);
	refuse(&end);
	close_end(&end);
}

SCENARIO(workload)
{
	struct end end = open_end(peer_start("workload_responder").fd, "requester", REQUESTER_SEED);

	if (setting_is("pace", "watched"))
		trade_writes(&end, 0);
	else
		run_batches(&end, request_batch);
	if (setting_is("pace", "lockstep"))
		send_to_unready(&end);
	send_refused(&end);
	close_end(&end);
}

#include "writer.h"

#include <sched.h>
#include <sys/syscall.h>

#include "stopping.h"

/* Closer WRITEs would count as a stream, which goes through the ring. */
#define GAP_SECONDS 25e-6

void spin_for(double seconds)
{
	for (double end = now_seconds() + seconds; now_seconds() < end;)
		;
}

static struct ibv_qp_attr query_psns(struct connection *connection)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	CHECK_OK(ibv_query_qp(connection->endpoint->qp, &attr, IBV_QP_SQ_PSN | IBV_QP_RQ_PSN,
			      &init));
	return attr;
}

struct writer {
	int fd;
	struct connection connection;
	uint64_t posted, completed;
	enum ibv_wc_status failure;
};

static void post_write(struct writer *writer)
{
	pattern_fill(writer->connection.mr->addr, WRITE_BYTES, ++writer->posted);
	connection_post(&writer->connection, IBV_WR_RDMA_WRITE, 0, WRITE_BYTES);
}

static void post_invalidate(struct writer *writer)
{
	struct endpoint *endpoint = writer->connection.endpoint;
	struct ibv_send_wr wr = work_request(endpoint, IBV_WR_SEND_WITH_INV, NULL);

	wr.invalidate_rkey = writer->connection.rkey;
	CHECK_OK(work_post(endpoint, &wr));
	writer->posted++;
}

/* Returns whether nothing is in flight. */
static bool collect(struct writer *writer)
{
	struct ibv_wc wc;

	if (writer->completed < writer->posted &&
	    ibv_poll_cq(writer->connection.endpoint->send_cq, 1, &wc) == 1) {
		writer->completed++;
		if (!writer->failure)
			writer->failure = wc.status;
	}
	return writer->completed == writer->posted;
}

static enum writer_order write_until_ordered(struct writer *writer)
{
	while (!readable_within(writer->fd, 0)) {
		if (!collect(writer) || writer->failure) {
			sched_yield();
			continue;
		}
		spin_for(GAP_SECONDS);
		post_write(writer);
	}
	return hear(writer->fd);
}

static void finish_writing(struct writer *writer)
{
	WAIT_UNTIL(collect(writer));
	post_write(writer);
	WAIT_UNTIL(collect(writer));
	if (writer->failure)
		FAIL("a WRITE ended with \"%s\"", ibv_wc_status_str(writer->failure));
	say(writer->fd, writer->posted);
	say(writer->fd, query_psns(&writer->connection).sq_psn);
}

ROLE(paced_writer)
{
	struct endpoint_options options = endpoint_defaults(IBV_QPT_RC);
	struct ibv_mr *mr = new_region(PAGE);

	/* Two seconds in all, which outlasts a port's flap. */
	options.timeout = 16;
	for (;;) {
		struct writer writer = { .fd = fd, .connection = connection_open(fd, options, mr) };
		enum writer_order order;

		writer.connection.rkey = hear(fd);
		while ((order = write_until_ordered(&writer)) == WRITER_INVALIDATE)
			post_invalidate(&writer);
		if (order == WRITER_FINISH)
			finish_writing(&writer);
		else
			post_write(&writer);
		endpoint_destroy(writer.connection.endpoint);
		rendezvous_barrier(fd);
	}
}

struct target target_create(void)
{
	struct target target = { .writer = peer_start("paced_writer"),
				 .cq = new_cq(64),
				 .mr = new_region(PAGE) };

	target.loop = connection_to_itself(options_on(IBV_QPT_RC, target.cq));
	return target;
}

void target_connect(struct target *target)
{
	target->connection =
		connection_open(target->writer.fd, options_on(IBV_QPT_RC, target->cq), target->mr);
}

void target_invite(struct target *target, uint32_t rkey)
{
	volatile uint64_t *first_word = target->mr->addr;

	*first_word = 0;
	target_stir(target);
	say(target->writer.fd, rkey);
	WAIT_UNTIL(*first_word);
}

void target_stir(struct target *target)
{
	connection_perform(&target->loop, IBV_WR_RDMA_WRITE, sizeof(uint64_t));
}

void target_hold_writer(struct target *target)
{
	double deadline = now_seconds() + PATIENCE_SECONDS;

	trace_begin(target->writer.pid);
	do {
		if (now_seconds() > deadline)
			FAIL("the writer makes no direct copy");
		target_stir(target);
	} while (trace_next_call(target->writer.pid) != SYS_process_vm_writev);
}

void target_finish(struct target *target)
{
	int fd = target->writer.fd;
	uint64_t count, psn;

	say(fd, WRITER_FINISH);
	count = hear(fd);
	psn = hear(fd);
	pattern_check(target->mr->addr, WRITE_BYTES, count);
	CHECK_EQ(psn, (target->connection.endpoint->peer.psn + count) & 0xffffff);
	WAIT_UNTIL(query_psns(&target->connection).rq_psn == psn);
	rendezvous_barrier(fd);
	endpoint_destroy(target->connection.endpoint);
}

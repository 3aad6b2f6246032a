#include "connection.h"

#include <sys/socket.h>

void say(int fd, uint64_t word)
{
	CHECK_EQ(send(fd, &word, sizeof(word), MSG_NOSIGNAL), sizeof(word));
}

uint64_t hear(int fd)
{
	uint64_t word;

	CHECK(readable_within(fd, 2 * PATIENCE_SECONDS * 1000));
	if (recv(fd, &word, sizeof(word), MSG_WAITALL) != sizeof(word))
		FAIL("the peer has gone");
	return word;
}

void idle_until_end(int fd)
{
	readable_within(fd, -1);
}

struct ibv_mr *new_region(size_t length)
{
	return region_create(the_adapter()->pd, length, ACCESS_ALL);
}

struct ibv_cq *new_cq(int entries)
{
	return NOT_NULL(ibv_create_cq(the_adapter()->context, entries, NULL, NULL, 0));
}

struct ibv_cq *new_channel_cq(int entries)
{
	struct ibv_context *context = the_adapter()->context;
	struct ibv_comp_channel *channel = NOT_NULL(ibv_create_comp_channel(context));

	return NOT_NULL(ibv_create_cq(context, entries, NULL, channel, 0));
}

struct endpoint_options options_on(enum ibv_qp_type type, struct ibv_cq *cq)
{
	struct endpoint_options options = endpoint_defaults(type);

	options.send_cq = options.recv_cq = cq;
	return options;
}

void sleep_on(struct ibv_cq *cq)
{
	struct ibv_cq *source;
	void *context;

	CHECK_OK(ibv_get_cq_event(cq->channel, &source, &context));
	CHECK(source == cq);
	ibv_ack_cq_events(cq, 1);
}

struct connection connection_open(int fd, struct endpoint_options options, struct ibv_mr *mr)
{
	struct endpoint *endpoint = endpoint_create(the_adapter(), options);
	struct {
		struct endpoint_address qp;
		uint64_t address, rkey;
	} card = { endpoint_address(endpoint), (uintptr_t)mr->addr, mr->rkey };

	rendezvous_swap(fd, &card, &card, sizeof(card));
	endpoint_connect(endpoint, card.qp);
	rendezvous_barrier(fd);
	return (struct connection){ endpoint, mr, card.address, card.rkey };
}

struct connection connection_to_itself(struct endpoint_options options)
{
	struct endpoint *endpoint = endpoint_create(the_adapter(), options);
	struct ibv_mr *mr = new_region(2 * PAGE);

	endpoint_connect(endpoint, endpoint_address(endpoint));
	return (struct connection){ endpoint, mr, (uintptr_t)region_at(mr, PAGE), mr->rkey };
}

void connection_post(struct connection *connection, enum ibv_wr_opcode opcode, uint64_t id,
		     size_t length)
{
	struct ibv_sge sge = region_sge(connection->mr, 0, length);
	struct ibv_send_wr wr = work_request(connection->endpoint, opcode, length ? &sge : NULL);

	wr.wr_id = id;
	if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		wr.wr.atomic.compare_add = 1;
	work_aim(&wr, connection->remote_address, connection->rkey);
	CHECK_OK(work_post(connection->endpoint, &wr));
}

void connection_receive(struct connection *connection, uint64_t id, size_t length)
{
	struct ibv_sge sge = region_sge(connection->mr, 0, length);

	CHECK_OK(work_receive(connection->endpoint, id, &sge, 1));
}

void connection_perform(struct connection *connection, enum ibv_wr_opcode opcode, size_t length)
{
	connection_post(connection, opcode, 0, length);
	SUCCESS(connection->endpoint->send_cq);
}

/* Plays the verbs: writes work requests and reads completions. */
#include <assert.h>
#include <stdlib.h>

#include "support/dice.h"
#include "support/pair.h"
#include "transport/requester.h"

struct ibv_sge sge_at(const struct end *end, uint32_t offset, uint32_t length)
{
	return (struct ibv_sge){ address_of(end, offset), length, end->region->key };
}

static void *produce(struct ring *ring)
{
	uint32_t index = ring_producer(ring);

	assert(ring_has_room(ring, index));
	ring_set_producer(ring, index + 1);
	/* A slot keeps what its last request left, so nothing may rely on zeros. */
	return memset(ring_entry(ring, index), 0xa5, ring->stride);
}

void set_list(struct send_wqe *wqe, const struct ibv_sge *sges, uint32_t count)
{
	wqe->num_sge = count;
	wqe->length = 0;
	for (uint32_t i = 0; i < count; i++) {
		wqe->sges[i] = sges[i];
		wqe->length += sges[i].length;
	}
}

static void set_target(struct send_wqe *wqe, const struct end *peer, uint32_t offset)
{
	if (setup.type == IBV_QPT_UD) {
		wqe->datagram.qpn = peer->qp.qpn;
		wqe->datagram.qkey = QKEY;
		wqe->datagram.address_handle = AH;
	} else {
		wqe->remote.address = address_of(peer, offset);
		wqe->remote.rkey = peer->region->key;
		wqe->remote.compare_add = 1;
		wqe->remote.swap = 0;
	}
}

struct send_wqe *post(struct end *end, enum ibv_wr_opcode opcode, uint32_t offset, uint32_t length)
{
	struct send_wqe *wqe = produce(&end->qp.send_queue);
	struct ibv_sge sge = sge_at(end, offset, length);

	wqe->wr_id = end->sends_posted++;
	wqe->opcode = min_u64(opcode, WQE_OPCODES - 1);
	wqe->flags = IBV_SEND_SIGNALED;
	wqe->immediate = 0;
	set_target(wqe, end->peer, offset);
	set_list(wqe, &sge, 1);
	requester_doorbell(&end->qp);
	return wqe;
}

struct receive_wqe *post_receive_list(struct end *end, const struct ibv_sge *sges, uint32_t count)
{
	struct ring *ring = &end->receives.ring;

	if (receive_queue_post(&end->receives, end->receives_posted++, sges, count))
		abort();
	return ring_entry(ring, ring_producer(ring) - 1);
}

struct receive_wqe *post_receive(struct end *end, uint32_t offset, uint32_t length)
{
	struct ibv_sge sge = sge_at(end, offset, length);

	return post_receive_list(end, &sge, 1);
}

bool poll_cq(struct cq *cq, struct completion *completion)
{
	uint32_t index = ring_consumer(&cq->ring);

	if (!ring_count(&cq->ring))
		return false;
	*completion = *cq_entry(cq, index);
	ring_set_consumer(&cq->ring, index + 1);
	return true;
}

void fill(struct end *end, uint32_t offset, uint32_t length)
{
	static uint8_t noise[MEMORY_SIZE + 256];
	static uint64_t dice;

	if (!dice)
		roll_bytes(&dice, noise, sizeof(noise));
	memcpy(end->memory + offset, noise + offset + end->qp.qpn, length);
}

/* Plays the rxe provider: writes work requests and reads completions. */
#include <assert.h>

#include "support/dice.h"
#include "support/pair.h"

struct rxe_sge sge_at(const struct end *end, uint32_t offset, uint32_t length)
{
	return (struct rxe_sge){ address_of(end, offset), length, end->region->key };
}

static void *produce(struct ring *ring)
{
	uint32_t index = ring_producer(ring);

	assert(ring_count(ring) < ring->mask);
	ring_set_producer(ring, ring_after(ring, index));
	return memset(ring_entry(ring, index), 0, 1U << ring->log2_entry_size);
}

static void set_buffer(struct rxe_dma_info *dma, struct rxe_sge sge)
{
	dma->length = sge.length;
	dma->num_sge = 1;
	memcpy(dma->sge, &sge, sizeof(sge));
}

static void set_target(struct rxe_send_wr *request, const struct end *peer, uint32_t offset)
{
	if (setup.type == IBV_QPT_UD) {
		request->wr.ud.remote_qpn = peer->qp.qpn;
		request->wr.ud.remote_qkey = QKEY;
		request->wr.ud.ah_num = AH;
	} else if (request->opcode == IBV_WR_ATOMIC_CMP_AND_SWP ||
		   request->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		request->wr.atomic.remote_addr = address_of(peer, offset);
		request->wr.atomic.rkey = peer->region->key;
		request->wr.atomic.compare_add = 1;
	} else {
		request->wr.rdma.remote_addr = address_of(peer, offset);
		request->wr.rdma.rkey = peer->region->key;
	}
}

struct rxe_send_wqe *post(struct end *end, enum ibv_wr_opcode opcode, uint32_t offset,
			  uint32_t length)
{
	struct rxe_send_wqe *wqe = produce(&end->qp.send_queue);

	wqe->wr.wr_id = end->sends_posted++;
	wqe->wr.opcode = opcode;
	wqe->wr.send_flags = IBV_SEND_SIGNALED;
	set_target(&wqe->wr, end->peer, offset);
	set_buffer(&wqe->dma, sge_at(end, offset, length));
	qp_doorbell(&end->qp);
	return wqe;
}

struct rxe_recv_wqe *post_receive(struct end *end, uint32_t offset, uint32_t length)
{
	struct rxe_recv_wqe *wqe = produce(&end->receives.ring);

	wqe->wr_id = end->receives_posted++;
	set_buffer(&wqe->dma, sge_at(end, offset, length));
	return wqe;
}

bool poll_cq(struct cq *cq, struct ib_uverbs_wc *completion)
{
	uint32_t index = ring_consumer(&cq->ring);

	if (!ring_count(&cq->ring))
		return false;
	memcpy(completion, ring_entry(&cq->ring, index), sizeof(*completion));
	ring_set_consumer(&cq->ring, ring_after(&cq->ring, index));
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

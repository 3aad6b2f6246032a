#include "rig.h"

#include "events.h"

struct rig rig_with(struct endpoint_options a, struct endpoint_options b)
{
	struct rig rig = {
		.a = endpoint_create(the_adapter(), a),
		.b = endpoint_create(the_adapter(), b),
		.local = region_create(the_pd(), RIG_BYTES, ACCESS_ALL),
		.remote = region_create(the_pd(), RIG_BYTES, ACCESS_ALL),
	};

	rig_connect(&rig);
	return rig;
}

struct rig rig_of(enum ibv_qp_type type)
{
	return rig_with(endpoint_defaults(type), endpoint_defaults(type));
}

struct rig rig_receiving_on(struct ibv_cq *cq)
{
	struct endpoint_options b = endpoint_defaults(IBV_QPT_RC);

	b.recv_cq = cq;
	return rig_with(endpoint_defaults(IBV_QPT_RC), b);
}

void rig_connect(struct rig *rig)
{
	endpoint_connect(rig->a, endpoint_address(rig->b));
	endpoint_connect(rig->b, endpoint_address(rig->a));
}

void rig_destroy(struct rig *rig)
{
	endpoint_destroy(rig->a);
	endpoint_destroy(rig->b);
	region_destroy(rig->local);
	region_destroy(rig->remote);
}

void rig_receive(struct rig *rig, uint64_t id, size_t length)
{
	struct ibv_sge sge = region_sge(rig->remote, 0, length);

	CHECK_OK(work_receive(rig->b, id, &sge, 1));
}

void rig_post(struct rig *rig, enum ibv_wr_opcode opcode, uint64_t id, size_t length)
{
	struct ibv_sge sge = region_sge(rig->local, 0, length);
	struct ibv_send_wr wr = work_request(rig->a, opcode, &sge);

	wr.wr_id = id;
	work_aim(&wr, address_of(rig->remote), rig->remote->rkey);
	CHECK_OK(work_post(rig->a, &wr));
}

void rig_post_at(struct rig *rig, enum ibv_wr_opcode opcode, struct ibv_sge sge, uint64_t address,
		 uint32_t rkey)
{
	struct ibv_send_wr wr = work_request(rig->a, opcode, &sge);

	if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		wr.wr.atomic.compare_add = 1;
	work_aim(&wr, address, rkey);
	CHECK_OK(work_post(rig->a, &wr));
}

void rig_deliver(struct rig *rig, uint64_t id, unsigned int flags)
{
	struct ibv_send_wr wr = work_request(rig->a, IBV_WR_SEND, NULL);

	wr.send_flags |= flags;
	rig_receive(rig, id, SMALL);
	CHECK_OK(work_post(rig->a, &wr));
	SUCCESS(rig->a->send_cq);
}

static uint64_t fresh_seed(void)
{
	static _Atomic uint64_t last;

	return ++last;
}

void rig_exchange(struct rig *rig)
{
	size_t header = rig->a->options.type == IBV_QPT_UD ? GRH_BYTES : 0;
	size_t length = header ? SMALL : 3 * PAGE;
	uint64_t seed = fresh_seed();

	pattern_fill(rig->local->addr, length, seed);
	rig_receive(rig, seed, RIG_BYTES);
	rig_post(rig, IBV_WR_SEND, seed, length);
	CHECK_EQ(SUCCESS(rig->a->send_cq).wr_id, seed);
	CHECK_EQ(SUCCESS(rig->b->recv_cq).wr_id, seed);
	pattern_check(region_at(rig->remote, header), length, seed);
}

void rig_check_write(struct rig *rig, uint64_t address, uint32_t rkey, const void *place)
{
	uint64_t seed = fresh_seed();

	pattern_fill(rig->local->addr, SMALL, seed);
	rig_post_at(rig, IBV_WR_RDMA_WRITE, region_sge(rig->local, 0, SMALL), address, rkey);
	SUCCESS(rig->a->send_cq);
	pattern_check(place, SMALL, seed);
}

void rig_check_denied(struct rig *rig, enum ibv_wr_opcode opcode, uint64_t address, uint32_t rkey)
{
	size_t length = opcode == IBV_WR_ATOMIC_FETCH_AND_ADD ? sizeof(uint64_t) : SMALL;

	memset(rig->local->addr, 0xee, length);
	rig_post_at(rig, opcode, region_sge(rig->local, 0, length), address, rkey);
	COMPLETION(rig->a->send_cq, IBV_WC_REM_ACCESS_ERR);
	filler_check(rig->local->addr, length, 0xee);
	CHECK_EQ(endpoint_state(rig->a), IBV_QPS_ERR);
	WAIT_UNTIL(endpoint_state(rig->b) == IBV_QPS_ERR);
	expect_event(IBV_EVENT_QP_ACCESS_ERR, rig->b->qp);
}

uint64_t address_of(const struct ibv_mr *mr)
{
	return (uintptr_t)mr->addr;
}

struct ibv_cq *plain_cq(int entries)
{
	return NOT_NULL(ibv_create_cq(the_context(), entries, NULL, NULL, 0));
}

struct ibv_srq *plain_srq(uint32_t entries)
{
	struct ibv_srq_init_attr attr = { .attr = { .max_wr = entries, .max_sge = 1 } };

	return NOT_NULL(ibv_create_srq(the_pd(), &attr));
}

struct ibv_qp_init_attr plain_qp_attr(enum ibv_qp_type type)
{
	struct ibv_cq *cq = plain_cq(8);

	return (struct ibv_qp_init_attr){
		.send_cq = cq, .recv_cq = cq, .cap = { 4, 4, 1, 1, 0 }, .qp_type = type
	};
}

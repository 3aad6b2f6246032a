/* Each NAK: its cause, the status at both ends, the event, and that no memory changes. */
#include "events.h"
#include "rig.h"

static const struct operation {
	enum ibv_wr_opcode opcode;
	int right;
	size_t length;
} operations[] = {
	{ IBV_WR_RDMA_WRITE, IBV_ACCESS_REMOTE_WRITE, SMALL },
	{ IBV_WR_RDMA_READ, IBV_ACCESS_REMOTE_READ, SMALL },
	{ IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_ACCESS_REMOTE_ATOMIC, sizeof(uint64_t) },
};

struct target {
	uint64_t address;
	uint32_t rkey;
};

/* `aim` is given a zeroed page, with more behind it, and returns a target that must be refused. */
static void check_all_denied(struct target (*aim)(void *page, const struct operation *operation))
{
	for (size_t i = 0; i < ARRAY_SIZE(operations); i++) {
		struct rig rig = rig_of(IBV_QPT_RC);
		struct target target = aim(rig.remote->addr, &operations[i]);

		check_context("opcode %d", operations[i].opcode);
		rig_check_denied(&rig, operations[i].opcode, target.address, target.rkey);
		filler_check(rig.remote->addr, RIG_BYTES, 0);
	}
}

static struct ibv_mr *register_page(struct ibv_pd *pd, void *page, int access)
{
	return NOT_NULL(ibv_reg_mr(pd, page, PAGE, access));
}

static uint32_t full_key(void *page)
{
	return register_page(the_pd(), page, ACCESS_ALL)->rkey;
}

#define DENIED_CASE(title)                                                               \
	static struct target aim_##title(void *page, const struct operation *operation); \
	CASE(title)                                                                      \
	{                                                                                \
		check_all_denied(aim_##title);                                           \
	}                                                                                \
	static struct target aim_##title(void *page, __attribute__((unused))             \
						     const struct operation *operation)

DENIED_CASE(wrong_rkey_is_denied)
{
	return (struct target){ (uintptr_t)page, full_key(page) ^ 1 };
}

DENIED_CASE(stale_rkey_is_denied)
{
	struct ibv_mr *mr = register_page(the_pd(), page, ACCESS_ALL);
	struct target target = { (uintptr_t)page, mr->rkey };

	CHECK_OK(ibv_dereg_mr(mr));
	CHECK(full_key(page) != target.rkey);
	return target;
}

DENIED_CASE(rkey_of_another_pd_is_denied)
{
	struct ibv_pd *pd = NOT_NULL(ibv_alloc_pd(the_context()));

	return (struct target){ (uintptr_t)page, register_page(pd, page, ACCESS_ALL)->rkey };
}

DENIED_CASE(rkey_without_the_right_is_denied)
{
	struct ibv_mr *mr = register_page(the_pd(), page, ACCESS_ALL & ~operation->right);

	return (struct target){ (uintptr_t)page, mr->rkey };
}

DENIED_CASE(access_past_the_end_is_denied)
{
	return (struct target){ (uintptr_t)page + PAGE - operation->length + 8, full_key(page) };
}

DENIED_CASE(access_before_the_start_is_denied)
{
	return (struct target){ (uintptr_t)page + PAGE - 8, full_key((char *)page + PAGE) };
}

DENIED_CASE(access_that_wraps_is_denied)
{
	return (struct target){ UINT64_MAX - 7, full_key(page) };
}

CASE(empty_access_needs_no_key)
{
	struct rig rig = rig_of(IBV_QPT_RC);
	struct ibv_send_wr write = work_request(rig.a, IBV_WR_RDMA_WRITE, NULL);
	struct ibv_send_wr read = work_request(rig.a, IBV_WR_RDMA_READ, NULL);

	write.next = &read;
	CHECK_OK(work_post(rig.a, &write));
	SUCCESS(rig.a->send_cq);
	SUCCESS(rig.a->send_cq);
}

static void check_invalid_request(struct rig *rig)
{
	COMPLETION(rig->a->send_cq, IBV_WC_REM_INV_REQ_ERR);
	WAIT_UNTIL(endpoint_state(rig->b) == IBV_QPS_ERR);
	filler_check(rig->remote->addr, RIG_BYTES, 0);
	expect_event(IBV_EVENT_QP_REQ_ERR, rig->b->qp);
}

CASE(operation_that_the_qp_disables_is_invalid)
{
	for (size_t i = 0; i < ARRAY_SIZE(operations); i++) {
		struct endpoint_options a = endpoint_defaults(IBV_QPT_RC), b = a;
		struct rig rig;

		b.access &= ~operations[i].right;
		rig = rig_with(a, b);
		memset(rig.local->addr, 0xee, SMALL);
		rig_post(&rig, operations[i].opcode, 0, operations[i].length);
		check_invalid_request(&rig);
	}
}

static void check_misaligned_atomic(bool extended, enum ibv_wr_opcode opcode)
{
	struct endpoint_options options = endpoint_defaults(IBV_QPT_RC);
	struct rig rig;

	options.extended = extended;
	rig = rig_with(options, options);
	rig_post_at(&rig, opcode, region_sge(rig.local, 0, 8), address_of(rig.remote) + 4,
		    rig.remote->rkey);
	check_invalid_request(&rig);
}

CASE(misaligned_atomic_is_invalid)
{
	check_misaligned_atomic(true, IBV_WR_ATOMIC_FETCH_AND_ADD);
}

/* It is for the responder to refuse, and not for ibv_post_send(). */
CASE(misaligned_atomic_is_posted_by_the_classic_call_too)
{
	check_misaligned_atomic(false, IBV_WR_ATOMIC_FETCH_AND_ADD);
	check_misaligned_atomic(false, IBV_WR_ATOMIC_CMP_AND_SWP);
}

CASE(denied_write_with_immediate_fails_its_receive)
{
	struct rig rig = rig_of(IBV_QPT_RC);

	memset(rig.local->addr, 0xee, SMALL);
	rig_receive(&rig, 1, SMALL);
	rig_receive(&rig, 2, SMALL);
	rig_post_at(&rig, IBV_WR_RDMA_WRITE_WITH_IMM, region_sge(rig.local, 0, SMALL),
		    address_of(rig.remote), rig.remote->rkey ^ 1);
	COMPLETION(rig.a->send_cq, IBV_WC_REM_ACCESS_ERR);
	CHECK_EQ(COMPLETION(rig.b->recv_cq, IBV_WC_LOC_ACCESS_ERR).wr_id, 1);
	CHECK_EQ(COMPLETION(rig.b->recv_cq, IBV_WC_WR_FLUSH_ERR).wr_id, 2);
	filler_check(rig.remote->addr, RIG_BYTES, 0);
}

static void check_receive_fails(struct rig *rig, struct ibv_sge sge, enum ibv_wc_status responder,
				enum ibv_wc_status requester)
{
	memset(rig->local->addr, 0xee, RIG_BYTES);
	CHECK_OK(work_receive(rig->b, 1, &sge, 1));
	rig_receive(rig, 2, RIG_BYTES);
	rig_post(rig, IBV_WR_SEND, 3, 3 * PAGE);
	CHECK_EQ(COMPLETION(rig->b->recv_cq, responder).wr_id, 1);
	CHECK_EQ(COMPLETION(rig->b->recv_cq, IBV_WC_WR_FLUSH_ERR).wr_id, 2);
	CHECK_EQ(COMPLETION(rig->a->send_cq, requester).wr_id, 3);
	CHECK_EQ(endpoint_state(rig->a), IBV_QPS_ERR);
	CHECK_EQ(endpoint_state(rig->b), IBV_QPS_ERR);
}

CASE(send_longer_than_its_receive)
{
	static const size_t lengths[] = { SMALL, 3 * PAGE - 1 };

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		struct rig rig = rig_of(IBV_QPT_RC);

		check_receive_fails(&rig, region_sge(rig.remote, 0, lengths[i]), IBV_WC_LOC_LEN_ERR,
				    IBV_WC_REM_INV_REQ_ERR);
		filler_check(region_at(rig.remote, lengths[i]), PAGE, 0);
	}
}

CASE(receive_into_a_region_without_local_write)
{
	struct rig rig = rig_of(IBV_QPT_RC);
	struct ibv_mr *mr = region_create(the_pd(), RIG_BYTES, 0);

	check_receive_fails(&rig, region_sge(mr, 0, RIG_BYTES), IBV_WC_LOC_PROT_ERR,
			    IBV_WC_REM_OP_ERR);
	filler_check(mr->addr, RIG_BYTES, 0);
}

CASE(uc_drops_what_it_cannot_take)
{
	struct rig rig = rig_of(IBV_QPT_UC);

	memset(rig.local->addr, 0xee, SMALL);
	rig_post(&rig, IBV_WR_SEND, 0, SMALL);
	rig_post_at(&rig, IBV_WR_RDMA_WRITE, region_sge(rig.local, 0, SMALL),
		    address_of(rig.remote), rig.remote->rkey ^ 1);
	SUCCESS(rig.a->send_cq);
	SUCCESS(rig.a->send_cq);
	CHECK(cq_stays_empty(rig.b->recv_cq));
	filler_check(rig.remote->addr, RIG_BYTES, 0);
	rig_exchange(&rig);
}

#include "verbs/poll.h"

#include "objects/cq.h"
#include "progress/polling.h"
#include "verbs/lookup.h"

#define BARE_LENGTH 0xdeadbeef

static void translate(const struct completion *completion, struct ibv_wc *wc)
{
	*wc = (struct ibv_wc){ .wr_id = completion->wr_id,
			       .status = completion->status,
			       .opcode = completion->opcode,
			       .byte_len = completion->byte_len,
			       .imm_data = completion->immediate,
			       .qp_num = completion->qpn,
			       .src_qp = completion->src_qpn,
			       .wc_flags = completion->flags,
			       .sl = completion->service_level };
}

HOT int verbs_poll_cq(struct ibv_cq *shell, int most, struct ibv_wc *completions)
{
	struct cq_object *object = verbs_lookup(shell, shell->handle);
	uint32_t first, found;
	struct cq *cq;

	if (unlikely(!object) || !polling_begin(&object->cq) || unlikely(most <= 0))
		return 0;
	cq = cq_queue(object);
	spin_lock(&cq->poll_lock);
	first = ring_consumer(&cq->ring);
	found = min_u64(ring_producer(&cq->ring) - first, most);
	for (uint32_t i = 0; i < found; i++)
		translate(cq_entry(cq, first + i), &completions[i]);
	ring_set_consumer(&cq->ring, first + found);
	spin_unlock(&cq->poll_lock);
	polling_end(&object->cq);
	return (int)found;
}

bool verbs_polling_has_habits(const struct context *context)
{
	return context_has(context, HABIT_SLOTS_RETURN_ON_POLL) ||
	       context_has(context, HABIT_BARE_FAILURES);
}

static void return_slots(const struct cq_object *object, uint8_t opcode, uint32_t qpn,
			 uint64_t wr_id)
{
	if (object->holders && !(opcode & IBV_WC_RECV))
		held_slots_return(object->holders, qpn, wr_id);
}

/*
 * An adapter leaves a bare completion's other fields to chance, so they are often right. Ours are
 * always wrong: a send passes for a receive, and the reverse.
 */
static bool is_bare(const struct cq_object *object, enum ibv_wc_status status)
{
	return status != IBV_WC_SUCCESS && context_has(object->object.context, HABIT_BARE_FAILURES);
}

static struct completion bare(uint64_t wr_id, uint8_t status, uint8_t opcode, uint32_t qpn)
{
	return (struct completion){ .wr_id = wr_id,
				    .status = status,
				    .qpn = qpn,
				    .opcode = (uint8_t)~opcode,
				    .byte_len = BARE_LENGTH };
}

int verbs_poll_cq_with_habits(struct ibv_cq *shell, int most, struct ibv_wc *completions)
{
	const struct cq_object *object = verbs_lookup(shell, shell->handle);
	int found = verbs_poll_cq(shell, most, completions);

	for (struct ibv_wc *wc = completions; object && wc < completions + found; wc++) {
		return_slots(object, wc->opcode, wc->qp_num, wc->wr_id);
		if (is_bare(object, wc->status)) {
			struct completion stripped =
				bare(wc->wr_id, wc->status, wc->opcode, wc->qp_num);

			translate(&stripped, wc);
		}
	}
	return found;
}

int verbs_req_notify_cq(struct ibv_cq *shell, int solicited_only)
{
	struct cq_object *object = verbs_lookup(shell, shell->handle);

	if (unlikely(!object))
		return verbs_refuse_inherited();
	polling_arm(&object->cq, solicited_only);
	return 0;
}

static struct cq_object *cq_of(const struct ibv_cq_ex *shell)
{
	return verbs_lookup(shell, shell->handle);
}

/* Takes the entry out of the ring, so that a long batch does not hold its room. */
static int take_next(struct ibv_cq_ex *shell, struct cq_object *object)
{
	struct cq *cq = cq_queue(object);
	uint32_t index = ring_consumer(&cq->ring);

	if (index == ring_producer(&cq->ring))
		return errno = ENOENT;
	object->current = *cq_entry(cq, index);
	ring_set_consumer(&cq->ring, index + 1);
	shell->wr_id = object->current.wr_id;
	shell->status = object->current.status;
	return 0;
}

static HOT int start_poll(struct ibv_cq_ex *shell, struct ibv_poll_cq_attr *attr)
{
	struct cq_object *object = cq_of(shell);
	int error;

	if (unlikely(!object) || !polling_begin(&object->cq))
		return errno = ENOENT;
	spin_lock(&cq_queue(object)->poll_lock);
	error = take_next(shell, object);
	if (unlikely(error))
		spin_unlock(&cq_queue(object)->poll_lock);
	return error;
}

static int next_poll(struct ibv_cq_ex *shell)
{
	struct cq_object *object = cq_of(shell);

	return likely(object) ? take_next(shell, object) : (errno = ENOENT);
}

static int follow_habits(struct ibv_cq_ex *shell, int error)
{
	struct cq_object *object = cq_of(shell);
	struct completion *current;

	if (error || !object)
		return error;
	current = &object->current;
	return_slots(object, current->opcode, current->qpn, current->wr_id);
	if (is_bare(object, current->status))
		*current = bare(current->wr_id, current->status, current->opcode, current->qpn);
	return 0;
}

static int start_poll_with_habits(struct ibv_cq_ex *shell, struct ibv_poll_cq_attr *attr)
{
	return follow_habits(shell, start_poll(shell, attr));
}

static int next_poll_with_habits(struct ibv_cq_ex *shell)
{
	return follow_habits(shell, next_poll(shell));
}

static void end_poll(struct ibv_cq_ex *shell)
{
	struct cq_object *object = cq_of(shell);

	if (unlikely(!object))
		return;
	spin_unlock(&cq_queue(object)->poll_lock);
	polling_end(&object->cq);
}

#define READER(type, name, field)                                  \
	static type name(struct ibv_cq_ex *shell)                  \
	{                                                          \
		const struct cq_object *object = cq_of(shell);     \
		return likely(object) ? object->current.field : 0; \
	}

READER(enum ibv_wc_opcode, read_opcode, opcode)
READER(uint32_t, read_byte_len, byte_len)
READER(__be32, read_imm_data, immediate)
READER(uint32_t, read_qp_num, qpn)
READER(uint32_t, read_src_qp, src_qpn)
READER(unsigned int, read_wc_flags, flags)
READER(uint8_t, read_sl, service_level)

static uint32_t read_zero(struct ibv_cq_ex *shell)
{
	return 0;
}

static uint8_t read_zero_byte(struct ibv_cq_ex *shell)
{
	return 0;
}

void verbs_extend_cq(struct ibv_cq_ex *shell)
{
	const struct cq_object *object = cq_of(shell);
	bool habits = object && verbs_polling_has_habits(object->object.context);

	shell->next_poll = habits ? next_poll_with_habits : next_poll;
	shell->end_poll = end_poll;
	shell->read_opcode = read_opcode;
	shell->read_vendor_err = shell->read_slid = read_zero;
	shell->read_byte_len = read_byte_len;
	shell->read_imm_data = read_imm_data;
	shell->read_qp_num = read_qp_num;
	shell->read_src_qp = read_src_qp;
	shell->read_wc_flags = read_wc_flags;
	shell->read_sl = read_sl;
	shell->read_dlid_path_bits = read_zero_byte;
	/* Last, since another thread may be polling. */
	store_release(&shell->start_poll, habits ? start_poll_with_habits : start_poll);
	verbs_announce((struct object *)cq_of(shell), shell);
}

/*
 * Hooks on the provider's public function pointers. They give progress while a program polls, and
 * mend the provider's faults before rdma-core 64.
 */
#include "base/guard.h"
#include "engine/datapath.h"
#include "uapi/uverbs.h"

/* A process has one rxe provider, so each of its functions is kept once. */
static struct {
	int (*poll_cq)(struct ibv_cq *cq, int count, struct ibv_wc *completions);
	int (*post_recv)(struct ibv_qp *qp, struct ibv_recv_wr *request, struct ibv_recv_wr **bad);
	int (*start_poll)(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr);
	int (*next_poll)(struct ibv_cq_ex *cq);
	void (*end_poll)(struct ibv_cq_ex *cq);
	void (*set_inline_data_list)(struct ibv_qp_ex *qp, size_t count,
				     const struct ibv_data_buf *list);
} provider;

/* NULL in a forked child, for an object that it inherited. */
static void *find(const void *pointer, uint32_t handle, enum object_kind kind)
{
	struct process *process = load_relaxed(&current_process);
	struct object *object = process ? object_find(process, handle, kind) : NULL;

	return object && object->user_handle == (uintptr_t)pointer ? object : NULL;
}

static int poll_cq(struct ibv_cq *ibv_cq, int count, struct ibv_wc *completions)
{
	struct cq_object *cq = find(ibv_cq, ibv_cq->handle, OBJECT_CQ);
	int found;

	if (unlikely(!cq))
		return provider.poll_cq(ibv_cq, count, completions);
	if (!datapath_poll(cq))
		return 0;
	found = provider.poll_cq(ibv_cq, count, completions);
	datapath_polled(cq);
	return found;
}

static int post_recv(struct ibv_qp *ibv_qp, struct ibv_recv_wr *request, struct ibv_recv_wr **bad)
{
	struct qp_object *qp = find(ibv_qp, ibv_qp->handle, OBJECT_QP);
	int error = provider.post_recv(ibv_qp, request, bad);

	if (likely(qp))
		datapath_receives_posted(qp);
	return error;
}

static int start_poll(struct ibv_cq_ex *ibv_cq, struct ibv_poll_cq_attr *attr)
{
	struct cq_object *cq = find(ibv_cq, ibv_cq->handle, OBJECT_CQ);
	int error;

	if (likely(cq) && !datapath_poll(cq))
		return errno = ENOENT;
	error = provider.start_poll(ibv_cq, attr);
	if (!error && cq)
		cq->poll_cursor = ring_consumer(&cq->cq.ring);
	return error;
}

/* Older providers, on finding no next entry, unlock and then skip one. So we look first. */
static int next_poll(struct ibv_cq_ex *ibv_cq)
{
	struct cq_object *cq = find(ibv_cq, ibv_cq->handle, OBJECT_CQ);

	if (!cq || ring_after(&cq->cq.ring, cq->poll_cursor) == ring_producer(&cq->cq.ring))
		return errno = ENOENT;
	cq->poll_cursor++;
	return provider.next_poll(ibv_cq);
}

static void end_poll(struct ibv_cq_ex *ibv_cq)
{
	struct cq_object *cq = find(ibv_cq, ibv_cq->handle, OBJECT_CQ);

	provider.end_poll(ibv_cq);
	if (likely(cq))
		datapath_polled(cq);
}

/* Older providers lose the list's length. */
static void set_inline_data_list(struct ibv_qp_ex *qp, size_t count,
				 const struct ibv_data_buf *list)
{
	char joined[MAX_INLINE_DATA];
	size_t length = 0;

	for (size_t i = 0; i < count; i++) {
		if (list[i].length > sizeof(joined) - length) {
			length = SIZE_MAX; /* which the provider refuses before it copies */
			break;
		}
		memcpy(joined + length, list[i].addr, list[i].length);
		length += list[i].length;
	}
	qp->wr_set_inline_data(qp, joined, length);
}

#define HOOK(pointer, name)                              \
	do {                                             \
		if ((pointer) && (pointer) != (name)) {  \
			provider.name = (pointer);       \
			store_release(&(pointer), name); \
		}                                        \
	} while (0)

struct patch {
	const struct object *object;
	int fd;
};

/* A user handle is libibverbs' object, but a program that writes commands may put anything. */
static struct ibv_cq_ex *provider_cq(const struct object *cq, int fd)
{
	struct ibv_cq_ex *ibv_cq = u64_to_pointer(cq->user_handle);

	if (!ibv_cq || cq->user_handle % sizeof(void *) || !ibv_cq->context ||
	    (uintptr_t)ibv_cq->context % sizeof(void *))
		return NULL;
	return ibv_cq->context->cmd_fd == fd ? ibv_cq : NULL;
}

static void patch_context(void *argument)
{
	const struct patch *patch = argument;
	struct ibv_cq_ex *cq = provider_cq(patch->object, patch->fd);

	if (!cq)
		return;
	HOOK(cq->context->ops.poll_cq, poll_cq);
	HOOK(cq->context->ops.post_recv, post_recv);
}

/* An extended CQ's functions are set only after its creation, but it is empty until it has a QP. */
static bool patch_extended_cq(const struct cq_object *object, int fd)
{
	struct ibv_cq_ex *cq = provider_cq(&object->object, fd);

	if (!cq)
		return false;
	HOOK(cq->next_poll, next_poll);
	HOOK(cq->end_poll, end_poll);
	HOOK(cq->start_poll, start_poll);
	return true;
}

static void patch_qp(void *argument)
{
	const struct patch *patch = argument;
	const struct qp_object *object = (const struct qp_object *)patch->object;
	struct ibv_qp_ex *qp = u64_to_pointer(object->object.user_handle);

	if (patch_extended_cq(object->send_cq, patch->fd) &&
	    patch_extended_cq(object->receive_cq, patch->fd) && qp &&
	    qp->qp_base.context == provider_cq(&object->send_cq->object, patch->fd)->context)
		HOOK(qp->wr_set_inline_data_list, set_inline_data_list);
}

void hooks_cq_created(const struct cq_object *cq, int fd)
{
	guard_call(patch_context, &(struct patch){ &cq->object, fd });
}

void hooks_qp_created(const struct qp_object *qp, int fd)
{
	guard_call(patch_qp, &(struct patch){ &qp->object, fd });
}

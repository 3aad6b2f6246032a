#include "verbs/lookup.h"

int verbs_refuse_inherited(void)
{
	log_warn(
		"a forked child cannot use its parent's RDMA objects; open the device again in the child");
	return EIO;
}

int verbs_refuse_qp(const struct ibv_qp *shell)
{
	if (shell->qp_type != IBV_QPT_XRC_RECV)
		return verbs_refuse_inherited();
	return -refuse(
		EINVAL,
		"QP 0x%x is an XRC target, and has no queues; post to an XRC_SEND QP or to an SRQ",
		shell->qp_num);
}

static void (*listener)(struct object *object);

void verbs_listen(void (*function)(struct object *object))
{
	store_release(&listener, function);
}

void verbs_announce(struct object *object, void *shell)
{
	if (!object)
		return;
	store_release(&object->shell_with_verbs, shell);
	full_fence(); /* either we see a new listener, or whoever added it sees the shell */
	if (load_acquire(&listener))
		listener(object);
}

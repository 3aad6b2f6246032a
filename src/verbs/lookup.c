#include "verbs/lookup.h"

int verbs_refuse_inherited(void)
{
	log_warn(
		"a forked child cannot use its parent's RDMA objects; open the device again in the child");
	return EIO;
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

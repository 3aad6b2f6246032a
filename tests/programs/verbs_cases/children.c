#include "children.h"

#include <stdlib.h>
#include <unistd.h>

int wait_status(pid_t child)
{
	int status;

	CHECK(child > 0);
	CHECK_EQ(waitpid(child, &status, 0), child);
	return status;
}

int run_in_child(void (*body)(struct rig *rig), struct rig *rig)
{
	pid_t child = fork();

	if (child)
		return wait_status(child);
	alarm(PATIENCE_SECONDS + 10);
	body(rig);
	exit(0);
}

struct rig rig_on_new_context(void)
{
	struct rig rig;

	forget_adapter();
	rig = rig_of(IBV_QPT_RC);
	rig_exchange(&rig);
	return rig;
}

#include "verbs/lookup.h"

int verbs_refuse_inherited(void)
{
	log_warn(
		"a forked child cannot use its parent's RDMA objects; open the device again in the child");
	return EIO;
}

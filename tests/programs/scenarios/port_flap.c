/* The port goes down in the middle of a direct copy. Settings: moment=before_copy|after_copy. */
#include <stdlib.h>
#include <unistd.h>

#include "stopping.h"
#include "writer.h"

SCENARIO(port_flap)
{
	struct target target = target_create();

	for (int i = 0; i < 2; i++) {
		target_connect(&target);
		target_invite(&target, target.mr->rkey);
		target_hold_writer(&target);
		if (setting_is("moment", "after_copy"))
			trace_finish_call(target.writer.pid);
		CHECK_OK(system("uroce link uroce0 down"));
		trace_end(target.writer.pid);
		usleep(20000);
		CHECK_OK(system("uroce link uroce0 up"));
		target_finish(&target);
	}
}

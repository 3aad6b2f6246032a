#include "daemon/descriptors.h"

#include <fcntl.h>

#include "base/fd.h"

#define RESERVE 8

bool descriptors_are_short(void)
{
	int fds[RESERVE], opened = 0;

	while (opened < RESERVE && (fds[opened] = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)) >= 0)
		opened++;
	for (int i = 0; i < opened; i++)
		raw_close(fds[i]);
	return opened < RESERVE;
}

int descriptors_exhausted(struct reason *reason)
{
	return because(
		reason, EMFILE,
		"the daemon is out of file descriptors, at its limit of %u; end some programs, or run `uroce down` and start again with a higher `ulimit -Hn`",
		fd_soft_limit());
}

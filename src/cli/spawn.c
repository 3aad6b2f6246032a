#include "cli/spawn.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "base/compat.h"
#include "base/fd.h"
#include "daemon/programs.h"

static void close_from(int first)
{
	if (!raw_syscall(SYS_close_range, first, ~0U, 0))
		return;
	for (int fd = first; fd < (int)fd_soft_limit(); fd++)
		raw_close(fd);
}

/* The daemon inherits only standard error, which it closes when it is ready. */
static void exec_daemon(const struct directory *directory, int starter)
{
	char self[PATH_MAX] = "";
	int spare = fcntl(starter, F_DUPFD, STARTER_FD + 1), null = open("/dev/null", O_RDWR);

	if (fcntl(STDERR_FILENO, F_GETFD))
		dup2(null, STDERR_FILENO);
	dup2(null, STDIN_FILENO);
	dup2(null, STDOUT_FILENO);
	dup2(spare, STARTER_FD);
	close_from(STARTER_FD + 1);
	setenv("UROCE_DIR", directory->path, true);
	unsetenv("LD_PRELOAD");
	unsetenv(BOOT_VARIABLE); /* it is on no host, whoever starts it */
	if (!chdir("/") && readlink("/proc/self/exe", self, sizeof(self) - 1) > 0)
		execl(self, "uroce", "daemon", directory->path, NULL);
	_exit(EXIT_FAILURE);
}

int spawn_daemon(const struct directory *directory, const struct daemon_orders *orders,
		 struct reason *reason)
{
	struct control_reply reply;
	int ends[2], error;
	pid_t child;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return because(reason, errno, "cannot start the daemon: %m; raise `ulimit -n`");
	child = fork();
	/* Forks twice, so that the program that `uroce run` executes inherits no child. */
	if (!child) {
		if (setsid() >= 0 && !fork())
			exec_daemon(directory, ends[1]);
		_exit(EXIT_SUCCESS);
	}
	close(ends[1]);
	if (child > 0)
		waitpid(child, NULL, 0);
	error = control_send(ends[0], orders, sizeof(*orders), NULL);
	if (!error)
		error = control_receive(ends[0], &reply, sizeof(reply), NULL, 0);
	close(ends[0]);
	if (error)
		return because(
			reason, EIO,
			"the daemon did not start; check that /proc is mounted, and `ulimit -u`");
	*reason = reply.reason;
	return reply.error;
}

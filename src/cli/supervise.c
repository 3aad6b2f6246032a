#include "cli/supervise.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/fd.h"
#include "cli/monitor.h"
#include "cli/signals.h"

#define TICK_MILLISECONDS 20

static void report_signals(int signals, int socket)
{
	struct signalfd_siginfo info;

	while (read(signals, &info, sizeof(info)) == sizeof(info))
		send(socket, &info, sizeof(info), MSG_NOSIGNAL);
}

/*
 * When the command continues, the monitor sends a message and then SIGCONT. With the stop signal
 * already pending, either we see that message here, or the SIGCONT undoes the stop.
 */
static void stop_like_command(int number, int socket)
{
	siginfo_t info;

	raise(number);
	if (poll(&(struct pollfd){ .fd = socket, .events = POLLIN }, 1, 0) > 0)
		signal_take_pending(number, &info);
	else
		signal_deliver(number);
}

/* As a container's first process we inherit its orphans, which a shell in our place would reap. */
static void reap_orphans(pid_t monitor)
{
	for (;;) {
		siginfo_t ended = { 0 };

		if (waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) || !ended.si_pid ||
		    ended.si_pid == monitor)
			return;
		waitpid(ended.si_pid, NULL, 0);
	}
}

static int wait_for_monitor(pid_t monitor, int signals, int socket, const struct ticker *ticker)
{
	struct pollfd sources[] = { { .fd = socket, .events = POLLIN },
				    { .fd = signals, .events = POLLIN } };
	uint64_t next_tick = 0;
	int number, status;

	for (;;) {
		if (clock_now() >= next_tick) {
			next_tick = clock_now() + TICK_MILLISECONDS * MILLISECOND;
			ticker->tick(ticker->context);
			reap_orphans(monitor);
		}
		if (poll(sources, ARRAY_SIZE(sources), TICK_MILLISECONDS) <= 0)
			continue;
		report_signals(signals, socket);
		if (!sources[0].revents)
			continue;
		if (recv(socket, &number, sizeof(number), 0) != sizeof(number))
			break;
		if (number != SIGCONT)
			stop_like_command(number, socket);
	}
	waitpid(monitor, &status, 0);
	return status;
}

static int start_and_wait(const struct launch *launch, int signals, const struct ticker *ticker,
			  struct reason *reason)
{
	int ends[2], result;
	pid_t monitor;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return because(reason, errno, "cannot start the command: %m; raise `ulimit -n`");
	ends[0] = fd_own(ends[0]);
	ends[1] = fd_own(ends[1]);
	monitor = fork();
	if (!monitor) {
		fd_release(&ends[0]);
		monitor_run(ends[1], launch);
	}
	result = monitor < 0
			 ? because(reason, errno, "cannot start the command: %m; raise `ulimit -u`")
			 : 0;
	fd_release(&ends[1]);
	close_commands_descriptors();
	if (!result)
		result = wait_for_monitor(monitor, signals, ends[0], ticker);
	fd_release(&ends[0]);
	return result;
}

int supervise(char **command, int (*exec)(char **command), const struct ticker *ticker,
	      struct reason *reason)
{
	struct launch launch = { .command = command, .exec = exec };
	int signals, result;
	sigset_t set;

	sigfillset(&set);
	sigprocmask(SIG_SETMASK, &set, &launch.mask);
	launch.sigchld_action = signal(SIGCHLD, SIG_DFL);
	sigdelset(&set, SIGCHLD);
	signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	if (signals < 0)
		return because(reason, errno, "cannot start the command: %m; raise `ulimit -n`");
	signals = fd_own(signals);
	result = start_and_wait(&launch, signals, ticker, reason);
	fd_release(&signals);
	return result;
}

#include "cli/monitor.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/fd.h"
#include "cli/cli.h"
#include "cli/signals.h"

#define MONITOR_NAME "stats-monitor"
#define STOP_CHECK_MILLISECONDS 50

struct monitor {
	int socket;
	pid_t uroce, command;
	bool command_stopped;
	bool uroce_was_stopped; /* at the last check */
};

static pid_t start_command(const struct launch *launch)
{
	pid_t monitor = getpid(), command;
	siginfo_t info;

	/* The command has missed any signal that came so far, so these must be forwarded. */
	for (int number = 1; number < NSIG; number++)
		while (signal_take_pending(number, &info))
			;
	command = fork();
	if (command)
		return command;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != monitor)
		raise(SIGKILL);
	signal(SIGCHLD, launch->sigchld_action);
	sigprocmask(SIG_SETMASK, &launch->mask, NULL);
	_exit(launch->exec(launch->command));
}

/* Otherwise `pkill uroce` and `pkill -f` would signal us too, as a signal to the group does. */
static void change_name(char **command)
{
	char *start = program_invocation_name;
	size_t size;

	while (command[1])
		command++;
	size = *command + strlen(*command) + 1 - start;
	memset(start, 0, size);
	copy_string(start, size, MONITOR_NAME);
	prctl(PR_SET_NAME, MONITOR_NAME);
}

void close_commands_descriptors(void)
{
	DIR *open_fds;

	close(STDIN_FILENO);
	close(STDOUT_FILENO);
	open_fds = opendir("/proc/self/fd");
	if (!open_fds)
		return;
	for (struct dirent *entry; (entry = readdir(open_fds));) {
		int fd = (int)strtol(entry->d_name, NULL, 10);

		if (fd > STDERR_FILENO && !fd_is_ours(fd) && !(fcntl(fd, F_GETFD) & FD_CLOEXEC))
			close(fd);
	}
	closedir(open_fds);
}

static void signal_uroce(const struct monitor *monitor, int number)
{
	if (getppid() == monitor->uroce)
		kill(monitor->uroce, number);
}

/* Stops and continues uroce with the command, since the shell watches only uroce. */
static void follow_command(struct monitor *monitor)
{
	int status;

	while (waitpid(monitor->command, &status, WNOHANG | WUNTRACED | WCONTINUED) > 0) {
		int number = WIFSTOPPED(status) ? WSTOPSIG(status) : SIGCONT;

		monitor->command_stopped = WIFSTOPPED(status);
		/* uroce blocks the other stop signals, and must raise them itself. */
		if (number != SIGSTOP)
			send(monitor->socket, &number, sizeof(number), MSG_NOSIGNAL | MSG_DONTWAIT);
		if (number == SIGSTOP || number == SIGCONT)
			signal_uroce(monitor, number);
		if (WIFEXITED(status) || WIFSIGNALED(status))
			exit_like(status);
	}
}

/* Linux signals a group's newest members first, so our copy is pending before uroce has its own. */
static bool command_has_received(const struct monitor *monitor, const struct signalfd_siginfo *sent)
{
	siginfo_t ours;

	if (!signal_take_pending((int)sent->ssi_signo, &ours) || ours.si_code != sent->ssi_code ||
	    ours.si_pid != (pid_t)sent->ssi_pid)
		return false;
	if (sent->ssi_signo == SIGCONT && monitor->command_stopped)
		return false;
	/* In uroce's place as the group's leader, the command could not have left the group. */
	return getpgid(monitor->command) == getpgrp() || getpgrp() != monitor->uroce;
}

static void forward(const struct monitor *monitor, const struct signalfd_siginfo *sent)
{
	int number = (int)sent->ssi_signo;

	if (command_has_received(monitor, sent) || (pid_t)sent->ssi_pid == getpid())
		return;
	if (sent->ssi_code == SI_QUEUE)
		sigqueue(monitor->command, number,
			 (union sigval){ .sival_ptr = u64_to_pointer(sent->ssi_ptr) });
	else
		kill(monitor->command, number);
}

static void serve_uroce(const struct monitor *monitor)
{
	struct signalfd_siginfo sent;

	if (recv(monitor->socket, &sent, sizeof(sent), 0) == sizeof(sent)) {
		forward(monitor, &sent);
		return;
	}
	/* uroce was killed. PR_SET_PDEATHSIG is not enough: a change of credentials clears it. */
	kill(monitor->command, SIGKILL);
	_exit(EXIT_RUN_FAILED);
}

struct process_status {
	bool is_monitor, is_stopped;
	pid_t parent;
};

static struct process_status status_of(pid_t pid)
{
	char path[32], fields[80] = "";
	const char *name_end;
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	file = fopen(path, "re");
	if (file) {
		fields[fread(fields, 1, sizeof(fields) - 4, file)] = '\0';
		fclose(file);
	}
	name_end = strrchr(fields, ')');
	if (!name_end)
		return (struct process_status){ 0 };
	return (struct process_status){ strstr(fields, "(" MONITOR_NAME ")"), name_end[2] == 'T',
					(pid_t)strtol(name_end + 3, NULL, 10) };
}

bool monitor_serves(pid_t uroce, pid_t command)
{
	struct process_status monitor = status_of(status_of(command).parent);

	return monitor.is_monitor && monitor.parent == uroce;
}

/*
 * uroce cannot forward SIGSTOP, and only its parent is told of it. One check is not enough, since a
 * SIGCONT to the group continues us just before uroce.
 */
static void follow_uroce(struct monitor *monitor)
{
	bool stopped = !monitor->command_stopped && status_of(monitor->uroce).is_stopped;

	if (stopped && monitor->uroce_was_stopped)
		kill(monitor->command, SIGSTOP);
	monitor->uroce_was_stopped = stopped;
}

void monitor_run(int socket, const struct launch *launch)
{
	struct monitor monitor = { .socket = socket, .uroce = getppid() };
	sigset_t sigchld = signal_set_of(SIGCHLD);
	struct pollfd sources[] = {
		{ .fd = socket, .events = POLLIN },
		{ .fd = fd_own(signalfd(-1, &sigchld, SFD_CLOEXEC)), .events = POLLIN },
	};
	siginfo_t info;

	monitor.command = start_command(launch);
	if (monitor.command < 0) {
		fail("cannot start the command: %m; raise `ulimit -u`");
		_exit(EXIT_RUN_FAILED);
	}
	change_name(launch->command);
	close_commands_descriptors();
	for (;;) {
		int ready = poll(sources, ARRAY_SIZE(sources), STOP_CHECK_MILLISECONDS);

		signal_take_pending(SIGCHLD, &info);
		follow_command(&monitor);
		if (!ready)
			follow_uroce(&monitor);
		else if (sources[0].revents)
			serve_uroce(&monitor);
	}
}

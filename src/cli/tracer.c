#include "cli/tracer.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/task.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/signals.h"
#include "report/array.h"
#include "report/json.h"
#include "report/unwind.h"

#define OPTIONS                                                                                \
	(PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | \
	 PTRACE_O_EXITKILL)
#define LAST_LINES 6
#define STOPPING_TIME (2 * SECOND)

static _Noreturn void become_command(const char *path, char **argv, int go, int output)
{
	sigset_t none;
	char byte;

	if (read(go, &byte, 1) != 1)
		_exit(EXIT_RUN_FAILED);
	setsid();
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	dup2(output, STDOUT_FILENO);
	dup2(output, STDERR_FILENO);
	dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
	fcntl(STDIN_FILENO, F_SETFD, 0);
	/* A Ctrl-C that came before setsid() was not meant for the command. */
	signal_take_pending(SIGINT, &(siginfo_t){ 0 });
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	execv(path, argv);
	_exit(EXIT_RUN_FAILED);
}

static void note_thread(struct tracer *tracer, pid_t thread)
{
	for (size_t i = 0; i < tracer->thread_count; i++)
		if (tracer->threads[i] == thread)
			return;
	*array_push(tracer->threads, tracer->thread_count) = thread;
}

static void forget_thread(struct tracer *tracer, pid_t thread)
{
	for (size_t i = 0; i < tracer->thread_count; i++)
		if (tracer->threads[i] == thread)
			memmove(&tracer->threads[i], &tracer->threads[i + 1],
				(--tracer->thread_count - i) * sizeof(thread));
}

static int seize(struct tracer *tracer, int go, struct reason *reason)
{
	if (tracer->root < 0)
		return because(reason, errno, "cannot start the command: %m; raise `ulimit -u`");
	note_thread(tracer, tracer->root);
	if (ptrace(PTRACE_SEIZE, tracer->root, NULL, (long)OPTIONS))
		return because(
			reason, errno,
			"cannot follow the command with ptrace: %m; leave any debugger, set the sysctl kernel.yama.ptrace_scope to 0 or 1, or allow ptrace in this sandbox");
	return (int)raw_write(go, "", 1) < 0 ? because(reason, EIO, "the command died at once") : 0;
}

int tracer_start(struct tracer *tracer, const char *path, char **argv, struct reason *reason)
{
	sigset_t signals = signal_set_of(SIGCHLD);
	int go[2], output[2], error;

	sigaddset(&signals, SIGTERM);
	*tracer = (struct tracer){ .status = -1, .output_pipe = -1 };
	tracer->signals = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	if (tracer->signals < 0 || pipe2(go, O_CLOEXEC) || pipe2(output, O_CLOEXEC))
		return because(reason, errno, "cannot start the command: %m; raise `ulimit -n`");
	tracer->root = fork();
	if (!tracer->root) {
		close(go[1]);
		become_command(path, argv, go[0], output[1]);
	}
	error = seize(tracer, go[1], reason);
	close(go[0]);
	close(go[1]);
	close(output[1]);
	tracer->output_pipe = output[0];
	fcntl(tracer->output_pipe, F_SETFL, O_NONBLOCK);
	return error;
}

/* Returns false if there was nothing to read. */
static bool read_output(struct tracer *tracer)
{
	char bytes[OUTPUT_TAIL_SIZE + 64 * KIB];
	size_t total = strlen(tracer->output), kept;
	ssize_t length = raw_read(tracer->output_pipe, bytes + total, sizeof(bytes) - total);

	if (!length) {
		close(tracer->output_pipe);
		tracer->output_pipe = -1;
	}
	if (length <= 0)
		return false;
	memcpy(bytes, tracer->output, total);
	total += length;
	kept = min_u64(total, OUTPUT_TAIL_SIZE);
	for (size_t i = 0; i < kept; i++)
		tracer->output[i] = (char)(bytes[total - kept + i] ?: '?');
	tracer->output[kept] = '\0';
	return true;
}

/* A number in a line of the thread's status, or 0. */
static uint64_t read_status(pid_t thread, const char *key, int base)
{
	char path[64], line[256];
	uint64_t value = 0;
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/status", thread);
	file = fopen(path, "re");
	while (file && fgets(line, sizeof(line), file))
		if (!strncmp(line, key, strlen(key)))
			value = strtoull(line + strlen(key), NULL, base);
	if (file)
		fclose(file);
	return value;
}

static void identify(struct traced_thread *found, pid_t thread)
{
	char path[64];
	int fd;

	*found = (struct traced_thread){ .parent = (pid_t)read_status(thread, "PPid:", 10),
					 .process = (pid_t)read_status(thread, "Tgid:", 10),
					 .thread = thread };
	found->spins = task_state(found->process, thread) == TASK_RUNNABLE;
	task_describe(thread, found->command_line, sizeof(found->command_line));
	snprintf(path, sizeof(path), "/proc/%d/comm", found->process);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	raw_read(fd, found->command, sizeof(found->command) - 1);
	raw_close(fd);
	found->command[strcspn(found->command, "\n")] = '\0';
}

/* A handler may mend the fault, as uroce's own does. If it gives up, the signal comes again. */
static bool is_crash(pid_t thread, int number)
{
	return (number == SIGSEGV || number == SIGBUS || number == SIGABRT || number == SIGFPE ||
		number == SIGILL || number == SIGTRAP || number == SIGSYS) &&
	       !((read_status(thread, "SigCgt:", 16) | read_status(thread, "SigIgn:", 16)) >>
			 (number - 1) &
		 1);
}

static void resume(struct tracer *tracer, pid_t thread, int status)
{
	int number = WSTOPSIG(status), event = status >> 16;
	unsigned long former = 0;

	note_thread(tracer, thread);
	if (event == PTRACE_EVENT_STOP && number != SIGTRAP) { /* job control */
		ptrace(PTRACE_LISTEN, thread, NULL, NULL);
		return;
	}
	/* A thread that calls exec takes the number of its process's first. */
	if (event == PTRACE_EVENT_EXEC && !ptrace(PTRACE_GETEVENTMSG, thread, NULL, &former) &&
	    (pid_t)former != thread)
		forget_thread(tracer, (pid_t)former);
	if (!event && !tracer->crash_signal && is_crash(thread, number)) {
		tracer->crash_signal = number;
		identify(&tracer->crash, thread);
		unwind_thread(tracer->crash.process, thread, tracer->crash.stack);
	}
	ptrace(PTRACE_CONT, thread, NULL, event ? 0L : (long)number);
}

/* Returns false if SIGTERM has come. */
static bool sleep_until(struct tracer *tracer, uint64_t deadline)
{
	struct pollfd sources[] = { { tracer->signals, POLLIN, 0 },
				    { tracer->output_pipe, POLLIN, 0 } };
	struct timespec time =
		timespec_from(min_u64(deadline - min_u64(deadline, clock_now()), SECOND));
	struct signalfd_siginfo info;

	ppoll(sources, ARRAY_SIZE(sources), &time, NULL);
	if (sources[1].revents)
		read_output(tracer);
	while (raw_read(tracer->signals, &info, sizeof(info)) > 0)
		if (info.ssi_signo == SIGTERM)
			return false;
	return true;
}

enum tracer_event tracer_wait(struct tracer *tracer, uint64_t deadline)
{
	int crash_before = tracer->crash_signal, status;

	for (;;) {
		pid_t thread = waitpid(-1, &status, __WALL | WNOHANG);

		if (thread < 0)
			return TRACER_ALL_ENDED;
		if (thread && WIFSTOPPED(status))
			resume(tracer, thread, status);
		else if (thread)
			forget_thread(tracer, thread);
		if (thread == tracer->root && !WIFSTOPPED(status) && tracer->status < 0) {
			tracer->status = status;
			return TRACER_ROOT_ENDED;
		}
		if (tracer->crash_signal != crash_before)
			return TRACER_CRASH;
		if (!sleep_until(tracer, thread ? 0 : deadline))
			return TRACER_INTERRUPTED;
		if (clock_now() >= deadline)
			return TRACER_TIMEOUT;
	}
}

/* One that has ended, or sleeps in the kernel beyond the reach of signals, never stops. */
static bool await_stop(struct tracer *tracer, pid_t thread, uint64_t deadline)
{
	int status;
	pid_t found;

	while (!(found = waitpid(thread, &status, __WALL | WNOHANG)) && clock_now() < deadline &&
	       task_state(thread, thread) != TASK_GONE)
		clock_sleep(MILLISECOND / 4);
	if (found > 0 && !WIFSTOPPED(status))
		forget_thread(tracer, thread);
	return found > 0 && WIFSTOPPED(status);
}

struct traced_thread *tracer_list(struct tracer *tracer, bool stacks, size_t *count)
{
	struct traced_thread *threads = NULL;

	*count = 0;
	for (size_t i = 0; i < tracer->thread_count; i++)
		identify(array_push(threads, *count), tracer->threads[i]);
	for (size_t i = 0; i < *count; i++)
		for (size_t other = 0; other < *count; other++)
			threads[i].has_children |= threads[other].parent == threads[i].process;
	for (size_t i = 0; stacks && i < *count; i++)
		ptrace(PTRACE_INTERRUPT, threads[i].thread, NULL, NULL);
	for (size_t i = 0; stacks && i < *count; i++)
		if (await_stop(tracer, threads[i].thread, clock_now() + STOPPING_TIME))
			unwind_thread(threads[i].process, threads[i].thread, threads[i].stack);
	return threads;
}

/* A traced thread's number cannot go to another before we have waited for it. */
void tracer_end(struct tracer *tracer)
{
	int status;

	for (size_t i = 0; i < tracer->thread_count; i++)
		kill(tracer->threads[i], SIGKILL);
	for (pid_t thread; (thread = waitpid(-1, &status, __WALL)) > 0;)
		if (WIFSTOPPED(status))
			kill(thread, SIGKILL);
	for (int reads = 0; reads < 16 && read_output(tracer); reads++)
		;
	free(tracer->threads);
	tracer->threads = NULL;
	tracer->thread_count = 0;
}

json_t *tracer_last_lines(const struct tracer *tracer)
{
	char output[sizeof(tracer->output)], *rest = output;
	json_t *lines = json_array();

	memcpy(output, tracer->output, sizeof(output));
	for (char *tab; (tab = strchr(output, '\t'));)
		*tab = ' ';
	for (char *line; (line = strsep(&rest, "\r\n"));) {
		text_make_printable(line);
		if (*line)
			json_array_append_new(lines, json_text(line));
		if (json_array_size(lines) > LAST_LINES)
			json_array_remove(lines, 0);
	}
	return lines;
}

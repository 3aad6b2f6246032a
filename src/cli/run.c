#include "cli/run.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/trace.h"
#include "cli/cli.h"
#include "cli/device_options.h"
#include "cli/host_option.h"
#include "cli/job.h"
#include "cli/locate.h"
#include "cli/mount.h"
#include "cli/program.h"
#include "cli/session.h"
#include "daemon/programs.h"

static bool list_has(const char *list, const char *item)
{
	for (size_t length; *list; list += length + !!list[length]) {
		length = strcspn(list, ": ");
		if (length == strlen(item) && !strncmp(list, item, length))
			return true;
	}
	return false;
}

/* Adds to a list in the environment, unless it has the item already. */
static int extend_variable(const char *name, const char *item, bool in_front)
{
	const char *old = getenv(name);
	char *joined;
	int error;

	if (!old || !*old)
		return setenv(name, item, true);
	if (list_has(old, item))
		return 0;
	if (asprintf(&joined, "%s:%s", in_front ? item : old, in_front ? old : item) < 0)
		return -1;
	error = setenv(name, joined, true);
	free(joined);
	return error;
}

/* LD_PRELOAD cannot hold a space or a colon, so such a path goes by way of a link. */
static int make_loadable(const struct session *session, char library[PATH_MAX],
			 struct reason *reason)
{
	char link[PATH_MAX];

	if (!strpbrk(library, " :"))
		return 0;
	snprintf(link, sizeof(link), "%s/" LIBRARY_LINK, session->directory.path);
	if (strpbrk(link, " :"))
		return because(
			reason, EINVAL,
			"the loader cannot take a path with a space or a colon; move uroce, or set UROCE_DIR to a path without one");
	if (access(link, R_OK))
		unlink(link);
	if (symlink(library, link) && errno != EEXIST)
		return because(
			reason, errno,
			"cannot link to the library from the state directory: %m; set another UROCE_DIR");
	memcpy(library, link, PATH_MAX);
	return 0;
}

static int prepare_environment(const struct session *session, char library[PATH_MAX],
			       struct reason *reason)
{
	struct stat lease = { 0 };
	char text[48];
	int error = make_loadable(session, library, reason);

	if (error)
		return error;
	/* The command and its children inherit the lease, and the devices last while any has it. */
	fstat(session->lease, &lease);
	fcntl(session->lease, F_SETFD, 0);
	snprintf(text, sizeof(text), "%d:%llu", session->lease, (unsigned long long)lease.st_ino);
	/* GCC's AddressSanitizer would refuse to start behind any preloaded library. */
	if (setenv("UROCE_LEASE", text, true) ||
	    setenv("UROCE_DIR", session->directory.path, true) ||
	    extend_variable("LD_PRELOAD", library, false) ||
	    extend_variable("ASAN_OPTIONS", "verify_asan_link_order=0", true))
		return because(reason, ENOMEM, "out of memory");
	return host_option_export(session, reason);
}

static int mount_host_sysfs(const struct session *session, struct reason *reason)
{
	char root[PATH_MAX];

	if (session->host == NO_HOST)
		return because(reason, EINVAL, "--mount shows one host's devices; add --host NAME");
	session_tree_root(session, root);
	return mount_sysfs(root, reason);
}

static bool checks_are_named(const char *word)
{
	struct reason reason;
	uint32_t checks;

	return *word && !checks_parse(word, &checks, &reason);
}

static int exec_command(char **command)
{
	int error;

	programs_mark_self(); /* no sooner, as a supervisor must outlive a power cut to report */
	execvp(command[0], command);
	error = errno;
	if (error == ENOENT && strchr(command[0], '/') && !access(command[0], F_OK))
		fail("%s: its interpreter was not found; check its first line, also for a CRLF ending",
		     command[0]);
	else if (error == ENOENT && strchr(command[0], '='))
		fail("%s: command not found; quote an option's value if it has spaces, and set variables with `env`",
		     command[0]);
	else if (error == ENOENT && checks_are_named(command[0]))
		fail("%s: command not found; for a list of checks, write --check=%s", command[0],
		     command[0]);
	else if (error == ENOENT && getenv(TRACE_VARIABLE))
		fail("%s: command not found; check its name and PATH, or for a trace file, write --trace=%s",
		     command[0], command[0]);
	else if (error == ENOENT)
		fail("%s: command not found; check its name and PATH", command[0]);
	else
		fail("cannot run %s: %s", command[0], strerror(error));
	return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
}

static int run_failed(const struct reason *reason)
{
	fail("%s", reason->text);
	return EXIT_RUN_FAILED;
}

int command_run(int argc, char **argv)
{
	struct device_options options;
	char library[PATH_MAX];
	struct session session;
	struct job job = { .session = &session, .options = &options };
	struct reason reason;
	int first = device_options_parse(argc, argv, &options);

	if (first == argc)
		usage_error("run", "no command to run");
	if (first < 0 || first == argc)
		return EXIT_RUN_FAILED;
	if (find_library(library, sizeof(library), &reason) ||
	    session_start(&session, &options.settings, options.given, &reason) ||
	    prepare_environment(&session, library, &reason))
		return run_failed(&reason);
	if (!options.mount)
		program_warn_if_no_preload(argv[first]);
	else if (mount_host_sysfs(&session, &reason))
		return run_failed(&reason);
	job.command = argv + first;
	if (!job_choose_observers(&job))
		return exec_command(job.command);
	job_run(&job, exec_command, &reason);
	return run_failed(&reason);
}

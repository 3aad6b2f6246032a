/* What happens to the process as a whole: its end, its next program, and its locked memory. */
#include <stdarg.h>
#include <sys/mman.h>

#include "preload/versions.h"
#include "uapi/uapi.h"

/* An adapter would have acknowledged whatever the program has seen arrive. */
#define WRAP_EXIT(name)                \
	WRAP(void, name, (int status)) \
	{                              \
		uapi_flush();          \
		NEXT(name)(status);    \
	}

WRAP_EXIT(_exit)
WRAP_EXIT(_Exit)
WRAP_QUICK_EXIT(void, quick_exit, (int status), uapi_flush(); next(status))

__attribute__((destructor)) static void at_exit(void)
{
	uapi_exit();
}

#define WRAP_EXEC(name, parameters, arguments) \
	WRAP(int, name, parameters)            \
	{                                      \
		uapi_flush();                  \
		return NEXT(name) arguments;   \
	}

WRAP_EXEC(execve, (const char *path, char **argv, char **envp), (path, argv, envp))
WRAP_EXEC(execv, (const char *path, char **argv), (path, argv))
WRAP_EXEC(execvp, (const char *file, char **argv), (file, argv))
WRAP_EXEC(execvpe, (const char *file, char **argv, char **envp), (file, argv, envp))
WRAP_EXEC(fexecve, (int fd, char **argv, char **envp), (fd, argv, envp))

/* Reads a list up to its NULL, into `argv` if there is one. Returns how many that takes. */
static size_t read_list(char *first, va_list *rest, char **argv)
{
	size_t count = 0;

	for (char *argument = first;; argument = va_arg(*rest, char *)) {
		if (argv)
			argv[count] = argument;
		count++;
		if (!argument)
			return count;
	}
}

/* `call` executes `argv`, which is on the stack, as a child of vfork() may not allocate. */
#define WRAP_EXEC_LIST(name, call)                            \
	WRAP(int, name, (const char *path, char *first, ...)) \
	{                                                     \
		va_list rest;                                 \
		va_start(rest, first);                        \
		char *argv[read_list(first, &rest, NULL)];    \
		va_end(rest);                                 \
		va_start(rest, first);                        \
		read_list(first, &rest, argv);                \
		int result = call;                            \
		va_end(rest);                                 \
		return result;                                \
	}

WRAP_EXEC_LIST(execl, wrap_execv(path, argv))
WRAP_EXEC_LIST(execlp, wrap_execvp(path, argv))
WRAP_EXEC_LIST(execle, wrap_execve(path, argv, va_arg(rest, char **)))

WRAP(void, pthread_exit, (void *result))
{
	if (gettid() == getpid())
		uapi_main_thread_leaves();
	NEXT(pthread_exit)(result);
}

/* Our tables are sparse, and locking them outright would fill in gigabytes. */
WRAP(int, mlockall, (int flags))
{
	return NEXT(mlockall)(flags & MCL_CURRENT && uapi_is_in_use() ? flags | MCL_ONFAULT
								      : flags);
}

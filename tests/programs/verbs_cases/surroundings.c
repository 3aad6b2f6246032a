/* A process's limits, its loader and its neighbours, which the device must leave as they are. */
#include <dlfcn.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "children.h"

CASE(loaders_error_outlasts_the_first_use_of_a_libc_call)
{
	struct stat status;

	CHECK(!dlopen("/no/such/library.so", RTLD_NOW));
	CHECK_OK(access("/", F_OK));
	CHECK_OK(lstat("/", &status));
	NOT_NULL(dlerror());
}

static void limit_files_to(rlim_t bytes)
{
	CHECK_OK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ bytes, bytes }));
}

CASE(ample_file_size_limit_is_enough)
{
	limit_files_to(1 << 30);
	rig_on_new_context();
}

CASE(small_file_size_limit_fails_the_open)
{
	struct ibv_device **devices = NOT_NULL(ibv_get_device_list(NULL));

	limit_files_to(1 << 20);
	CHECK(!ibv_open_device(devices[0]));
}

static _Noreturn void churn(void)
{
	CHECK_OK(prctl(PR_SET_PDEATHSIG, SIGKILL));
	for (;;)
		ibv_dealloc_pd(NOT_NULL(ibv_alloc_pd(the_context())));
}

CASE(stopped_process_holds_up_nobody_else)
{
	pid_t child = fork();
	int status;

	alarm(PATIENCE_SECONDS);
	if (!child)
		churn();
	for (int i = 0; i < 3000; i++) {
		usleep(50);
		CHECK_OK(kill(child, SIGSTOP));
		CHECK_EQ(waitpid(child, &status, WUNTRACED), child);
		CHECK(WIFSTOPPED(status));
		CHECK_OK(ibv_dealloc_pd(NOT_NULL(ibv_alloc_pd(the_context()))));
		CHECK_OK(kill(child, SIGCONT));
	}
	CHECK_OK(kill(child, SIGKILL));
	wait_status(child);
}

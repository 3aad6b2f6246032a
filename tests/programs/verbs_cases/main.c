/* Checks one behaviour of the verbs interface, on queue pairs that are connected to each other. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cases.h"

static struct test_case *cases, **cases_end = &cases;
static struct adapter *adapter;
static const char *gid_index = "0";

/* What a case leaves allocated is no leak. */
int __lsan_is_turned_off(void)
{
	return 1;
}

void case_register(struct test_case *entry)
{
	*cases_end = entry;
	cases_end = &entry->next;
}

void case_exec(const char *name)
{
	execl("/proc/self/exe", "verbs_cases", "--gid", gid_index, name, NULL);
	FAIL("cannot execute this program again");
}

struct adapter *the_adapter(void)
{
	if (!adapter)
		adapter = adapter_open(NULL, atoi(gid_index));
	return adapter;
}

struct ibv_context *the_context(void)
{
	return the_adapter()->context;
}

struct ibv_pd *the_pd(void)
{
	return the_adapter()->pd;
}

struct ibv_device_attr the_limits(void)
{
	struct ibv_device_attr attr;

	CHECK_OK(ibv_query_device(the_context(), &attr));
	return attr;
}

void forget_adapter(void)
{
	adapter = NULL;
}

static int run(const char *name)
{
	for (struct test_case *entry = cases; entry; entry = entry->next) {
		if (strcmp(entry->name, name))
			continue;
		/* Bounds the calls that block, which have no timeout of their own. */
		alarm(PATIENCE_SECONDS + 15);
		entry->run();
		puts("passed");
		return 0;
	}
	fprintf(stderr, "no case is named %s; see --list\n", name);
	return 2;
}

int main(int argc, char **argv)
{
	if (argc == 2 && !strcmp(argv[1], "--list")) {
		for (struct test_case *entry = cases; entry; entry = entry->next)
			puts(entry->name);
		return 0;
	}
	if (argc == 4 && !strcmp(argv[1], "--gid")) {
		gid_index = argv[2];
	} else if (argc != 2) {
		fputs("usage: verbs_cases --list | [--gid INDEX] NAME\n", stderr);
		return 2;
	}
	return run(argv[argc - 1]);
}

/* Cases register themselves. Each runs in a process of its own, and leaves its objects to it. */
#ifndef VERBS_CASES_CASES_H
#define VERBS_CASES_CASES_H

#include "common/check.h"
#include "common/pattern.h"
#include "common/rendezvous.h"
#include "common/work.h"

struct test_case {
	const char *name;
	void (*run)(void);
	struct test_case *next;
};

#define CASE(title)                                                      \
	static void title(void);                                         \
	__attribute__((constructor)) static void register_##title(void)  \
	{                                                                \
		static struct test_case entry = { #title, title, NULL }; \
		case_register(&entry);                                   \
	}                                                                \
	static void title(void)

void case_register(struct test_case *entry);
/* Replaces this process with a run of the named case. */
_Noreturn void case_exec(const char *name);

/* Opened at the first call, and again after forget_adapter(). */
struct adapter *the_adapter(void);
struct ibv_context *the_context(void);
struct ibv_pd *the_pd(void);
struct ibv_device_attr the_limits(void);
void forget_adapter(void);

#endif

/* Each check runs as on three ages of Linux, in a child whose newer system calls are refused. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/maps.h"
#include "support/unit.h"

#define PAGE ((size_t)getpagesize())
#define PAGES 300
#define REQUIRE(condition)                                                      \
	do {                                                                    \
		if (!(condition)) {                                             \
			fprintf(stderr, "line %d: %s\n", __LINE__, #condition); \
			_exit(1);                                               \
		}                                                               \
	} while (0)

enum kernel {
	THIS_KERNEL,
	BEFORE_6_11,
	BEFORE_5_14
};

/* Returns false under an emulator, which has no filters and lacks those calls by itself. */
static bool filter_call(unsigned int number, unsigned int action)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, action),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	return !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
	       !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		      &(struct sock_fprog){ ARRAY_SIZE(code), code });
}

static void on_every_kernel(void (*scenario)(void))
{
	for (enum kernel kernel = THIS_KERNEL; kernel <= BEFORE_5_14; kernel++) {
		pid_t child = fork();
		int status;

		if (!child) {
			if (kernel >= BEFORE_6_11)
				filter_call(SYS_ioctl, SECCOMP_RET_ERRNO | ENOTTY);
			if (kernel >= BEFORE_5_14)
				filter_call(SYS_madvise, SECCOMP_RET_ERRNO | EINVAL);
			scenario();
			_exit(0);
		}
		assert_int_equal(waitpid(child, &status, 0), child);
		if (status)
			fail_msg("status 0x%x on kernel %d", status, kernel);
	}
}

static char *map(size_t pages)
{
	char *memory = mmap(NULL, pages * PAGE, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	REQUIRE(memory != MAP_FAILED);
	return memory;
}

static int check(const char *start, size_t pages, bool writable)
{
	return maps_check_range((uintptr_t)start + 1, pages * PAGE - 2, writable);
}

static void spoil_each_page_in_turn(void)
{
	for (size_t bad = 0; bad < PAGES; bad += bad < 3 || bad > PAGES - 5 ? 1 : 7) {
		char *memory = map(PAGES), *page = memory + bad * PAGE;

		mprotect(page, PAGE, PROT_READ);
		REQUIRE(check(memory, PAGES, false) == 0);
		REQUIRE(check(memory, PAGES, true) == -EACCES);
		REQUIRE(check(page, 1, true) == -EACCES);
		mprotect(page, PAGE, PROT_NONE);
		REQUIRE(check(memory, PAGES, false) == -EACCES);
		munmap(page, PAGE);
		REQUIRE(check(memory, PAGES, false) == -EFAULT);
		REQUIRE(!bad || check(memory, bad, true) == 0);
		REQUIRE(check(page, 1, false) == -EFAULT);
		munmap(memory, PAGES * PAGE);
	}
	REQUIRE(maps_check_range(UINTPTR_MAX - 9, 8, false) == -EFAULT);
}

TEST(one_bad_page_anywhere_is_refused)
{
	on_every_kernel(spoil_each_page_in_turn);
}

static void check_huge_region(void)
{
	enum {
		HUGE_PAGES = 1 << 18
	};
	static unsigned char present[HUGE_PAGES];
	char *memory = map(HUGE_PAGES);
	size_t count = 0;

	memory[0] = 7;
	REQUIRE(check(memory, HUGE_PAGES, true) == 0);
	REQUIRE(!mincore(memory, HUGE_PAGES * PAGE, present));
	for (size_t i = 0; i < HUGE_PAGES; i++)
		count += present[i] & 1;
	REQUIRE(count < HUGE_PAGES / 32 && memory[0] == 7);
}

TEST(a_huge_region_stays_unpopulated)
{
	on_every_kernel(check_huge_region);
}

static void check_without_reading(void)
{
	char *memory = map(PAGES);

	mprotect(memory + 100 * PAGE, 7 * PAGE, PROT_READ);
	filter_call(SYS_read, SECCOMP_RET_KILL_PROCESS);
	REQUIRE(check(memory, 1, true) == 0);
	REQUIRE(check(memory, 100, true) == 0);
	REQUIRE(check(memory, PAGES, false) == 0);
}

TEST(a_good_range_passes_without_the_list_of_mappings)
{
	on_every_kernel(check_without_reading);
}

RUN_TESTS(CASE(one_bad_page_anywhere_is_refused), CASE(a_huge_region_stays_unpopulated),
	  CASE(a_good_range_passes_without_the_list_of_mappings))

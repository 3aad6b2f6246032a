#include "pin/hooks.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <sys/mman.h>
#include <sys/shm.h>

#include "base/fd.h"
#include "base/log.h"
#include "base/patch.h"
#include "pin/pins.h"

#ifndef MADV_DONTNEED_LOCKED
#define MADV_DONTNEED_LOCKED 24 /* Linux 5.18 */
#endif

#define LONGEST_SURE_UNMAP (1UL << 40) /* a longer one may pass the end of the address space */

extern void *__curbrk; /* libc's record of the heap's end */

struct system_call {
	long number;
	unsigned long arguments[6];
};

static long enter_kernel(const struct system_call *call)
{
	long result;

#if defined(__x86_64__)
	__asm__ volatile("mov 32(%[call]), %%r10\n"
			 "mov 40(%[call]), %%r8\n"
			 "mov 48(%[call]), %%r9\n"
			 "syscall"
			 : "=a"(result)
			 : "a"(call->number), "D"(call->arguments[0]), "S"(call->arguments[1]),
			   "d"(call->arguments[2]), [call] "r"(call)
			 : "r8", "r9", "r10", "rcx", "r11", "memory");
#elif defined(__aarch64__)
	__asm__ volatile("ldr x8, [%[call]]\n"
			 "ldp x0, x1, [%[call], 8]\n"
			 "ldp x2, x3, [%[call], 24]\n"
			 "ldp x4, x5, [%[call], 40]\n"
			 "svc 0\n"
			 "mov %[result], x0"
			 : [result] "=r"(result)
			 : [call] "r"(call)
			 : "x0", "x1", "x2", "x3", "x4", "x5", "x8", "memory");
#else
	result = -ENOSYS; /* nothing is patched here */
#endif
	return result;
}

static bool is_error(long result)
{
	return (unsigned long)result > -4096UL;
}

static uintptr_t page_end(uintptr_t address)
{
	return align_up(address, getpagesize());
}

/* Empty for a range that the kernel will refuse. */
static struct span pages_at(uintptr_t start, size_t length)
{
	return (struct span){ start, start == page_end(start) ? page_end(start + length) : start };
}

static void foresee_madvise(struct span pages, int advice, struct memory_change *change)
{
	change->discards = advice == MADV_DONTNEED || advice == MADV_DONTNEED_LOCKED;
	change->way = advice == MADV_REMOVE ? VAULT_COPY : VAULT_SHARE;
	if (change->discards || advice == MADV_REMOVE)
		change->dropped[0] = pages;
}

static void foresee_mremap(const unsigned long *arguments, struct memory_change *change)
{
	struct span old = pages_at(arguments[0], arguments[1]);

	change->moved = pages_at(old.start, min_u64(arguments[1], arguments[2]));
	change->dropped[0] = (struct span){ change->moved.end, old.end };
	if (arguments[3] & MREMAP_FIXED)
		change->dropped[1] = pages_at(arguments[4], arguments[2]);
}

static struct span segment_to_attach(int id, uintptr_t address, int flags)
{
	struct shmid_ds segment;

	if (!(flags & SHM_REMAP) || raw_syscall(SYS_shmctl, id, IPC_STAT, &segment) < 0)
		return (struct span){ 0 };
	return pages_at(flags & SHM_RND ? address & -(uintptr_t)SHMLBA : address,
			segment.shm_segsz);
}

/* mprotect() or madvise() may have cut the segment into several mappings. */
static struct span segment_to_detach(uintptr_t address)
{
	struct span pages = { address, address };
	struct mapping first, next;

	if (maps_find(address, &first) || !first.backing.shared)
		return pages;
	while (!maps_find(pages.end, &next) && backing_equal(&next.backing, &first.backing))
		pages.end = next.end;
	return pages;
}

/* Returns false for a call that takes no pages from any address. */
static bool foresee(const struct system_call *call, struct memory_change *change)
{
	const unsigned long *arguments = call->arguments;
	struct span pages = pages_at(arguments[0], arguments[1]);

	switch (call->number) {
	case SYS_munmap:
		*change = (struct memory_change){ .call = "munmap",
						  .dropped = { pages },
						  .way = arguments[1] < LONGEST_SURE_UNMAP
								 ? VAULT_TAKE
								 : VAULT_SHARE };
		return true;
	case SYS_mmap:
		*change = (struct memory_change){ .call = "mmap", .dropped = { pages } };
		return arguments[3] & MAP_FIXED;
	case SYS_madvise:
		*change = (struct memory_change){ .call = "madvise" };
		foresee_madvise(pages, (int)arguments[2], change);
		return !span_is_empty(change->dropped[0]);
	case SYS_mremap:
		*change = (struct memory_change){ .call = "mremap" };
		foresee_mremap(arguments, change);
		return true;
	case SYS_brk:
		pages.start = page_end(arguments[0]);
		pages.end = page_end(enter_kernel(&(struct system_call){ .number = SYS_brk }));
		*change = (struct memory_change){ .call = "brk", .dropped = { pages } };
		return arguments[0];
	case SYS_shmat:
		pages = segment_to_attach((int)arguments[0], arguments[1], (int)arguments[2]);
		*change = (struct memory_change){ .call = "shmat", .dropped = { pages } };
		return true;
	case SYS_shmdt:
		pages = segment_to_detach(arguments[0]);
		*change = (struct memory_change){ .call = "shmdt", .dropped = { pages } };
		return true;
	default:
		return false;
	}
}

static bool took_effect(const struct system_call *call, long result)
{
	if (call->number == SYS_brk)
		return (unsigned long)result == call->arguments[0];
	/* madvise() reports a hole in the range, but acts on the rest. */
	return !is_error(result) || (call->number == SYS_madvise && result == -ENOMEM);
}

static long run(const struct system_call *call)
{
	struct memory_change change;
	int saved_errno = errno;
	bool concerns_regions = foresee(call, &change) && pins_begin_change(&change);
	long result = enter_kernel(call);

	if (concerns_regions)
		pins_end_change(&change, took_effect(call, result), result);
	errno = is_error(result) ? (int)-result : saved_errno;
	return is_error(result) ? -1 : result;
}

#define RUN(number, ...) run(&(struct system_call){ number, { __VA_ARGS__ } })

static long hook_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	return RUN(number, a, b, c, d, e, f);
}

static long hook_munmap(uintptr_t address, size_t length)
{
	return RUN(SYS_munmap, address, length);
}

static long hook_mmap(uintptr_t address, size_t length, int protection, int flags, int fd,
		      off_t offset)
{
	return RUN(SYS_mmap, address, length, protection, (unsigned int)flags, fd, offset);
}

static long hook_madvise(uintptr_t address, size_t length, int advice)
{
	return RUN(SYS_madvise, address, length, advice);
}

/* The caller need give the last argument only with a flag that uses it. */
static long hook_mremap(uintptr_t address, size_t old_length, size_t length, int flags,
			uintptr_t to)
{
	return RUN(SYS_mremap, address, old_length, length, flags,
		   flags & ~MREMAP_MAYMOVE ? to : 0);
}

static long hook_brk(uintptr_t end)
{
	uintptr_t reached = RUN(SYS_brk, end);

	__curbrk = u64_to_pointer(reached);
	if (reached >= end)
		return 0;
	errno = ENOMEM;
	return -1;
}

static long hook_shmat(int id, uintptr_t address, int flags)
{
	return RUN(SYS_shmat, id, address, flags);
}

static long hook_shmdt(uintptr_t address)
{
	return RUN(SYS_shmdt, address);
}

static struct hook {
	const char *name;
	const void *replacement;
	void *function; /* NULL if it cannot be patched */
} hooks[] = {
	{ "syscall", hook_syscall, NULL }, { "munmap", hook_munmap, NULL },
	{ "mmap", hook_mmap, NULL },	   { "madvise", hook_madvise, NULL },
	{ "mremap", hook_mremap, NULL },   { "brk", hook_brk, NULL },
	{ "shmat", hook_shmat, NULL },	   { "shmdt", hook_shmdt, NULL },
};

/* Through libc's handle, since another preload may have functions of the same names. */
static void find_functions(void)
{
	void *libc = dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD);

	for (struct hook *hook = hooks; libc && hook < hooks + ARRAY_SIZE(hooks); hook++)
		hook->function = dlsym(libc, hook->name);
}

void hooks_install(void)
{
	static bool sought;

	if (!exchange(&sought, true))
		find_functions();
	for (struct hook *hook = hooks; hook < hooks + ARRAY_SIZE(hooks); hook++) {
		int error;

		if (!hook->function || patch_is_present(hook->function))
			continue;
		error = patch_divert(hook->function, hook->replacement);
		if (!error)
			continue;
		hook->function = NULL;
		log_warn(
			"cannot patch libc's %s (%s), so a region will follow whatever is mapped at its address; let this process make its code writable",
			hook->name, strerror(-error));
	}
}

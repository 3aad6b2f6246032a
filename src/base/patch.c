#include "base/patch.h"

#include <sys/mman.h>

#include "base/fd.h"
#include "base/maps.h"

#define FAR_JUMP_SIZE 16

#if defined(__x86_64__)
#define REACH (2047 * MIB)

static uint64_t with_near_jump(uint64_t code, intptr_t distance)
{
	return code >> 40 << 40 | (uint64_t)(uint32_t)(distance - 5) << 8 | 0xe9;
}

/* jmp *2(%rip), and two bytes of padding */
#define JUMP_TO_NEXT_WORD 0xcccc0000000225ffULL

bool patch_is_present(const void *function)
{
	static const uint8_t endbr64[] = { 0xf3, 0x0f, 0x1e, 0xfa };
	const uint8_t *code = function;

	if (!memcmp(code, endbr64, sizeof(endbr64)))
		code += sizeof(endbr64);
	/* A jmp, or the movabs that loads its target. */
	return code[0] == 0xe9 || code[0] == 0xeb || (code[0] == 0xff && code[1] == 0x25) ||
	       ((code[0] & 0xfe) == 0x48 && (code[1] & 0xf8) == 0xb8);
}
#elif defined(__aarch64__)
#define REACH (127 * MIB)
#define BRANCH 0x14000000U
#define BRANCH_OFFSET 0x03ffffffU

static uint64_t with_near_jump(uint64_t code, intptr_t distance)
{
	return code >> 32 << 32 | BRANCH | (distance / 4 & BRANCH_OFFSET);
}

/* ldr x16, .+8; br x16 */
#define JUMP_TO_NEXT_WORD 0xd61f020058000050ULL

bool patch_is_present(const void *function)
{
	const uint32_t *code = function;

	/* A br follows the moves that load its target. */
	for (int i = 0; i < 6; i++)
		if ((code[i] & 0xfffffc1f) == 0xd61f0000)
			return true;
	return (code[0] & ~BRANCH_OFFSET) == BRANCH;
}
#endif

#ifdef REACH
static bool is_within_reach(uintptr_t from, uintptr_t to)
{
	return max_u64(from, to) - min_u64(from, to) < REACH;
}

struct gap_search {
	uintptr_t near, previous_end, found;
};

static bool find_gap(const struct mapping *mapping, void *context)
{
	struct gap_search *search = context;
	uintptr_t page = mapping->start - getpagesize();

	if (page >= search->previous_end && is_within_reach(search->near, page))
		search->found = page;
	search->previous_end = mapping->end;
	return !search->found;
}

static int protect(void *code, size_t length, int protection)
{
	uintptr_t page = (uintptr_t)code & -(uintptr_t)getpagesize();

	return (int)raw_syscall(SYS_mprotect, page, (uintptr_t)code + length - page, protection);
}

/* Returns the address of a jump to the target that is within reach of `near`, or 0. */
static uintptr_t make_far_jump(uintptr_t near, uintptr_t target)
{
	struct gap_search search = { .near = near };
	uint64_t *code;
	long page;

	maps_visit(find_gap, &search);
	page = raw_syscall(SYS_mmap, search.found, (size_t)FAR_JUMP_SIZE, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);
	if (page < 0)
		return 0;
	code = u64_to_pointer(page);
	code[0] = JUMP_TO_NEXT_WORD;
	code[1] = target;
	__builtin___clear_cache((char *)code, (char *)code + FAR_JUMP_SIZE);
	if (is_within_reach(near, page) && !protect(code, FAR_JUMP_SIZE, PROT_READ | PROT_EXEC))
		return page;
	raw_syscall(SYS_munmap, page, (size_t)FAR_JUMP_SIZE);
	return 0;
}

/* Other threads may be calling the function, so one store changes it, and it stays executable. */
int patch_divert(void *function, const void *replacement)
{
	uintptr_t entry = (uintptr_t)function, target = (uintptr_t)replacement;
	uint64_t code;
	int error;

	if (!is_within_reach(entry, target) && !(target = make_far_jump(entry, target)))
		return -ENOMEM;
	error = protect(function, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC);
	if (error)
		return error;
	memcpy(&code, function, sizeof(code));
	code = with_near_jump(code, (intptr_t)(target - entry));
	memcpy(function, &code, sizeof(code));
	__builtin___clear_cache(function, (char *)function + sizeof(code));
	return protect(function, sizeof(code), PROT_READ | PROT_EXEC);
}
#else
bool patch_is_present(const void *function)
{
	return false;
}

int patch_divert(void *function, const void *replacement)
{
	return -ENOTSUP;
}
#endif

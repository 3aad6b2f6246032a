/*
 * Unwinding takes microseconds, so each stack is unwound once, and remembered together with the
 * place of each return address. A later call at the same depth has the same stack if those places
 * still hold those addresses.
 */
#include "base/stack.h"

#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <unwind.h>

#include "base/memory.h"
#include "base/random.h"

#define MAX_STACKS (1 << 18)
#define BUCKETS (1 << 12)
#define MAX_FRAME_WORDS (1 << 17)
/* These functions read other functions' frames. */
#define UNCHECKED __attribute__((no_sanitize("address", "thread")))

struct stack {
	struct stack *next; /* in its bucket */
	const uintptr_t *base;
	uint32_t depth;
	struct frame {
		uintptr_t address;	/* that the frame's callee returns to */
		const uintptr_t *place; /* where that is kept; NULL if not as it is */
	} frames[STACK_DEPTH];
};

static struct store {
	uint32_t used;
	struct stack *buckets[BUCKETS];
	struct stack stacks[MAX_STACKS];
} * store;

struct unwinding {
	struct stack *stack;
	const uintptr_t *searched; /* the stack below this belongs to earlier frames */
};

static void create_store(void)
{
	store_release(&store, memory_reserve(sizeof(*store)));
}

/* From the top down, since a frame's unused words may hold old copies of the address. */
static UNCHECKED const uintptr_t *find_place(uintptr_t address, const uintptr_t *bottom,
					     const uintptr_t *top)
{
	if (top < bottom || top - bottom > MAX_FRAME_WORDS) /* a signal has changed stacks */
		return NULL;
	while (top-- > bottom)
		if (*top == address)
			return top;
	return NULL;
}

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *argument)
{
	struct unwinding *unwinding = argument;
	struct stack *stack = unwinding->stack;
	const uintptr_t *top = u64_to_pointer(_Unwind_GetCFA(context));
	uintptr_t address = _Unwind_GetIP(context);

	if (!address || stack->depth == STACK_DEPTH)
		return _URC_END_OF_STACK;
	if (top <= stack->base && !stack->depth) /* this file's own frames */
		return _URC_NO_REASON;
	stack->frames[stack->depth++] =
		(struct frame){ address, find_place(address, unwinding->searched, top) };
	unwinding->searched = top;
	return _URC_NO_REASON;
}

static COLD struct stack *remember(struct stack **bucket, const uintptr_t *base)
{
	struct stack *stack;
	uint32_t index;

	if (load_relaxed(&store->used) >= MAX_STACKS ||
	    (index = fetch_add(&store->used, 1)) >= MAX_STACKS)
		return NULL;
	stack = &store->stacks[index];
	stack->base = base;
	_Unwind_Backtrace(add_frame, &(struct unwinding){ stack, base });
	stack->next = load_relaxed(bucket);
	while (!__atomic_compare_exchange_n(bucket, &stack->next, stack, true, __ATOMIC_RELEASE,
					    __ATOMIC_RELAXED))
		;
	return stack;
}

static UNCHECKED bool is_current(const struct stack *stack)
{
	for (const struct frame *frame = stack->frames; frame < stack->frames + stack->depth;
	     frame++)
		if (frame->place && *frame->place != frame->address)
			return false;
	return true;
}

const struct stack *stack_here(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	const uintptr_t *base = __builtin_frame_address(0);
	const struct stack *stack;
	struct stack **bucket;

	if (unlikely(!load_acquire(&store)) && (pthread_once(&once, create_store), !store))
		return NULL;
	bucket = &store->buckets[mix_bits((uintptr_t)base) % BUCKETS];
	stack = load_acquire(bucket);
	while (stack && !(stack->base == base && is_current(stack)))
		stack = stack->next;
	if (!stack)
		stack = remember(bucket, base);
	__asm__ volatile(""); /* no tail call: this frame must be there to be unwound */
	return stack;
}

struct module {
	uintptr_t address; /* that is looked for */
	uintptr_t bias;
	const char *name; /* NULL if no file is mapped there, and empty for the program */
};

static int match_module(struct dl_phdr_info *info, size_t size, void *argument)
{
	struct module *module = argument;

	for (const ElfW(Phdr) *segment = info->dlpi_phdr;
	     segment < info->dlpi_phdr + info->dlpi_phnum; segment++) {
		if (segment->p_type == PT_LOAD &&
		    module->address - info->dlpi_addr - segment->p_vaddr < segment->p_memsz) {
			module->bias = info->dlpi_addr;
			module->name = info->dlpi_name;
		}
	}
	return module->name != NULL;
}

/* dladdr() would wait for any dlopen(), whose constructors may wait for a lock of our caller's. */
static struct module module_of(uintptr_t address)
{
	struct module module = { .address = address };

	dl_iterate_phdr(match_module, &module);
	return module;
}

const char *stack_module_at(const void *address)
{
	return module_of((uintptr_t)address).name;
}

/* Emulators answer only for the first, which is gone once the main thread has ended. */
static long read_program_path(char path[PATH_MAX])
{
	long length = raw_syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", path, PATH_MAX - 1);

	return length > 0 ? length
			  : raw_syscall(SYS_readlinkat, AT_FDCWD, "/proc/thread-self/exe", path,
					PATH_MAX - 1);
}

/* The reader may be in another directory. */
static const char *full_path(const char *name, char path[PATH_MAX])
{
	long length;

	if (*name == '/')
		return name;
	if (*name)
		length = raw_syscall(SYS_getcwd, path, PATH_MAX) - 1;
	else
		length = read_program_path(path);
	length = length < 0 ? 0 : length;
	snprintf(path + length, PATH_MAX - length, "%s%s", *name ? "/" : "", name);
	return path;
}

void stack_describe(const struct stack *stack, char text[STACK_TEXT_SIZE])
{
	struct module ours = module_of((uintptr_t)stack_describe);
	char path[PATH_MAX];
	size_t used = 0;

	for (uint32_t i = 0; stack && i < stack->depth; i++) {
		struct module module = module_of(stack->frames[i].address - 1);
		size_t length;

		if (!module.name || (module.name == ours.name && *ours.name))
			continue;
		length = snprintf(text + used, STACK_TEXT_SIZE - used, "%s+0x%lx\n",
				  full_path(module.name, path),
				  (unsigned long)(module.address - module.bias));
		if (length >= STACK_TEXT_SIZE - used)
			break;
		used += length;
	}
	text[used] = '\0';
}

bool stack_passes_through(const struct stack *stack, const char *name)
{
	for (uint32_t i = 0; stack && i < stack->depth; i++) {
		struct module module = module_of(stack->frames[i].address - 1);

		if (module.name && strstr(module.name, name))
			return true;
	}
	return false;
}

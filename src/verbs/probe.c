#include "verbs/probe.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "base/util.h"

#define PRIVATE_DEVICE_WORDS 16
#define TAKES_OPTIONAL_ACCESS 1 /* IB_UVERBS_CORE_SUPPORT_OPTIONAL_MR_ACCESS */

typedef struct ibv_mr *reg_mr_fn(struct ibv_pd *pd, void *address, size_t length, uint64_t iova,
				 unsigned int access);
typedef struct ibv_mr *reg_dmabuf_mr_fn(struct ibv_pd *pd, uint64_t offset, size_t length,
					uint64_t iova, int fd, int access);
typedef int ece_fn(struct ibv_qp *qp, struct ibv_ece *ece);
typedef void caller_fn(void *verb, struct ibv_context *context);

/* What the stub that ran last has to say, or -1. The process's lock serialises its users. */
static int answer;

void *probe_find_verb(const char *name)
{
	void *library = dlopen("libibverbs.so.1", RTLD_LAZY | RTLD_NOLOAD);
	void *verb = library ? dlsym(library, name) : NULL;

	if (library)
		dlclose(library);
	if (!verb)
		dlerror(); /* the program must not find our failure there */
	return verb;
}

static void *answer_zero(void)
{
	answer = 0;
	return NULL;
}

static void *answer_one(void)
{
	answer = 1;
	return NULL;
}

static void call_reg_dmabuf_mr(void *verb, struct ibv_context *context)
{
	((reg_dmabuf_mr_fn *)verb)(&(struct ibv_pd){ .context = context }, 0, 0, 0, -1, 0);
}

static void call_ece(void *verb, struct ibv_context *context)
{
	((ece_fn *)verb)(&(struct ibv_qp){ .context = context },
			 &(struct ibv_ece){ .vendor_id = 1 });
}

/* In each round, every slot holds a stub that tells one bit of the slot's number. */
static int find_slot(set_ops_fn *set_ops, const struct scratch *scratch, const char *name,
		     caller_fn *call)
{
	void *verb = probe_find_verb(name), *table[MAX_SLOTS];
	int found = 0;

	if (!verb)
		return -1;
	for (int bit = 0; bit < SLOT_BITS; bit++) {
		for (int slot = 0; slot < MAX_SLOTS; slot++)
			table[slot] = slot >> bit & 1 ? answer_one : answer_zero;
		set_ops(scratch->start, table);
		answer = -1;
		call(verb, &scratch->context->context);
		if (answer < 0)
			return -1;
		found |= answer << bit;
	}
	return found;
}

void probe_slots(set_ops_fn *set_ops, size_t offset, struct slots *slots)
{
	struct scratch scratch;

	if (scratch_create(offset, &scratch))
		return;
	slots->reg_dmabuf_mr =
		find_slot(set_ops, &scratch, "ibv_reg_dmabuf_mr", call_reg_dmabuf_mr);
	slots->query_ece = find_slot(set_ops, &scratch, "ibv_query_ece", call_ece);
	slots->set_ece = find_slot(set_ops, &scratch, "ibv_set_ece", call_ece);
	free(scratch.memory);
}

static struct ibv_mr *answer_whether_relaxed(struct ibv_pd *pd, void *address, size_t length,
					     uint64_t iova, unsigned int access)
{
	answer = !!(access & IBV_ACCESS_RELAXED_ORDERING);
	return NULL;
}

/* With IBV_ACCESS_ON_DEMAND, libibverbs leaves the range alone. */
static bool flag_survives(reg_mr_fn *reg_mr, struct ibv_context *context, int word)
{
	struct {
		struct ibv_device device;
		uint64_t words[PRIVATE_DEVICE_WORDS];
	} device = { 0 };

	if (word >= 0)
		device.words[word] = TAKES_OPTIONAL_ACCESS;
	context->device = &device.device;
	answer = -1;
	reg_mr(&(struct ibv_pd){ .context = context }, NULL, 0, 0,
	       IBV_ACCESS_ON_DEMAND | IBV_ACCESS_RELAXED_ORDERING);
	context->device = NULL;
	return answer == 1;
}

/* Returns -1 if no word does it, or if none is needed. */
static int find_support_word(reg_mr_fn *reg_mr, struct ibv_context *context)
{
	if (flag_survives(reg_mr, context, -1))
		return -1;
	for (int word = 0; word < PRIVATE_DEVICE_WORDS; word++)
		if (flag_survives(reg_mr, context, word))
			return word;
	return -1;
}

void probe_allow_optional_access(set_ops_fn *set_ops, size_t offset, const struct slots *slots,
				 struct ibv_device *device)
{
	reg_mr_fn *reg_mr = probe_find_verb("ibv_reg_mr_iova2");
	void *table[MAX_SLOTS] = { 0 };
	struct scratch scratch;
	uint64_t *words = (uint64_t *)(device + 1);
	int word;

	if (!reg_mr || slots->reg_mr < 0 || scratch_create(offset, &scratch))
		return;
	table[slots->reg_mr] = answer_whether_relaxed;
	set_ops(scratch.start, table);
	word = find_support_word(reg_mr, &scratch.context->context);
	if (word >= 0 && !(words[word] & TAKES_OPTIONAL_ACCESS))
		words[word] |= TAKES_OPTIONAL_ACCESS;
	free(scratch.memory);
}

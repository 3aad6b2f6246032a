#include "verbs/regions.h"

#include <stdlib.h>

#include "objects/prefetch.h"
#include "objects/special_mr.h"
#include "verbs/device_memory.h"

/* libibverbs' struct verbs_mr, with room to grow. The provider's ibv_dereg_mr() frees it. */
struct mr_shell {
	struct ibv_mr mr;
	enum {
		PLAIN_MR,
		NULL_MR,
		DMABUF_MR = 3
	} type; /* libibverbs takes only a plain one's address for memory */
	int access;
	uint64_t spare[8];
};

static struct ibv_mr *end_registration(struct verb_call *verb, struct mr_shell *shell,
				       struct ibv_pd *pd, const struct key_object *region)
{
	if (!verb->error && region) {
		uint32_t key = region->entry->key;

		shell->access = (int)region->entry->access;
		shell->mr = (struct ibv_mr){ .context = pd->context,
					     .pd = pd,
					     .length = region->entry->length,
					     .handle = region->object.handle,
					     .lkey = key,
					     .rkey = shell->type == NULL_MR ? 0 : key };
	}
	return verb_end_creation(verb, shell);
}

static struct mr_shell *new_shell(struct verb_call *verb, int type)
{
	struct mr_shell *shell = calloc(1, sizeof(*shell));

	if (shell)
		shell->type = type;
	else if (!verb->error)
		verb->error = -ENOMEM;
	return shell;
}

static struct ibv_mr *alloc_null_mr(struct ibv_pd *pd_shell)
{
	struct verb_call verb = verb_begin(pd_shell->context, FEATURE_NULL_MR);
	struct mr_shell *shell = new_shell(&verb, NULL_MR);
	struct object *pd = verb_find(&verb, pd_shell->handle, OBJECT_PD);
	struct key_object *region = NULL;

	if (pd)
		verb.error = null_mr_create(pd, &region);
	return end_registration(&verb, shell, pd_shell, region);
}

static struct ibv_mr *reg_dmabuf_mr(struct ibv_pd *pd_shell, uint64_t offset, size_t length,
				    uint64_t iova, int fd, int access)
{
	struct verb_call verb = verb_begin(pd_shell->context, FEATURE_DMA_BUF);
	struct mr_shell *shell = new_shell(&verb, DMABUF_MR);
	struct object *pd = verb_find(&verb, pd_shell->handle, OBJECT_PD);
	struct key_object *region = NULL;

	if (pd)
		verb.error = dmabuf_mr_create(
			pd, fd, &(struct region_request){ offset, length, iova, access }, &region);
	return end_registration(&verb, shell, pd_shell, region);
}

static struct ibv_mr *reg_dm_mr(struct ibv_pd *pd_shell, struct ibv_dm *dm_shell, uint64_t offset,
				size_t length, unsigned int access)
{
	struct verb_call verb = verb_begin(pd_shell->context, FEATURE_DEVICE_MEMORY);
	struct mr_shell *shell = new_shell(&verb, DMABUF_MR);
	struct object *pd = verb_find(&verb, pd_shell->handle, OBJECT_PD);
	struct dm_object *dm = verb_find(&verb, verbs_dm_handle(dm_shell), OBJECT_DM);
	struct key_object *region = NULL;

	if (dm)
		verb.error = dm_mr_create(
			pd, dm, &(struct region_request){ offset, length, 0, access }, &region);
	return end_registration(&verb, shell, pd_shell, region);
}

/* The provider has made this shell, so it may end at `access`. */
static int rereg_mr(struct mr_shell *shell, int flags, struct ibv_pd *pd_shell, void *address,
		    size_t length, int access)
{
	struct verb_call verb = verb_begin(shell->mr.context, FEATURE_REREG_MR);
	struct key_object *region = verb_find(&verb, shell->mr.handle, OBJECT_MR);
	struct region_request request = { (uintptr_t)address, length, (uintptr_t)address, access };
	struct object *pd = NULL;

	if (flags & IBV_REREG_MR_CHANGE_PD)
		pd = verb_find(&verb, pd_shell ? pd_shell->handle : 0, OBJECT_PD);
	if (!verb.error) {
		object_announce_end(&region->object);
		verb.error = mr_change(region, flags, pd, &request);
	}
	return verb_end(&verb);
}

static int advise_mr(struct ibv_pd *pd_shell, enum ibv_advise_mr_advice advice, uint32_t flags,
		     struct ibv_sge *sges, uint32_t count)
{
	struct verb_call verb = verb_begin(pd_shell->context, FEATURE_ON_DEMAND);
	struct object *pd = verb_find(&verb, pd_shell->handle, OBJECT_PD);
	struct iovec *ranges = calloc(max_u64(count, 1), sizeof(*ranges));
	struct context *context = verb.context;

	if (pd && advice > IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT)
		verb.error = -EOPNOTSUPP;
	else if (pd && (flags & ~IBV_ADVISE_MR_FLAG_FLUSH || !count || !sges))
		verb.error = refuse(EINVAL,
				    "%s: ibv_advise_mr needs a scatter list, and has only one flag",
				    context->device->name);
	else if (pd)
		verb.error = ranges ? prefetch_resolve(pd, advice, sges, count, ranges) : -ENOMEM;
	if (!verb_end(&verb)) {
		int error = prefetch_pages(context, advice, ranges, count);

		/* Without that flag an adapter pages in later, and nobody hears of a failure. */
		verb.error = flags & IBV_ADVISE_MR_FLAG_FLUSH ? error : 0;
	}
	free(ranges);
	return verb_end(&verb);
}

void install_region_verbs(const struct extension_site *site)
{
	site->context->alloc_null_mr = alloc_null_mr;
	site->context->reg_dm_mr = reg_dm_mr;
	site->context->advise_mr = advise_mr;
	site_fill_slot(site, site->slots->reg_dmabuf_mr, reg_dmabuf_mr);
	site_fill_slot(site, site->slots->rereg_mr, rereg_mr);
}

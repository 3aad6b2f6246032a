#include "verbs/device_memory.h"

#include <stdlib.h>

#include "base/guard.h"
#include "objects/dm.h"
#include "verbs/lookup.h"

#define MAX_LOG_ALIGNMENT 12 /* each allocation starts a page */

struct dm_shell {
	struct ibv_dm dm; /* its own handle is for importing, which we lack */
	uint32_t handle;
	bool owns_context;
};

uint32_t verbs_dm_handle(const struct ibv_dm *shell)
{
	return ((const struct dm_shell *)shell)->handle;
}

static int locate(struct ibv_dm *shell, uint64_t offset, size_t length, void **place)
{
	const struct dm_object *dm = verbs_lookup(shell, verbs_dm_handle(shell));

	return dm ? dm_locate(dm, offset, length, place) : -verbs_refuse_inherited();
}

static int memcpy_to_dm(struct ibv_dm *shell, uint64_t offset, const void *from, size_t length)
{
	void *place = NULL;
	int error = locate(shell, offset, length, &place);

	return -(error ? error : guard_copy(place, from, length));
}

static int memcpy_from_dm(void *to, struct ibv_dm *shell, uint64_t offset, size_t length)
{
	void *place = NULL;
	int error = locate(shell, offset, length, &place);

	return -(error ? error : guard_copy(to, place, length));
}

static void fill_shell(struct dm_shell *shell, struct ibv_context *context, struct dm_object *dm)
{
	shell->dm = (struct ibv_dm){ .context = context,
				     .memcpy_to_dm = memcpy_to_dm,
				     .memcpy_from_dm = memcpy_from_dm };
	shell->handle = dm->object.handle;
	dm->object.async.element = (uintptr_t)shell;
}

static struct ibv_dm *alloc_in(struct ibv_context *context, const struct ibv_alloc_dm_attr *attr)
{
	struct verb_call verb = verb_begin(context, FEATURE_DEVICE_MEMORY);
	struct dm_shell *shell = calloc(1, sizeof(*shell));
	struct dm_object *dm = NULL;

	if (verb.error)
		return verb_end_creation(&verb, shell);
	if (attr->comp_mask || attr->log_align_req > MAX_LOG_ALIGNMENT)
		verb.error = refuse(
			EINVAL,
			"%s: device memory needs comp_mask 0, and log_align_req of at most %d",
			verb.context->device->name, MAX_LOG_ALIGNMENT);
	else
		verb.error = shell ? dm_create(verb.context, attr->length, &dm) : -ENOMEM;
	if (dm)
		fill_shell(shell, context, dm);
	return verb_end_creation(&verb, shell);
}

/* It needs no other object, so a forked child can have it by opening the device for itself. */
static struct ibv_dm *alloc_in_child(struct ibv_context *inherited,
				     const struct ibv_alloc_dm_attr *attr)
{
	struct ibv_context *context = verbs_open_again(inherited);
	struct ibv_dm *dm = context ? alloc_in(context, attr) : NULL;

	if (dm)
		((struct dm_shell *)dm)->owns_context = true;
	else if (context)
		verbs_close_again(context);
	return dm;
}

static struct ibv_dm *alloc_dm(struct ibv_context *context, struct ibv_alloc_dm_attr *attr)
{
	return installation_peek(context) ? alloc_in(context, attr) : alloc_in_child(context, attr);
}

static int free_dm(struct ibv_dm *dm)
{
	struct dm_shell shell = *(struct dm_shell *)dm;
	int error = verb_destroy(dm->context, shell.handle, OBJECT_DM, dm);

	if (!error && shell.owns_context)
		verbs_close_again(shell.dm.context);
	return error;
}

void install_device_memory_verbs(const struct extension_site *site)
{
	site->context->alloc_dm = alloc_dm;
	site->context->free_dm = free_dm;
}

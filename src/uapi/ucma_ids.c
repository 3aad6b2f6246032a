#include "uapi/ucma_ids.h"

#include <search.h>
#include <stdlib.h>

#include "base/log.h"

static int compare_handles(const void *a, const void *b)
{
	uint32_t first = ((const struct ucma_id *)a)->record.handle;
	uint32_t second = ((const struct ucma_id *)b)->record.handle;

	return (first > second) - (first < second);
}

void ucma_ids_init(struct ucma_ids *ids)
{
	ids->by_handle = NULL;
	list_init(&ids->on_device);
}

void ucma_ids_free(struct ucma_ids *ids)
{
	tdestroy(ids->by_handle, free);
	ucma_ids_init(ids);
}

struct ucma_id *ucma_ids_find(const struct ucma_ids *ids, uint32_t handle)
{
	struct ucma_id **found = tfind(&(struct ucma_id){ .record.handle = handle },
				       &ids->by_handle, compare_handles);

	return found ? *found : NULL;
}

static struct ucma_id *add(struct ucma_ids *ids, uint32_t handle)
{
	struct ucma_id *id = calloc(1, sizeof(*id));

	if (id)
		id->record.handle = handle;
	if (id && tsearch(id, &ids->by_handle, compare_handles))
		return id;
	free(id);
	log_warn("out of memory: an rdma_cm identifier may miss DEVICE_REMOVAL; raise `ulimit -v`");
	return NULL;
}

void ucma_ids_update(struct ucma_ids *ids, const struct cm_id_record *record)
{
	struct ucma_id *id = ucma_ids_find(ids, record->handle);

	if (!id && !(id = add(ids, record->handle)))
		return;
	id->record = *record;
	if (record->has_device)
		list_append(&ids->on_device, &id->node);
	else
		list_remove(&id->node);
}

void ucma_ids_forget(struct ucma_ids *ids, uint32_t handle)
{
	struct ucma_id *id = ucma_ids_find(ids, handle);

	if (!id)
		return;
	list_remove(&id->node);
	tdelete(id, &ids->by_handle, compare_handles);
	free(id);
}

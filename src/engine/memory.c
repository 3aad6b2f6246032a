/* Protection domains, memory regions and memory windows. */
#include "base/maps.h"
#include "base/random.h"
#include "engine/lane.h"
#include "transport/window.h"

#define WRITING_ACCESS (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)
#define KNOWN_ACCESS                                                                             \
	(IBV_ACCESS_LOCAL_WRITE | WRITING_ACCESS | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_MW_BIND | \
	 IBV_ACCESS_ZERO_BASED | IBV_ACCESS_ON_DEMAND | IBV_ACCESS_HUGETLB |                     \
	 IBV_ACCESS_OPTIONAL_RANGE)
#define MAX_KEYS (KEY_SLOTS / 8 * 7) /* so that a free slot is soon found by chance */

int pd_create(struct context *context, struct object **pd)
{
	int error = object_create(context, NULL, (struct claim){ .resource = RESOURCE_PD },
				  sizeof(**pd), (void **)pd);

	if (!error)
		object_publish(*pd);
	return error;
}

static int create_key(struct object *pd, struct claim claim, struct key_entry *entry,
		      struct key_object **result)
{
	struct process *process = pd->context->process;
	struct key_table *keys = &process->file->keys;
	struct key_object *object;
	uint32_t index;
	int error;

	if (!process->free_key_count && process->keys_used == MAX_KEYS)
		return refuse(
			ENOMEM,
			"this process has %d memory keys, the most that one can; release some",
			MAX_KEYS);
	error = object_create(pd->context, pd, claim, sizeof(*object), (void **)&object);
	if (error)
		return error;
	index = process->free_key_count ? process->free_keys[--process->free_key_count]
					: ++process->keys_used;
	/* Programs use 0 and all ones to mean no key. */
	do
		entry->key = random_u64();
	while (keys->slots[key_slot(entry->key)] || !key_slot(entry->key) ||
	       !~(entry->key | KEY_TAG_MASK));
	entry->pd = pd->handle;
	object->entry = &keys->entries[index];
	*object->entry = *entry;
	store_release(&keys->slots[key_slot(entry->key)], index);
	object_publish(&object->object);
	object_summary(&object->object)->key = entry->key;
	object_summary(&object->object)->size = entry->length;
	*result = object;
	return 0;
}

static bool is_implicit(const struct region_request *request)
{
	return request->access & IBV_ACCESS_ON_DEMAND && !request->address &&
	       request->length == UINT64_MAX;
}

static int check_region(const char *device, const struct region_request *request)
{
	unsigned long long address = request->address, length = request->length;
	int error;

	if (request->access & ~KNOWN_ACCESS)
		return refuse(
			EINVAL,
			"%s: cannot register memory with unknown access flags 0x%x; see ibv_reg_mr(3)",
			device, request->access & ~KNOWN_ACCESS);
	if (request->access & WRITING_ACCESS && !(request->access & IBV_ACCESS_LOCAL_WRITE))
		return refuse(
			EINVAL,
			"%s: bad access flags: remote write and remote atomic access need IBV_ACCESS_LOCAL_WRITE too; add it",
			device);
	if (!length || address + length < address || request->iova + length < request->iova)
		return refuse(
			EINVAL,
			"%s: cannot register %llu bytes at 0x%llx; give a range that is not empty and does not wrap",
			device, length, address);
	if ((address ^ request->iova) % sysconf(_SC_PAGESIZE))
		return refuse(
			EINVAL,
			"%s: the iova and the address 0x%llx differ within a page; give both the same page offset",
			device, address);
	if (request->access & IBV_ACCESS_ON_DEMAND)
		return 0;
	error = maps_check_range(address, length,
				 request->access & (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND));
	if (error)
		return refuse(
			EFAULT,
			"%s: cannot register %llu bytes at 0x%llx: some of the range is %s; check the address and length, or use IBV_ACCESS_ON_DEMAND",
			device, length, address,
			error == -EACCES ? "protected against that access" : "not mapped");
	return 0;
}

int mr_create(struct object *pd, const struct region_request *request, struct key_object **mr)
{
	/* An on-demand region can be as large as the address space, and adapters pin none of it. */
	uint64_t bytes = request->access & IBV_ACCESS_ON_DEMAND ? 0 : request->length;
	int error = check_region(pd->context->device->name, request);

	if (error)
		return error;
	if (is_implicit(request) && request->access & IBV_ACCESS_HUGETLB)
		return -EINVAL;
	return create_key(pd, (struct claim){ RESOURCE_MR, RESOURCE_MEMORY, bytes },
			  &(struct key_entry){ .kind = KEY_MR,
					       .valid = true,
					       .access = request->access,
					       .iova = request->access & IBV_ACCESS_ZERO_BASED
							       ? 0
							       : request->iova,
					       .length = request->length,
					       .address = request->address },
			  mr);
}

int mw_create(struct object *pd, enum ibv_mw_type type, struct key_object **mw)
{
	if (type != IBV_MW_TYPE_1 && type != IBV_MW_TYPE_2)
		return -EINVAL;
	return create_key(pd, (struct claim){ .resource = RESOURCE_MW },
			  &(struct key_entry){ .kind = type == IBV_MW_TYPE_1 ? KEY_MW_TYPE_1
									     : KEY_MW_TYPE_2 },
			  mw);
}

int key_release(struct key_object *object)
{
	struct process *process = object->object.context->process;
	struct key_table *keys = &process->file->keys;
	struct key_entry *entry = object->entry;
	bool busy;

	spin_lock(&process->binding_lock);
	busy = entry->windows;
	if (entry->kind != KEY_MR)
		window_unbind(keys, entry);
	if (!busy)
		store_release(&keys->slots[key_slot(entry->key)], 0);
	spin_unlock(&process->binding_lock);
	if (busy)
		return -EBUSY;
	/* No write may land once the program has the memory back. */
	lanes_quiesce(process);
	process->free_keys[process->free_key_count++] = entry - keys->entries;
	return 0;
}

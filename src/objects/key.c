#include "objects/key.h"

#include "base/random.h"
#include "objects/domains.h"
#include "objects/pinning.h"
#include "progress/locking.h"
#include "progress/settle.h"
#include "transport/memory_window.h"

#define HABITUAL_REORDERS 16
#define MAX_KEYS (KEY_SLOTS / 8 * 7) /* so that a free slot is soon found by chance */

/* Only a region's first WRITEs are reordered, since each of them costs a wait. */
static uint8_t reorders_for(const struct context *context, const struct key_entry *entry)
{
	const uint32_t rights = IBV_ACCESS_RELAXED_ORDERING | IBV_ACCESS_REMOTE_WRITE;

	return (entry->access & rights) == rights &&
			       adapter_has(&context->device->adapter, HABIT_REORDERS_RELAXED_WRITES)
		       ? HABITUAL_REORDERS
		       : 0;
}

int key_create(struct object *pd, struct claim claim, struct key_entry *entry,
	       struct key_object **result)
{
	struct process *process = pd->context->process;
	struct key_table *keys = &process->client.file->keys;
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
	entry->pd = pd_number(pd);
	entry->reorders_left = reorders_for(pd->context, entry);
	object->entry = &keys->entries[index];
	*object->entry = *entry;
	store_release(&keys->slots[key_slot(entry->key)], index);
	object_publish(&object->object);
	object_summary(&object->object)->key = entry->key;
	object_summary(&object->object)->size = entry->length;
	error = entry->kind == KEY_MR ? pinning_add(object) : 0;
	if (error) {
		key_release(object);
		object_free(&object->object);
		return error;
	}
	*result = object;
	return 0;
}

int key_release(struct key_object *object)
{
	struct process *process = object->object.context->process;
	struct key_table *keys = &process->client.file->keys;
	struct key_entry *entry = object->entry;
	bool busy;

	spin_lock(&process->engine.binding_lock);
	busy = entry->windows;
	if (object->object.kind == OBJECT_MW)
		memory_window_unbind(keys, entry);
	if (!busy)
		store_release(&keys->slots[key_slot(entry->key)], 0);
	spin_unlock(&process->engine.binding_lock);
	if (busy)
		return -EBUSY;
	/* No write may land once the program has the memory back. */
	engine_withdraw_key(&process->engine, entry->key);
	pins_remove(entry);
	process->free_keys[process->free_key_count++] = entry - keys->entries;
	return 0;
}

static bool has_same_place(const struct key_entry *a, const struct key_entry *b)
{
	return a->pd == b->pd && a->address == b->address && a->iova == b->iova &&
	       a->length == b->length;
}

/* The key finds nothing until this ends. */
static void move(struct key_object *region, const struct key_entry *changed, bool takes_new_pages)
{
	struct key_table *keys = &region->object.context->process->client.file->keys;
	struct key_entry *entry = region->entry;

	if (takes_new_pages)
		pins_remove(entry);
	entry->pd = changed->pd;
	entry->address = changed->address;
	entry->iova = changed->iova;
	entry->length = object_summary(&region->object)->size = changed->length;
	store_release(&keys->slots[key_slot(entry->key)], entry - keys->entries);
	if (takes_new_pages) /* should this fail, the region follows the process's mappings */
		pinning_add(region);
}

/* What hostile timing holds back was admitted under the old rights, and its key lives on. */
static void land_held_bytes(const struct context *context)
{
	struct engine *engine = &context->process->engine;

	for (uint32_t i = 0; i < engine_lane_count(engine); i++) {
		struct lane *lane = engine->lanes[i];

		lane_lock(lane);
		if (lane->transport.rules || context_has(context, HABIT_REORDERS_RELAXED_WRITES))
			list_for_each(qp, &lane->qps, struct lane_qp, node)
				lane_land(lane, qp);
		lane_flush_and_unlock(lane);
	}
}

/* Rights change in one store. For the rest, the key finds nothing for a moment. */
int key_change(struct key_object *region, const struct key_entry *changed, bool takes_new_pages)
{
	struct process *process = region->object.context->process;
	struct key_table *keys = &process->client.file->keys;
	struct key_entry *entry = region->entry;
	bool moves = takes_new_pages || !has_same_place(entry, changed), busy;

	spin_lock(&process->engine.binding_lock);
	busy = entry->windows;
	if (!busy && moves)
		store_release(&keys->slots[key_slot(entry->key)], 0);
	if (!busy)
		store_relaxed(&entry->access, changed->access);
	spin_unlock(&process->engine.binding_lock);
	if (busy)
		return -EBUSY;
	engine_withdraw_key(&process->engine, entry->key);
	store_relaxed(&entry->reorders_left, reorders_for(region->object.context, changed));
	if (moves)
		move(region, changed, takes_new_pages);
	land_held_bytes(region->object.context);
	return 0;
}

bool key_is_bound_to(const struct key_object *window, const struct key_object *region)
{
	struct process *process = window->object.context->process;
	bool bound;

	spin_lock(&process->engine.binding_lock);
	bound = window->entry->valid &&
		&process->client.file->keys.entries[window->entry->parent] == region->entry;
	spin_unlock(&process->engine.binding_lock);
	return bound;
}

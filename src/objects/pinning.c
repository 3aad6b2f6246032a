#include "objects/pinning.h"

#include "pin/hooks.h"

static uint32_t pause_lanes(void)
{
	return engine_pause(&current_process->engine);
}

static void resume_lanes(uint32_t paused)
{
	engine_resume(&current_process->engine, paused);
}

static void revoke_copies(uint32_t key)
{
	engine_revoke_copies(&current_process->engine, key);
}

static struct pins_owner owner = { .pause = pause_lanes,
				   .resume = resume_lanes,
				   .revoke = revoke_copies };

void pinning_observe(pins_report_fn *on_peer_access)
{
	if (load_acquire(&owner.observes))
		return;
	stack_here(); /* the first call sets the unwinder up, which must not happen within free() */
	owner.on_peer_access = on_peer_access;
	store_release(&owner.observes, true);
}

int pinning_add(struct key_object *mr)
{
	struct context *context = mr->object.context;
	bool pins = context_has(context, HABIT_PINS_MEMORY);

	if ((!pins && !load_acquire(&owner.observes)) || !mr->entry->length ||
	    mr->entry->access & IBV_ACCESS_ON_DEMAND)
		return 0;
	if (!pins_are_started()) {
		owner.keys = &context->process->client.file->keys;
		owner.keeps_pages = pins;
		pins_start(&owner);
	}
	hooks_install();
	if (!pins_are_started() || pins_add(mr->entry))
		return refuse(ENOMEM, "out of address space; raise `ulimit -v`");
	return 0;
}

#include "objects/pinning.h"

#include "pin/hooks.h"

static bool observes;
static pins_report_fn *report;

void pinning_observe(pins_report_fn *on_peer_access)
{
	stack_here(); /* the first call sets the unwinder up, which must not happen within free() */
	report = on_peer_access;
	store_release(&observes, true);
}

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

int pinning_add(struct key_object *mr)
{
	struct context *context = mr->object.context;
	struct pins_owner owner = {
		.keys = &context->process->client.file->keys,
		.keeps_pages = adapter_has(&context->device->adapter, HABIT_PINS_MEMORY),
		.observes = load_acquire(&observes),
		.on_peer_access = report,
		.pause = pause_lanes,
		.resume = resume_lanes,
		.revoke = revoke_copies,
	};

	if ((!owner.keeps_pages && !owner.observes) || !mr->entry->length ||
	    mr->entry->access & IBV_ACCESS_ON_DEMAND)
		return 0;
	hooks_install();
	if (pins_start(&owner) || pins_add(mr->entry))
		return refuse(ENOMEM, "out of address space; raise `ulimit -v`");
	return 0;
}

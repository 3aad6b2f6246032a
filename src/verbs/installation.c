#include "verbs/installation.h"

#include <stdlib.h>

#include "objects/destroy.h"
#include "verbs/lookup.h"
#include "verbs/probe.h"

const struct installation *installation_peek(const struct ibv_context *shell)
{
	struct process *process = load_acquire(&current_process);
	const struct installation *found = NULL;

	if (!process)
		return NULL;
	pthread_mutex_lock(&process->contexts_lock);
	list_for_each(context, &process->contexts, struct context, object.node) {
		const struct installation *installation = load_acquire(&context->verbs);

		if (installation && installation->shell == shell)
			found = installation;
	}
	pthread_mutex_unlock(&process->contexts_lock);
	return found;
}

const struct installation *installation_find(const struct ibv_context *shell)
{
	const struct installation *found = installation_peek(shell);

	if (!found)
		errno = verbs_refuse_inherited();
	return found;
}

struct ibv_context *verbs_open_again(const struct ibv_context *inherited)
{
	struct ibv_context *(*open_device)(struct ibv_device * device) =
		probe_find_verb("ibv_open_device");

	return open_device ? open_device(inherited->device) : verb_fail(-EIO);
}

void verbs_close_again(struct ibv_context *context)
{
	int saved = errno;
	int (*close_device)(struct ibv_context * context) = probe_find_verb("ibv_close_device");

	if (close_device)
		close_device(context);
	errno = saved;
}

static struct verb_call begin(const struct ibv_context *shell, enum trait feature)
{
	const struct installation *installation = installation_find(shell);
	struct verb_call verb = { .feature = feature, .error = -EIO };

	if (installation)
		verb.error =
			context_enter(installation->context, feature == TRAITS, &verb.cancel_state);
	if (!verb.error)
		verb.context = installation->context;
	return verb;
}

struct verb_call verb_begin(const struct ibv_context *shell, enum trait feature)
{
	struct verb_call verb = begin(shell, feature);

	if (!verb.error)
		verb.error = object_require(verb.context, feature);
	return verb;
}

struct verb_call verb_begin_destroying(const struct ibv_context *shell)
{
	return begin(shell, TRAITS);
}

void *verb_find(struct verb_call *verb, uint32_t handle, enum object_kind kind)
{
	return verb->error ? NULL : context_find(verb->context, handle, kind, &verb->error);
}

static void note_success(struct context *context, enum trait feature)
{
	struct process *process = context->process;

	/* rxe has on-demand paging, and librdmacm tries ECE for every program. */
	process->is_beyond_rxe |= feature != FEATURE_ON_DEMAND && feature != FEATURE_ECE;
	if (process->onlooker) {
		process->onlooker->after_verb(context);
		process->onlooker->on_feature(feature);
	}
}

int verb_end(struct verb_call *verb)
{
	if (verb->context && !verb->error && verb->feature != TRAITS)
		note_success(verb->context, verb->feature);
	if (verb->context)
		context_leave(verb->context, verb->cancel_state);
	verb->context = NULL;
	if (verb->error)
		errno = -verb->error;
	return -verb->error;
}

void *verb_end_creation(struct verb_call *verb, void *shell)
{
	if (!verb_end(verb))
		return shell;
	free(shell);
	return verb_fail(verb->error);
}

int verb_destroy(const struct ibv_context *context, uint32_t handle, enum object_kind kind,
		 void *shell)
{
	struct verb_call verb = verb_begin_destroying(context);
	struct object *object = verb_find(&verb, handle, kind);
	struct events_reported reported;

	if (object)
		verb.error = object_destroy(object, &reported);
	if (!verb.error)
		free(shell);
	return verb_end(&verb);
}

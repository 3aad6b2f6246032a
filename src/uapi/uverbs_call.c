#include "uapi/uverbs_call.h"

#include "check/checker.h"

void *uverbs_find(const struct uverbs_call *call, uint32_t handle, enum object_kind kind,
		  int *error)
{
	struct object *object = object_find(call->context->process, handle);
	bool ours = object && object->context == call->context;

	if (ours && object->kind == kind)
		return object;
	if (!*error)
		*error = ours && object->kind != OBJECT_CONTEXT ? -EINVAL : -ENOENT;
	return NULL;
}

int uverbs_destroy(const struct uverbs_call *call, uint32_t handle, enum object_kind kind,
		   struct events_reported *reported)
{
	struct events_reported unwanted;
	int error = 0;
	struct object *object = uverbs_find(call, handle, kind, &error);

	if (!object)
		return error;
	return (checker_is_on() ? checker_destroy : object_destroy)(object, reported ? reported
										     : &unwanted);
}

#include "uapi/uverbs_call.h"

#include "check/checker.h"

void *uverbs_find(const struct uverbs_call *call, uint32_t handle, enum object_kind kind,
		  int *error)
{
	return context_find(call->context, handle, kind, error);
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

#include "check/leaks.h"

#include "check/report.h"
#include "objects/xrc.h"

/* librdmacm keeps a PD and an XRC domain for each device, which no program can free. */
static bool is_the_programs(const struct object *object)
{
	if (is_xrc_target(object))
		return false;
	return (object->kind != OBJECT_PD && object->kind != OBJECT_XRCD) ||
	       !stack_passes_through(object->watch->made, "librdmacm.");
}

void leaks_check(struct context *context, const char *when)
{
	if (!check_is_on(CHECK_LEAKS))
		return;
	list_for_each(object, &context->objects, struct object, node)
		if (object->watch && is_the_programs(object))
			check_report(CHECK_LEAKS, object, BLAME({ "made", object->watch->made }),
				     "The %s was still alive when %s.", object_name(object).text,
				     when);
}

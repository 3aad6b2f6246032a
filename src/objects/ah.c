#include "objects/ah.h"

#include "objects/domains.h"
#include "objects/neighbour.h"
#include "objects/path.h"

int ah_create(struct object *pd, const struct ibv_ah_attr *attr, struct ah_object **ah)
{
	struct path path = { 0 };
	int error = neighbour_resolve(pd->context, attr);

	if (error || (error = path_open(pd->context, attr, 0, &path)))
		return error;
	error = object_create(pd->context, pd, (struct claim){ .resource = RESOURCE_AH },
			      sizeof(**ah), (void **)ah);
	if (error) {
		path_close(&path);
		return error;
	}
	(*ah)->address = (struct address){ pd_number(pd), path };
	object_publish(&(*ah)->object);
	engine_set_address(&pd->context->process->engine, (*ah)->object.handle, &(*ah)->address);
	return 0;
}

void ah_release(struct ah_object *ah)
{
	engine_set_address(&ah->object.context->process->engine, ah->object.handle, NULL);
	path_close(&ah->address.path);
}

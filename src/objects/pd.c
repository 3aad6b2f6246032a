#include "objects/pd.h"

int pd_create(struct context *context, struct object **pd)
{
	int error = object_create(context, NULL, (struct claim){ .resource = RESOURCE_PD },
				  sizeof(**pd), (void **)pd);

	if (!error)
		object_publish(*pd);
	return error;
}

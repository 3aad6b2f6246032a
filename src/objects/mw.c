#include "objects/mw.h"

int mw_create(struct object *pd, enum ibv_mw_type type, struct key_object **mw)
{
	if (object_require(pd->context, FEATURE_WINDOWS))
		return -EOPNOTSUPP;
	if (type != IBV_MW_TYPE_1 && type != IBV_MW_TYPE_2)
		return -EINVAL;
	return key_create(pd, (struct claim){ .resource = RESOURCE_MW },
			  &(struct key_entry){ .kind = type == IBV_MW_TYPE_1 ? KEY_MW_TYPE_1
									     : KEY_MW_TYPE_2 },
			  mw);
}

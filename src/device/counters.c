#include "device/counters.h"

#include "device/usage.h"

const char *const counter_group_names[COUNTER_GROUPS] = { "port", "requester", "responder",
							  "congestion", "resource" };

/* Cells come first, so a counter is also its own index here. */
static const struct counter_info infos[] = {
#define COUNTER(id, name, group, kind, meaning, advice) \
	{ name, meaning, advice, GROUP_##group, KIND_##kind, COUNTER_##id },
#define ALIAS(...)
#define GAUGES(name, resource, objects)                                                 \
	{ "active_" name,                                                               \
	  "Live " objects ".",                                                          \
	  "A value that only grows means a leak; `uroce status` shows who holds them.", \
	  GROUP_RESOURCE,                                                               \
	  KIND_GAUGE,                                                                   \
	  RESOURCE_##resource },                                                        \
		{ "watermark_" name,                                                    \
		  "The most " objects " that were live at once.",                       \
		  "",                                                                   \
		  GROUP_RESOURCE,                                                       \
		  KIND_WATERMARK,                                                       \
		  RESOURCE_##resource },
#include "device/counters.def"
};

static const struct counter_name aliases[] = {
#define COUNTER(...)
#define ALIAS(name, id) { name, &infos[COUNTER_##id] },
#define GAUGES(...)
#include "device/counters.def"
};

const unsigned int counter_name_count = ARRAY_SIZE(infos) + ARRAY_SIZE(aliases);

const struct counter_info *counter_info(enum counter counter)
{
	return &infos[counter];
}

struct counter_name counter_name_at(unsigned int index)
{
	if (index < ARRAY_SIZE(infos))
		return (struct counter_name){ infos[index].name, &infos[index] };
	return aliases[index - ARRAY_SIZE(infos)];
}

const struct counter_info *counter_find(const char *name)
{
	for (unsigned int i = 0; i < counter_name_count; i++)
		if (!strcmp(counter_name_at(i).name, name))
			return counter_name_at(i).info;
	return NULL;
}

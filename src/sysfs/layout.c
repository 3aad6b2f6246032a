#include "sysfs/layout.h"

#include "device/port_counters.h"

bool sysfs_is_counter_name(const char *name)
{
	for (unsigned int i = 0; i < PORT_COUNTERS; i++)
		if (!strcmp(port_counter_infos[i].file, name))
			return true;
	return counter_find(name);
}

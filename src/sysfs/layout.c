#include "sysfs/layout.h"

#include "base/log.h"
#include "base/text.h"
#include "device/port_counters.h"

#define MAX_LIFESPAN 10000
#define TREE(parent, name, is_link)                    \
	{                                              \
		parent, name, parent "/" name, is_link \
	}
#define DIRECTORY(parent, name) TREE(parent, name, false)
#define PCI_LINK(bus) TREE(SYSFS_PCI_BUS, SYSFS_PCI_DOMAIN ":" bus ":00.0", true)

const struct tree trees[TREES] = {
	DIRECTORY("/dev", "infiniband"),
	DIRECTORY("/sys/class", "infiniband"),
	DIRECTORY("/sys/class", "infiniband_mad"),
	DIRECTORY("/sys/class", "infiniband_verbs"),
	DIRECTORY("/sys/class/misc", "rdma_cm"),
	DIRECTORY("/sys/devices", SYSFS_PCI_ROOT),
	PCI_LINK("00"),
	PCI_LINK("01"),
	PCI_LINK("02"),
	PCI_LINK("03"),
	PCI_LINK("04"),
	PCI_LINK("05"),
	PCI_LINK("06"),
	PCI_LINK("07"),
};

bool sysfs_is_counter_name(const char *name)
{
	for (unsigned int i = 0; i < PORT_COUNTERS; i++)
		if (!strcmp(port_counter_infos[i].file, name))
			return true;
	return counter_find(name);
}

static bool is_numbered(const char *name, const char *prefix)
{
	size_t length = strlen(prefix), digits;

	if (strncmp(name, prefix, length) != 0)
		return false;
	digits = strspn(name + length, "0123456789");
	return digits >= 1 && digits <= 3 && !name[length + digits];
}

bool sysfs_is_device_name(const char *name)
{
	return is_numbered(name, "uroce");
}

bool sysfs_has_name(const char *name)
{
	static const char *const names[] = {
		"abi_version",
		"board_id",
		"cap_mask",
		"class",
		"config",
		"counters",
		"dev",
		"device",
		"fw_ver",
		"gid_attrs",
		"gids",
		"hca_type",
		"hw_counters",
		"hw_rev",
		"ibdev",
		"infiniband",
		"infiniband_mad",
		"infiniband_verbs",
		"irq",
		"lid",
		"lid_mask_count",
		"lifespan",
		"link_layer",
		"local_cpulist",
		"local_cpus",
		"ndevs",
		"net",
		"node_desc",
		"node_guid",
		"node_type",
		"numa_node",
		"parent",
		"phys_state",
		"pkeys",
		"port",
		"ports",
		"rate",
		"rdma_cm",
		"resource",
		"revision",
		"sm_lid",
		"sm_sl",
		"state",
		"subsystem_device",
		"subsystem_vendor",
		"sys_image_guid",
		"types",
		"uevent",
		"vendor",
	};

	if (strchr(name, '.'))
		return !strncmp(name, SYSFS_PCI_DOMAIN ":", strlen(SYSFS_PCI_DOMAIN ":"));
	return text_find(name, names, ARRAY_SIZE(names)) >= 0 || is_numbered(name, "") ||
	       sysfs_is_device_name(name) || is_numbered(name, "uverbs") ||
	       is_numbered(name, "umad") || sysfs_is_counter_name(name);
}

bool sysfs_may_be_link(const char *path)
{
	static const char class[] = "/sys/class/";

	if (!strncmp(path, class, strlen(class)))
		return strchr(path + strlen(class), '/');
	return !strncmp(path, SYSFS_PCI_BUS, strlen(SYSFS_PCI_BUS)) ||
	       !strcmp(strrchr(path, '/'), "/device") || strstr(path, "/net/");
}

int sysfs_parse_lifespan(const char *text, size_t length, uint64_t *lifespan)
{
	char value[32];

	if (text_trim(value, sizeof(value), text, length) &&
	    !text_to_integer(value, MAX_LIFESPAN, lifespan))
		return 0;
	text_make_printable(value);
	return refuse(EINVAL,
		      "lifespan cannot be '%s', and keeps its value; give 0 to %d milliseconds",
		      value, MAX_LIFESPAN);
}

#include "sysfs/tree.h"

#include <dirent.h>
#include <endian.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <linux/pci_regs.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/random.h"
#include "base/text.h"
#include "sysfs/layout.h"
#include "wire/bytes.h"

#define UNWRITTEN UINT64_MAX
#define PCI_CLASS_ETHERNET 0x020000
#define PCI_RESOURCES 7				  /* six BARs and a ROM */
#define PCI_ADDRESS SYSFS_PCI_DOMAIN ":%02x:00.0" /* of a device number */
#define FIRST_NUMA_NODE "/sys/devices/system/node/node0"

/* A directory of the tree, while it is being filled. */
struct folder {
	struct sysfs *sysfs;
	char path[128];
};

static void note(struct sysfs *sysfs, bool failed)
{
	if (failed && !sysfs->error)
		sysfs->error = -errno;
}

static PRINTF(2) struct folder folder_at(struct sysfs *sysfs, const char *format, ...)
{
	struct folder folder = { sysfs, "" };
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(folder.path, sizeof(folder.path), format, arguments);
	va_end(arguments);
	return folder;
}

static struct sysfs_port *port_of(struct sysfs *sysfs, unsigned int device)
{
	return &sysfs->ports[device_number(sysfs->state, device)];
}

static struct folder port_folder(struct sysfs *sysfs, unsigned int device, const char *below)
{
	return folder_at(sysfs, "sys/class/infiniband/%s/ports/1%s",
			 sysfs->state->devices[device].name, below);
}

static int open_in(const struct folder *folder, const char *name, int flags)
{
	int directory = folder->sysfs->directory;
	char path[256];
	int fd;

	snprintf(path, sizeof(path), "%s/%s", folder->path, name);
	fd = openat(directory, path, flags | O_CLOEXEC, 0644);
	if (fd >= 0 || errno != ENOENT || !(flags & O_CREAT))
		return fd;
	make_parent_directories(directory, path);
	return openat(directory, path, flags | O_CLOEXEC, 0644);
}

/*
 * Rewrites a file in place, since readers keep files open. A shorter value is padded with newlines
 * until the file is truncated. A new name must be added to sysfs_has_name().
 */
static PRINTF(3) void put(const struct folder *folder, const char *name, const char *format, ...)
{
	int fd = open_in(folder, name, O_WRONLY | O_CREAT);
	size_t length, old_length;
	va_list arguments;
	char text[128];

	note(folder->sysfs, fd < 0);
	if (fd < 0)
		return;
	va_start(arguments, format);
	length = min_u64(vsnprintf(text, sizeof(text), format, arguments), sizeof(text) - 1);
	va_end(arguments);
	memset(text + length, '\n', sizeof(text) - length);
	length += length > 0;
	old_length = min_u64(lseek(fd, 0, SEEK_END), sizeof(text));
	note(folder->sysfs, pwrite(fd, text, max_u64(length, old_length), 0) < 0 ||
				    (old_length > length && ftruncate(fd, (off_t)length)));
	close(fd);
}

static void put_bytes(const struct folder *folder, const char *name, const void *bytes, size_t size)
{
	int fd = open_in(folder, name, O_WRONLY | O_CREAT);

	note(folder->sysfs, fd < 0 || write(fd, bytes, size) < 0);
	close(fd);
}

static PRINTF(3) void put_link(const struct folder *folder, const char *name, const char *format,
			       ...)
{
	int directory = folder->sysfs->directory;
	char path[256], target[256];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(target, sizeof(target), format, arguments);
	va_end(arguments);
	snprintf(path, sizeof(path), "%s/%s", folder->path, name);
	make_parent_directories(directory, path);
	note(folder->sysfs, symlinkat(target, directory, path) && errno != EEXIST);
}

static void put_groups(const struct folder *folder, const char *name, const void *bytes,
		       size_t size)
{
	char text[48] = "";

	for (size_t i = 0; i < size; i += 2)
		text_append(text, sizeof(text), "%s%04x", i ? ":" : "",
			    get_be16((const uint8_t *)bytes + i));
	put(folder, name, "%s", text);
}

static void put_gids(struct sysfs *sysfs, unsigned int device, uint32_t count)
{
	struct folder gids = port_folder(sysfs, device, "/gids");
	struct folder types = port_folder(sysfs, device, "/gid_attrs/types");
	struct folder netdevs = port_folder(sysfs, device, "/gid_attrs/ndevs");

	for (uint32_t i = 0; i < count; i++) {
		const struct gid_entry *entry = &sysfs->state->devices[device].gids[i];
		bool empty = gid_is_zero(&entry->gid);
		char name[16];

		snprintf(name, sizeof(name), "%u", i);
		/* A GID never shows without its attributes. Reading an empty one fails, in the
		 * preload. */
		if (empty)
			put_groups(&gids, name, &entry->gid, sizeof(entry->gid));
		put(&types, name, "%s", empty ? "" : "RoCE v2");
		put(&netdevs, name, "%s", empty ? "" : entry->netdev);
		if (!empty)
			put_groups(&gids, name, &entry->gid, sizeof(entry->gid));
	}
}

static void put_interfaces(struct sysfs *sysfs, const struct device *device)
{
	struct folder net = folder_at(sysfs, "sys/class/infiniband/%s/device/net/", device->name);
	char *linked = port_of(sysfs, device_index(sysfs->state, device))->netdev;
	const char *name = device->netdev;
	char path[256];

	/* Programs take the first entry's address, and few can use the loopback interface's. */
	for (uint32_t i = device->gids_used; !device_on_wire(device) && i--;)
		if (gid_is_ipv4(&device->gids[i].gid) && !gid_is_loopback(&device->gids[i].gid))
			name = device->gids[i].netdev;
	if (!strcmp(name, linked))
		return;
	snprintf(path, sizeof(path), "%s%s", net.path, linked);
	unlinkat(sysfs->directory, path, 0);
	copy_string(linked, IF_NAMESIZE, name);
	put_link(&net, name, "/sys/class/net/%s", state_is_cluster(sysfs->state) ? "lo" : name);
}

void sysfs_update_port(struct sysfs *sysfs, unsigned int index)
{
	const struct device *device = &sysfs->state->devices[index];
	struct folder port = port_folder(sysfs, index, "");
	struct port_rate rate = device_rate(device);

	put(&port, "state", device->active ? "4: ACTIVE" : "1: DOWN");
	put(&port, "phys_state", device->active ? "5: LinkUp" : "3: Disabled");
	put(&port, "rate", "%u Gb/sec (%uX %s)", rate.gigabits, rate.lanes, rate.speed_name);
	put_gids(sysfs, index, device->gids_used);
	put_interfaces(sysfs, device);
}

static void create_port(struct sysfs *sysfs, unsigned int index)
{
	struct folder port = port_folder(sysfs, index, "");

	put(&port, "cap_mask", "0x%08x", PORT_CAP_FLAGS);
	put(&port, "lid", "0x0");
	put(&port, "lid_mask_count", "0");
	put(&port, "link_layer", "Ethernet");
	put(&port, "pkeys/0", "0xffff");
	put(&port, "sm_lid", "0x0");
	put(&port, "sm_sl", "0");
	put(&port, "hw_counters/lifespan", "0");
	put_gids(sysfs, index, GID_TABLE_SIZE);
	sysfs_update_port(sysfs, index);
	memset(port_of(sysfs, index)->hw_counters, 0xff,
	       sizeof(port_of(sysfs, index)->hw_counters));
	memset(port_of(sysfs, index)->counters, 0xff, sizeof(port_of(sysfs, index)->counters));
}

/* Makes a directory below a device's PCI function, and the link to it in /sys/class/CLASS. */
static void add_to_class(struct sysfs *sysfs, const char *address, const char *class,
			 const char *name)
{
	struct folder own =
		folder_at(sysfs, "sys/devices/" SYSFS_PCI_ROOT "/%s/%s/%s", address, class, name);
	struct folder links = folder_at(sysfs, "sys/class/%s", class);

	put_link(&own, "device", "../../../%s", address);
	put_link(&links, name, "../..%s", own.path + strlen("sys"));
}

/* What lspci, libpciaccess and DPDK need of a function. It has no BAR, interrupt or capability. */
static void put_pci_header(const struct folder *function)
{
	const uint32_t config[PCI_CFG_SPACE_SIZE / 4] = {
		[PCI_VENDOR_ID / 4] = htole32(VENDOR_PART_ID << 16 | (VENDOR_ID & 0xffff)),
		[PCI_CLASS_REVISION / 4] = htole32(PCI_CLASS_ETHERNET << 8 | HARDWARE_VERSION),
	};
	char resources[512] = "";

	for (unsigned int i = 0; i < PCI_RESOURCES; i++)
		text_append(resources, sizeof(resources), "0x%016x 0x%016x 0x%016x\n", 0, 0, 0);
	put_bytes(function, "resource", resources, strlen(resources));
	put_bytes(function, "config", config, sizeof(config));
	put(function, "class", "0x%06x", PCI_CLASS_ETHERNET);
	put(function, "revision", "0x%02x", HARDWARE_VERSION);
	put(function, "subsystem_vendor", "0x0000");
	put(function, "subsystem_device", "0x0000");
	put(function, "irq", "0");
}

/*
 * hwloc, UCX and NCCL find a device's address and NUMA node in its parent. The bus must list that,
 * or MPICH crashes. It has no `subsystem`, or NCCL would look for it in /sys/class/pci_bus.
 */
static void create_pci_function(struct sysfs *sysfs, const struct device *device,
				unsigned int index)
{
	bool has_numa = !access(FIRST_NUMA_NODE, F_OK);
	char address[24], name[24];
	struct folder function, bus = folder_at(sysfs, "." SYSFS_PCI_BUS);

	snprintf(address, sizeof(address), PCI_ADDRESS, index);
	function = folder_at(sysfs, "sys/devices/" SYSFS_PCI_ROOT "/%s", address);
	put_pci_header(&function);
	put_link(&bus, address, "../../..%s", function.path + strlen("sys"));
	put(&function, "uevent", "PCI_SLOT_NAME=%s", address);
	put(&function, "numa_node", "%d", has_numa ? 0 : -1);
	if (has_numa) {
		put_link(&function, "local_cpus", FIRST_NUMA_NODE "/cpumap");
		put_link(&function, "local_cpulist", FIRST_NUMA_NODE "/cpulist");
	}
	add_to_class(sysfs, address, "infiniband", device->name);
	snprintf(name, sizeof(name), "uverbs%u", index);
	add_to_class(sysfs, address, "infiniband_verbs", name);
	snprintf(name, sizeof(name), "umad%u", index);
	add_to_class(sysfs, address, "infiniband_mad", name);
}

static void create_device(struct sysfs *sysfs, const struct device *device)
{
	struct folder top = folder_at(sysfs, "sys/class/infiniband/%s", device->name);

	put(&top, "board_id", "uroce");
	put(&top, "fw_ver", UROCE_VERSION);
	put(&top, "hca_type", "uroce");
	put(&top, "hw_rev", "%x", HARDWARE_VERSION);
	put(&top, "node_desc", "%s", device->name);
	put_groups(&top, "node_guid", &device->guid, sizeof(device->guid));
	put(&top, "node_type", "1: CA");
	put_groups(&top, "sys_image_guid", &device->guid, sizeof(device->guid));
	put(&top, "uevent", "NAME=%s", device->name);
	put(&top, "device/vendor", "0x%06x", VENDOR_ID);
	put(&top, "device/device", "0x%04x", VENDOR_PART_ID);
	if (device_on_wire(device))
		put(&top, "parent", "%s", device->netdev);
}

static void create_nodes(struct sysfs *sysfs, const struct device *device, unsigned int index)
{
	struct folder uverbs = folder_at(sysfs, "sys/class/infiniband_verbs/uverbs%u", index);
	struct folder umad = folder_at(sysfs, "sys/class/infiniband_mad/umad%u", index);
	struct folder nodes = folder_at(sysfs, "dev/infiniband");
	char name[24];

	put(&uverbs, "abi_version", "%d", RXE_ABI_VERSION);
	put(&uverbs, "dev", "%d:%u", INFINIBAND_MAJOR, UVERBS_MINOR_BASE + index);
	put(&uverbs, "ibdev", "%s", device->name);
	put(&umad, "dev", "%d:%u", INFINIBAND_MAJOR, UMAD_MINOR_BASE + index);
	put(&umad, "ibdev", "%s", device->name);
	put(&umad, "port", "%d", PORT_NUMBER);
	snprintf(name, sizeof(name), "uverbs%u", index);
	put(&nodes, name, "%s", "");
	snprintf(name, sizeof(name), "umad%u", index);
	put(&nodes, name, "%s", "");
}

void sysfs_add_device(struct sysfs *sysfs, unsigned int index)
{
	const struct device *device = &sysfs->state->devices[index];
	unsigned int number = device_number(sysfs->state, index);

	*port_of(sysfs, index) = (struct sysfs_port){ 0 };
	create_pci_function(sysfs, device, number);
	create_device(sysfs, device);
	create_port(sysfs, index);
	create_nodes(sysfs, device, number);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	remove(path);
	return 0;
}

static void remove_folder(struct folder folder)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/proc/self/fd/%d/%s", folder.sysfs->directory, folder.path);
	nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

void sysfs_remove_device(struct sysfs *sysfs, unsigned int index)
{
	unsigned int number = device_number(sysfs->state, index);

	remove_folder(folder_at(sysfs, "dev/infiniband/uverbs%u", number));
	remove_folder(folder_at(sysfs, "dev/infiniband/umad%u", number));
	remove_folder(folder_at(sysfs, "sys/class/infiniband_verbs/uverbs%u", number));
	remove_folder(folder_at(sysfs, "sys/class/infiniband_mad/umad%u", number));
	remove_folder(
		folder_at(sysfs, "sys/class/infiniband/%s", sysfs->state->devices[index].name));
	remove_folder(folder_at(sysfs, "." SYSFS_PCI_BUS "/" PCI_ADDRESS, number));
	remove_folder(folder_at(sysfs, "sys/devices/" SYSFS_PCI_ROOT "/" PCI_ADDRESS, number));
}

/* Links to the real directory's entries, for tools that take the tree as their whole sysfs. */
static void mirror(struct sysfs *sysfs, const char *real)
{
	DIR *directory = opendir(real);
	char target[PATH_MAX];

	for (struct dirent *entry; directory && (entry = readdir(directory));) {
		snprintf(target, sizeof(target), "%s/%s", real, entry->d_name);
		if (entry->d_name[0] != '.')
			note(sysfs,
			     symlinkat(target, sysfs->directory, target + 1) && errno != EEXIST);
	}
	if (directory)
		closedir(directory);
}

void sysfs_put_boot_id(struct sysfs *sysfs, unsigned int host)
{
	unsigned long long high = sysfs->state->hosts[host].boot_id, low = mix_bits(high);

	put(&(struct folder){ sysfs, "." }, SYSFS_BOOT_ID, "%08llx-%04llx-%04llx-%04llx-%012llx",
	    high >> 32, high >> 16 & 0xffff, high & 0xffff, low >> 48, low << 16 >> 16);
}

int sysfs_create(struct sysfs *sysfs, int directory, const struct state *state, unsigned int host)
{
	struct folder top = { sysfs, "." };

	*sysfs = (struct sysfs){ .directory = directory, .state = state };
	put(&top, "sys/class/infiniband_verbs/abi_version", "%d", UVERBS_ABI_VERSION);
	put(&top, "sys/class/infiniband_mad/abi_version", "%d", UMAD_ABI_VERSION);
	put(&top, "sys/class/misc/rdma_cm/abi_version", "%d", RDMA_CM_ABI_VERSION);
	put(&top, "sys/class/misc/rdma_cm/dev", "%d:%d", MISC_MAJOR, RDMA_CM_MINOR);
	put(&top, "dev/infiniband/rdma_cm", "%s", "");
	put(&top, SYSFS_INFINIBAND_LINK_LAYER, "InfiniBand");
	if (state_is_cluster(state))
		sysfs_put_boot_id(sysfs, host);
	for_each_host_device(device, state, host) {
		sysfs_add_device(sysfs, device_index(state, device));
		if (device->unplugged) /* which leaves the empty folders of its classes */
			sysfs_remove_device(sysfs, device_index(state, device));
	}
	mirror(sysfs, "/sys/class");
	mirror(sysfs, "/sys/class/misc");
	return sysfs->error;
}

/* Users write this file. A value that the kernel would refuse gives way to the last good one. */
static uint64_t read_lifespan(struct sysfs_port *port, const struct folder *folder)
{
	int fd = open_in(folder, "lifespan", O_RDONLY);
	char text[64];
	ssize_t length = fd < 0 ? -1 : read(fd, text, sizeof(text));

	close(fd);
	if (length < 0 || (length && sysfs_parse_lifespan(text, length, &port->lifespan)))
		put(folder, "lifespan", "%llu", (unsigned long long)port->lifespan);
	return port->lifespan * MILLISECOND;
}

static void put_if_changed(const struct folder *folder, const char *name, uint64_t value,
			   uint64_t *written)
{
	if (value == *written)
		return;
	put(folder, name, "%llu", (unsigned long long)value);
	*written = folder->sysfs->error ? UNWRITTEN : value;
}

int sysfs_refresh_counters(struct sysfs *sysfs, unsigned int device,
			   const struct port_baseline *baseline, uint64_t now)
{
	struct folder hardware = port_folder(sysfs, device, "/hw_counters");
	struct folder standard = port_folder(sysfs, device, "/counters");
	struct sysfs_port *port = port_of(sysfs, device);
	struct snapshot snapshot;

	sysfs->error = 0;
	state_snapshot(sysfs->state, device, &snapshot);
	for (unsigned int i = 0; i < PORT_COUNTERS; i++)
		put_if_changed(&standard, port_counter_infos[i].file,
			       port_counter_read(&snapshot.counters, baseline, i,
						 port_counter_infos[i].bits),
			       &port->counters[i]);
	if (port->refreshed_at && now < port->refreshed_at + read_lifespan(port, &hardware))
		return sysfs->error;
	port->refreshed_at = now;
	for (unsigned int i = 0; i < counter_name_count && i < MAX_COUNTER_FILES; i++)
		put_if_changed(&hardware, counter_name_at(i).name,
			       snapshot_value(&snapshot, counter_name_at(i).info),
			       &port->hw_counters[i]);
	return sysfs->error;
}

/* Only our own parts go, in case UROCE_DIR is a directory with other things in it. */
void sysfs_remove(const char *state_directory)
{
	static const char pci_root[] = "sys/devices/" SYSFS_PCI_ROOT;
	static const char *const parts[] = { "sys/class",   "sys/bus/pci/devices",
					     pci_root,	    SYSFS_INFINIBAND_LINK_LAYER,
					     SYSFS_BOOT_ID, "dev/infiniband" };
	static const char *const parents[] = { "sys/bus/pci", "sys/bus", "sys/devices", "sys",
					       "dev" };
	char path[PATH_MAX];

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		snprintf(path, sizeof(path), "%s/%s", state_directory, parts[i]);
		nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
	}
	for (size_t i = 0; i < ARRAY_SIZE(parents); i++) {
		snprintf(path, sizeof(path), "%s/%s", state_directory, parents[i]);
		rmdir(path);
	}
}

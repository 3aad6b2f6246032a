#include "report/from_sysfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

#define DIRECTORY_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

struct listing {
	int fd;
	int count;
	struct dirent **entries;
};

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

/* A directory that cannot be opened lists as empty. */
static int listing_open(struct listing *listing, int parent, const char *name)
{
	int count;

	*listing = (struct listing){ .fd = openat(parent, name, DIRECTORY_FLAGS) };
	if (listing->fd < 0)
		return -errno;
	count = scandirat(listing->fd, ".", &listing->entries, is_visible, versionsort);
	if (count < 0)
		return -errno;
	listing->count = count;
	return 0;
}

static void listing_close(struct listing *listing)
{
	for (int i = 0; i < listing->count; i++)
		free(listing->entries[i]);
	free(listing->entries);
	if (listing->fd >= 0)
		close(listing->fd);
}

/* Opens only regular files: a copied tree may hold a FIFO or a device, which could block. */
static int read_text(int parent, const char *name, char *text, size_t size)
{
	struct stat status;
	char content[64];
	ssize_t length;
	int fd;

	if (fstatat(parent, name, &status, 0) || !S_ISREG(status.st_mode))
		return -EINVAL;
	fd = openat(parent, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return -errno;
	length = read(fd, content, sizeof(content));
	close(fd);
	if (length <= 0 || length == sizeof(content) || memchr(content, '\0', length))
		return -EINVAL;
	return text_trim(text, size, content, length) ? 0 : -EINVAL;
}

static void read_counters(struct reading *reading, int parent, const char *name)
{
	struct listing files;

	listing_open(&files, parent, name);
	for (int i = 0; i < files.count; i++) {
		const char *file = files.entries[i]->d_name;
		uint64_t value;
		char text[32];

		if (!strcmp(file, "lifespan")) /* a setting */
			continue;
		if (read_text(files.fd, file, text, sizeof(text)) ||
		    text_to_integer(text, UINT64_MAX, &value))
			reading->unreadable++;
		else
			reading_add(reading, file, value);
	}
	listing_close(&files);
}

/* The file holds an enum ibv_port_state and its name, as "4: ACTIVE". */
static enum port_condition parse_port_state(const char *text)
{
	long state = strtol(text, NULL, 10);

	return state == IBV_PORT_ACTIVE || state == IBV_PORT_ACTIVE_DEFER ? PORT_ACTIVE
									  : PORT_INACTIVE;
}

static void read_port(struct reading *reading, int ports, const char *number)
{
	int port = openat(ports, number, DIRECTORY_FLAGS);
	char state[32];

	if (port < 0)
		return;
	if (!read_text(port, "state", state, sizeof(state)))
		reading->condition = parse_port_state(state);
	read_counters(reading, port, "hw_counters");
	read_counters(reading, port, "counters");
	close(port);
}

static void read_device(struct report *report, int class, const char *name)
{
	int device = openat(class, name, DIRECTORY_FLAGS);
	size_t first = report->count;
	struct listing ports;

	if (device < 0)
		return;
	listing_open(&ports, device, "ports");
	for (int i = 0; i < ports.count; i++) {
		char title[READING_NAME_SIZE] = "";

		text_append(title, sizeof(title), "%s", name);
		if (ports.count > 1)
			text_append(title, sizeof(title), "/%s", ports.entries[i]->d_name);
		read_port(report_add(report, title), ports.fd, ports.entries[i]->d_name);
	}
	if (!ports.count)
		report_add(report, name);
	/* Some drivers also count for the whole device; those go with its first port. */
	read_counters(&report->readings[first], device, "hw_counters");
	listing_close(&ports);
	close(device);
}

static bool is_class_directory(const char *root)
{
	char path[PATH_MAX];

	return realpath(root, path) && !strcmp(basename(path), "infiniband");
}

int report_read_sysfs(struct report *report, const char *root, struct reason *reason)
{
	int top = open(root, DIRECTORY_FLAGS);
	struct listing devices;
	int error;

	if (top < 0)
		return because(reason, errno,
			       "cannot open %.150s: %m; give --sysfs /sys or a copy of it", root);
	error = listing_open(&devices, top, "class/infiniband");
	if (error == -ENOENT && is_class_directory(root))
		error = listing_open(&devices, top, ".");
	for (int i = 0; i < devices.count; i++)
		read_device(report, devices.fd, devices.entries[i]->d_name);
	listing_close(&devices);
	close(top);
	if (error && error != -ENOENT)
		return because(
			reason, -error,
			"cannot list %.150s/class/infiniband: %s; check its type and permissions",
			root, strerror(-error));
	if (!report->count)
		return because(
			reason, ENODEV,
			"there is no RDMA device in %.150s/class/infiniband; load the adapter's driver, or copy the tree with what its links point to",
			root);
	return 0;
}

#include "cli/doctor.h"

#include <stdarg.h>
#include <stdlib.h>
#include <sys/statvfs.h>

#include "base/fd.h"
#include "cli/cli.h"
#include "cli/locate.h"
#include "cli/status_source.h"
#include "link/sockets.h"
#include "report/format.h"

#define AMPLE_SOCKET_BUFFER (4 * MIB)
#define LEAST_FREE_SPACE (8 * MIB)

/* Only a failure stops uroce from working. */
enum verdict {
	VERDICT_OK,
	VERDICT_WARN,
	VERDICT_FAIL,
	VERDICTS
};

static PRINTF(3) enum verdict
	found(struct reason *finding, enum verdict verdict, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	reason_format(finding, format, arguments);
	va_end(arguments);
	return verdict;
}

static enum verdict examine_library(struct reason *finding)
{
	char path[PATH_MAX];

	if (find_library(path, sizeof(path), finding))
		return VERDICT_FAIL;
	return found(finding, VERDICT_OK, "%s", path);
}

static enum verdict examine_provider(struct reason *finding)
{
	if (check_provider(finding))
		return VERDICT_FAIL;
	return found(finding, VERDICT_OK, "libibverbs has its rxe provider");
}

static bool is_installed(const char *program)
{
	const char *setting = getenv("PATH");
	char *folders, *rest, path[PATH_MAX];
	bool installed = false;

	/* Debian keeps some in sbin, which an ordinary user's PATH lacks. */
	if (asprintf(&folders, "%s:/usr/sbin:/sbin", setting ? setting : "/usr/bin:/bin") < 0)
		return false;
	for (rest = folders; rest && !installed;) {
		snprintf(path, sizeof(path), "%s/%s", strsep(&rest, ":"), program);
		installed = !access(path, X_OK);
	}
	free(folders);
	return installed;
}

static enum verdict examine_tools(struct reason *finding)
{
	static const struct {
		const char *program, *package;
	} tools[] = {
		{ "ibv_devinfo", "ibverbs-utils" },
		{ "rping", "rdmacm-utils" },
		{ "ib_write_bw", "perftest" },
		{ "perfquery", "infiniband-diags" },
		{ "rdma", "iproute2" },
	};
	char present[128] = "", missing[128] = "", packages[128] = "";

	for (size_t i = 0; i < ARRAY_SIZE(tools); i++) {
		char *list = is_installed(tools[i].program) ? present : missing;

		text_append(list, sizeof(present), "%s%s", list[0] ? ", " : "", tools[i].program);
		if (list == missing)
			text_append(packages, sizeof(packages), " %s", tools[i].package);
	}
	if (missing[0])
		return found(
			finding, VERDICT_WARN,
			"these optional programs are missing: %s; on Debian or Ubuntu, run `sudo apt install%s`",
			missing, packages);
	return found(finding, VERDICT_OK, "%s", present);
}

static enum verdict examine_directory(struct reason *finding)
{
	struct directory directory;
	struct statvfs space;
	bool full, writable;

	if (directory_open(&directory, true, finding))
		return VERDICT_FAIL;
	writable = !access(directory.path, W_OK | X_OK);
	/* A tmpfs without a limit reports no blocks at all. */
	full = !fstatvfs(directory.fd, &space) && space.f_blocks &&
	       (uint64_t)space.f_bavail * space.f_frsize < LEAST_FREE_SPACE;
	directory_close(&directory);
	if (!writable)
		return found(finding, VERDICT_FAIL,
			     "%.200s is read-only; set UROCE_DIR to a writable directory",
			     directory.path);
	if (full)
		return found(
			finding, space.f_bavail ? VERDICT_WARN : VERDICT_FAIL,
			"%.200s has only %s free; make room, or set UROCE_DIR to another file system",
			directory.path, format_bytes((double)space.f_bavail * space.f_frsize).text);
	return found(finding, VERDICT_OK, "%s", directory.path);
}

static enum verdict examine_devices(struct reason *finding)
{
	struct source source = { 0 };
	enum verdict verdict = VERDICT_OK;
	int error = source_join(&source, finding);

	if (error == -ESRCH)
		return found(finding, VERDICT_OK, "none are up, and `uroce run` will start them");
	if (error)
		return VERDICT_FAIL;
	found(finding, verdict, "%u up, daemon pid %d", source.state->device_count,
	      source.state->daemon_pid);
	for_each_host_device(device, source.state, source.session.host)
		if (source.state->hosts[device->host].off)
			verdict = found(finding, VERDICT_WARN,
					"host %s is off; run `uroce host %s on`",
					state_host_name(source.state, device->host),
					state_host_name(source.state, device->host));
		else if (device->unplugged)
			verdict = found(finding, VERDICT_WARN,
					"%s is unplugged; run `uroce link %s add`", device->label,
					device->label);
		else if (!device->active)
			verdict = found(
				finding, VERDICT_WARN,
				"the port of %s is down; check its interface, or run `uroce link %s up`",
				device->label, device->label);
	source_leave(&source);
	return verdict;
}

/* Reads the kernel's table, since binding the port to try it could take a device's packets. */
static bool table_has_roce_port(const char *path)
{
	FILE *table = fopen(path, "re");
	bool bound = false;
	unsigned int port;
	char line[256];

	if (!table)
		return false;
	while (!bound && fgets(line, sizeof(line), table))
		bound = sscanf(line, " %*u: %*[0-9A-F]:%x", &port) == 1 && port == ROCE_UDP_PORT;
	fclose(table);
	return bound;
}

static bool own_devices_are_on_wire(void)
{
	struct source source = { 0 };
	struct reason reason;
	bool on_wire = !source_join(&source, &reason) && device_on_wire(&source.state->devices[0]);

	source_leave(&source);
	return on_wire;
}

static enum verdict examine_port(struct reason *finding)
{
	if (own_devices_are_on_wire())
		return found(finding, VERDICT_OK, "held by the running devices");
	if (!table_has_roce_port("/proc/net/udp") && !table_has_roce_port("/proc/net/udp6"))
		return found(finding, VERDICT_OK, "free");
	return found(
		finding, VERDICT_WARN,
		"taken, so only the local device will work, not --netdev; stop what `ss -ulpn sport = :%d` shows, unload rdma_rxe, or use another network namespace",
		ROCE_UDP_PORT);
}

static enum verdict examine_buffers(struct reason *finding)
{
	int fd = socket_for_receiving(AF_INET);
	uint32_t bytes;

	if (fd < 0)
		return found(
			finding, VERDICT_WARN,
			"cannot open a UDP socket, which --netdev needs: %s; allow IP sockets in this sandbox",
			strerror(-fd));
	bytes = socket_capacity(fd) / 2; /* the kernel doubles what it grants, for its overhead */
	fd_release(&fd);
	if (bytes >= AMPLE_SOCKET_BUFFER)
		return found(finding, VERDICT_OK, "%s", format_bytes(bytes).text);
	return found(
		finding, VERDICT_WARN,
		"only %s, which slows --netdev and loses bursts from many senders; run `sudo sysctl net.core.rmem_max=%lu`, and leave UROCE_SOCKET_BUFFER unset",
		format_bytes(bytes).text, AMPLE_SOCKET_BUFFER);
}

static enum verdict examine_ptrace(struct reason *finding)
{
	FILE *file = fopen("/proc/sys/kernel/yama/ptrace_scope", "re");
	int scope = file ? fgetc(file) : '0';

	if (file)
		fclose(file);
	if (scope == '0' || scope == EOF)
		return found(finding, VERDICT_OK, "lets processes copy to each other directly");
	return found(
		finding, VERDICT_WARN,
		"%c forbids direct copies between processes, so small WRITEs to a program that only watches its memory arrive later; if that latency matters more than that protection, set kernel.yama.ptrace_scope=0 with sysctl%s",
		scope, scope == '3' ? " at the next boot" : "");
}

static void print_finding(const char *subject, enum verdict verdict, struct reason *finding)
{
	static const char *const labels[VERDICTS] = { "ok", "warn", "FAIL" };

	text_make_printable(finding->text);
	printf("%-5s %s: %.*s\n", labels[verdict], subject, finding->cause_length, finding->text);
	if (*reason_cure(finding))
		print_paragraph(stdout, 6, "cure: %s", reason_cure(finding));
}

int command_doctor(int argc, char **argv)
{
	static const struct {
		const char *subject;
		enum verdict (*examine)(struct reason *finding);
	} checks[] = {
		{ "library", examine_library },
		{ "provider", examine_provider },
		{ "tools", examine_tools },
		{ "state directory", examine_directory },
		{ "devices", examine_devices },
		{ "UDP port 4791", examine_port },
		{ "socket buffers", examine_buffers },
		{ "ptrace scope", examine_ptrace },
	};
	bool works = true;

	if (argc > 1)
		return usage_error("doctor", "unexpected argument '%s'", argv[1]);
	for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
		struct reason finding;
		enum verdict verdict = checks[i].examine(&finding);

		print_finding(checks[i].subject, verdict, &finding);
		works &= verdict != VERDICT_FAIL;
	}
	puts(works ? "uroce can run here." : "uroce cannot run until the failures are cured.");
	return works ? EXIT_OK : EXIT_FAILED;
}

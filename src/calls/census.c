#include "calls/census.h"

#include <fcntl.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/random.h"
#include "base/task.h"
#include "device/census.h"
#include "fault/site.h"

#define MAX_PROBES 256

static struct census *census;

__attribute__((constructor)) static void map_census(void)
{
	const char *path = getenv(CENSUS_VARIABLE);
	int fd = path ? (int)raw_syscall(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC) : -1;

	if (fd < 0)
		return;
	if (raw_syscall(SYS_lseek, fd, 0L, SEEK_END) == sizeof(*census))
		census = memory_map(fd, 0, sizeof(*census));
	raw_close(fd);
}

bool census_is_on(void)
{
	return census;
}

/* Whoever is told that the entry is new fills it in, and then publishes it. */
static struct census_entry *find_entry(uint64_t key, bool *is_new)
{
	if (!census)
		return NULL;
	for (uint64_t i = 0; i < MAX_PROBES; i++) {
		struct census_entry *entry = &census->entries[(mix_bits(key) + i) % CENSUS_ENTRIES];
		uint64_t found = load_relaxed(&entry->key);

		*is_new = !found && __atomic_compare_exchange_n(&entry->key, &found, key, false,
								__ATOMIC_RELAXED, __ATOMIC_RELAXED);
		if (*is_new || found == key)
			return entry;
	}
	store_relaxed(&census->overflowed, true);
	return NULL;
}

static void publish(struct census_entry *entry, uint32_t site, unsigned int host)
{
	entry->site = site;
	entry->host = host;
	task_describe(0, entry->command, sizeof(entry->command));
	store_release(&entry->order, fetch_add(&census->count, 1) + 1);
}

void census_count_call(const struct fault_call *call)
{
	uint32_t site = census ? site_here(call->process) : 0;
	bool is_new = false;
	struct census_entry *entry = find_entry((uint64_t)site << 32 | call->name, &is_new);

	if (entry)
		fetch_add(&entry->call.uses, 1);
	if (!entry || !is_new)
		return;
	entry->call.name = call->name;
	stack_describe(stack_here(), entry->call.stack);
	publish(entry, site, call->host);
}

void census_add_qp(struct qp_object *object)
{
	const struct qp *qp = qp_transport(object);
	bool is_new = false;
	struct census_entry *entry = find_entry(qp->qpn, &is_new);

	if (!entry || !is_new)
		return;
	entry->qpn = qp->qpn;
	entry->qp.reliable = qp->service.reliable;
	entry->qp.has_srq = object->srq;
	publish(entry, qp->fault_cursor->stream, object->object.context->device->host);
}

void census_count_sent(const struct qp *qp)
{
	bool is_new;
	struct census_entry *entry = find_entry(qp->qpn, &is_new);

	if (entry && !fetch_add(&entry->qp.sent, 1) && qp->service.connected)
		entry->qp.peer_qpn = qp->attr.dest_qp_num;
}

void census_count_received(uint32_t qpn)
{
	bool is_new;
	struct census_entry *entry = find_entry(qpn, &is_new);

	if (entry)
		fetch_add(&entry->qp.received, 1);
}

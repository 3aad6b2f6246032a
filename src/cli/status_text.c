#include "cli/status_text.h"
#include "cli/status_hosts.h"
#include "report/format.h"
#include "wire/packet.h"

static void print_gids(FILE *out, const struct device *device)
{
	struct table table = { .alignment = "rll" };
	char netdev[IF_NAMESIZE];

	table_add(&table, "GID\tADDRESS\tINTERFACE");
	for (int i = 0; i < GID_TABLE_SIZE; i++) {
		if (gid_is_zero(&device->gids[i].gid))
			continue;
		copy_name(netdev, device->gids[i].netdev);
		table_add(&table, "%d\t%s\t%s", i, gid_format(&device->gids[i].gid).text, netdev);
	}
	table_print(&table, out, 2);
}

static const char *why_idle(const struct member *member)
{
	if (member->live)
		return member->standby ? "standby" : "";
	if (member->disabled)
		return "by `uroce link`";
	return member->carrier ? "about to return" : "no carrier";
}

static void print_members(FILE *out, const struct device *device, const struct snapshot *snapshot)
{
	struct table table = { .alignment = "lll" };
	char name[IF_NAMESIZE];

	table_add(&table, "\t");
	table_add(&table, "MEMBER\tSTATE");
	for (uint32_t i = 0; i < device->member_count; i++) {
		const struct member *member = &device->members[i];

		copy_name(name, member->name);
		table_add(&table, "%s\t%s\t%s", name, status_member_state(member),
			  why_idle(member));
	}
	table_add(&table, "failovers: %s",
		  format_count(snapshot->counters.cells[COUNTER_FAILOVERS]).text);
	table_print(&table, out, 2);
}

/* Few programs use these, so they get a row only once one has, and no column. */
static bool is_uncommon(enum resource resource)
{
	return (resource > RESOURCE_AH && resource < RESOURCE_MEMORY) || resource > RESOURCE_UD_QP;
}

static void print_resources(FILE *out, const struct usage *usage, const struct snapshot *snapshot)
{
	struct table table = { .alignment = "lrrrr" };

	table_add(&table, "\t");
	table_add(&table, "RESOURCE\tIN USE\tLIMIT\tHIGH WATER\tREFUSALS");
	for (unsigned int i = 0; i < RESOURCES; i++)
		if (!is_uncommon(i) || snapshot->high_water[i] || load_relaxed(&usage->refusals[i]))
			table_add(&table, "%s\t%s\t%s\t%s\t%s", resource_names[i],
				  format_resource(i, snapshot->current[i]).text,
				  format_resource(i, status_limit(usage, i)).text,
				  format_resource(i, snapshot->high_water[i]).text,
				  format_count(load_relaxed(&usage->refusals[i])).text);
	table_add(&table, "CQ resizes: %s",
		  format_count(snapshot->counters.cells[COUNTER_RESIZE_CQ_CNT]).text);
	table_print(&table, out, 2);
}

/* Shows nothing of a device that is as uroce made it. */
static void print_adapter(FILE *out, const struct adapter *adapter)
{
	char limits[256] = "", size[32];

	if (adapter->name[0])
		fprintf(out, "  adapter: %s\n", adapter->name);
	for (enum trait limit = LIMIT_QP_WR; limit < LIMIT_MEMLOCK; limit++)
		if (adapter_feature_behind(limit) == TRAITS)
			text_append(limits, sizeof(limits), "%s%s %llu", limits[0] ? ", " : "",
				    trait_infos[limit].name,
				    (unsigned long long)adapter_limit(adapter, limit));
	if (adapter_is_lowered(adapter, LIMIT_MEMLOCK))
		text_append(limits, sizeof(limits), ", memlock %s",
			    text_bytes(size, sizeof(size),
				       (double)adapter_limit(adapter, LIMIT_MEMLOCK)));
	if (adapter->name[0] || adapter->lowered >> LIMIT_QP_WR)
		fprintf(out, "  limits: %s\n", limits);
}

static void print_device(FILE *out, const struct state *state, const struct device *device)
{
	static const char *const forms[] = {
		[FORM_LOCAL] = "local",
		[FORM_NETDEV] = "on ",
		[FORM_KERNEL_BOND] = "on the kernel bond ",
		[FORM_BOND] = "a bond with its address on ",
	};
	char netdev[IF_NAMESIZE];
	struct snapshot snapshot;

	copy_name(netdev, device->netdev);
	state_snapshot(state, device_index(state, device), &snapshot);
	fprintf(out, "\n%s: %s%s, %s%s, MTU %u, %u Gbit/s\n", device->label,
		status_port_state(device), device->disabled ? " by `uroce link`" : "",
		forms[device->form], device_on_wire(device) ? netdev : "",
		mtu_to_bytes(device->mtu), device_rate(device).gigabits);
	print_adapter(out, &device->adapter);
	print_gids(out, device);
	if (device->member_count)
		print_members(out, device, &snapshot);
	print_resources(out, &device->usage, &snapshot);
}

/* The table's first row names its columns. */
static void print_section(FILE *out, const char *title, struct table *table)
{
	fprintf(out, "\n%s%s\n", title, table->count > 1 ? "" : ": none");
	if (table->count == 1)
		table->count = 0;
	table_print(table, out, 2);
}

static void print_processes(FILE *out, const struct status *status)
{
	const struct state *state = status->state;
	struct table table = { .alignment = "rlrrrrrrrrl" };
	char command[COMMAND_SIZE];

	table_add(&table, "PID\tCOMMAND\tMR\tMW\tQP\tCQ\tSRQ\tPD\tAH\tMEMORY%s",
		  state_is_cluster(state) ? "\tHOST" : "");
	for_each_process(process, state) {
		char held[256] = "";

		if (!status_covers(status, process->host))
			continue;
		copy_name(command, process->command);
		for (unsigned int i = 0; i < LIMITED_RESOURCES; i++)
			if (!is_uncommon(i))
				text_append(held, sizeof(held), "\t%s",
					    format_resource(i, status_held(process, i)).text);
		if (state_is_cluster(state))
			text_append(held, sizeof(held), "\t%s",
				    state_host_name(state, process->host));
		table_add(&table, "%d\t%s%s", process->pid, command, held);
	}
	print_section(out, "processes", &table);
}

static void print_qps(FILE *out, const struct status *status)
{
	struct table table = { .alignment = "llllrllll" };
	bool bonded = false;

	for_each_device(device, status->state)
		bonded |= device->member_count > 0;
	table_add(&table, "QP\tDEVICE\tTYPE\tSTATE\tPID\tPEER\tPEER QP%s",
		  bonded ? "\tMEMBER\tACTIVE" : "");
	for (size_t i = 0; i < status->qps.count; i++) {
		const struct qp_row *qp = &status->qps.rows[i];
		char peer[64] = "-\t-";

		if (qp->peer.text[0])
			snprintf(peer, sizeof(peer), "%s\t0x%x", qp->peer.text, qp->peer_qpn);
		table_add(&table, "0x%x\t%s\t%s\t%s\t%d\t%s\t%s\t%s", qp->qpn, qp->label, qp->type,
			  qp->state, qp->pid, peer, qp->member, qp->active_member);
	}
	print_section(out, "QPs", &table);
}

static void print_faults(FILE *out, const struct status *status)
{
	struct table table = { .alignment = "rlr" };
	struct rule_list rules;

	rule_list_read(&rules, status->state, status->host);
	table_add(&table, "FIRED\tRULE\tID");
	for (const struct rule_row *rule = rules.rows; rule < rules.rows + rules.count; rule++)
		table_add(&table, "%s\t%s\t%u", format_count(rule->fired).text, rule->text,
			  rule->id);
	print_section(out, "faults", &table);
}

void status_print_text(FILE *out, const struct status *status)
{
	const struct state *state = status->state;
	char path[PATH_MAX];

	fprintf(out, "uroce %s, daemon pid %d, up %s\n", UROCE_VERSION, state->daemon_pid,
		state->persistent ? "until `uroce down`" : "while programs use it");
	copy_name(path, status->directory);
	fprintf(out, "state: %s\n", path);
	copy_name(path, status->sysfs);
	if (*path)
		fprintf(out, "sysfs: %s\n", path);
	fprintf(out, "seed: %llu\n", (unsigned long long)state->settings.seed);
	if (state_is_cluster(state))
		status_print_hosts(out, status);
	if (status->host != NO_HOST)
		for_each_host_device(device, state, status->host)
			print_device(out, state, device);
	print_processes(out, status);
	print_qps(out, status);
	print_faults(out, status);
}

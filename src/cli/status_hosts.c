#include "cli/status_hosts.h"

#include "report/format.h"

static const char *power_of(const struct state *state, unsigned int host)
{
	return load_acquire(&state->hosts[host].off) ? "off" : "on";
}

static struct gid_text address_of(const struct state *state, const struct device *device)
{
	union ibv_gid address =
		host_address(device->host, device_number(state, device_index(state, device)));

	return gid_format(&address);
}

static void add_device_row(struct table *table, const struct state *state,
			   const struct device *device)
{
	bool first = !device_number(state, device_index(state, device));
	unsigned int host = device->host;
	struct snapshot snapshot;
	char cut_off[100] = "";

	state_snapshot(state, device_index(state, device), &snapshot);
	if (first)
		host_list_name_set(&state->settings.hosts,
				   load_relaxed(&state->hosts[host].unreachable), cut_off,
				   sizeof(cut_off));
	table_add(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s",
		  first ? state_host_name(state, host) : "", first ? power_of(state, host) : "",
		  device->name, status_port_state(device), address_of(state, device).text,
		  format_count(snapshot.current[RESOURCE_QP]).text,
		  format_count(snapshot.current[RESOURCE_MR]).text, cut_off);
}

void status_print_hosts(FILE *out, const struct status *status)
{
	struct table table = { .alignment = "lllllrrl" };

	table_add(&table, "HOST\tPOWER\tDEVICE\tSTATE\tADDRESS\tQP\tMR\tCANNOT REACH");
	for_each_host_device(device, status->state, status->host)
		add_device_row(&table, status->state, device);
	fputs("\nhosts\n", out);
	table_print(&table, out, 2);
	if (status->host == NO_HOST)
		fputs("  `uroce status --host NAME` shows a host's GIDs, members and limits\n",
		      out);
}

static json_t *host_json(const struct state *state, unsigned int host)
{
	json_t *addresses = json_array(), *unreachable = json_array();

	for_each_host_device(device, state, host)
		json_array_append_new(addresses, json_string(address_of(state, device).text));
	for (uint64_t set = load_relaxed(&state->hosts[host].unreachable); set; set &= set - 1)
		json_array_append_new(unreachable,
				      json_text(state_host_name(state, __builtin_ctzll(set))));
	return json_pack("{so ss so so}", "name", json_text(state_host_name(state, host)), "power",
			 power_of(state, host), "addresses", addresses, "unreachable", unreachable);
}

json_t *status_hosts_json(const struct status *status)
{
	json_t *hosts = json_array();

	for (unsigned int host = 0; host < status->state->settings.hosts.count; host++)
		if (status_covers(status, host))
			json_array_append_new(hosts, host_json(status->state, host));
	return hosts;
}

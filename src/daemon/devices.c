#include "daemon/devices.h"

#include <sys/epoll.h>

#include "base/text.h"
#include "daemon/gids.h"
#include "fault/match.h"
#include "mgmt/cm_removal.h"

#define TRAFFIC_CHECK_INTERVAL (20 * MILLISECOND)
#define BOND_BUSY_TIME SECOND

static void raise_event(struct device *device, enum ibv_event_type type)
{
	device->port_events[device->port_event_count % PORT_EVENT_HISTORY] = type;
	store_release(&device->port_event_count, device->port_event_count + 1);
}

static void follow_kernel_bond(struct device *device, const struct netifs *netifs,
			       const struct netif *bond)
{
	uint32_t count = 0;

	for (size_t i = 0; i < netifs->link_count && count < MAX_MEMBERS; i++)
		if (netifs->links[i].master == device->ifindex)
			copy_string(device->members[count++].name, IF_NAMESIZE,
				    netifs->links[i].name);
	for (uint32_t i = count; i < MAX_MEMBERS; i++)
		device->members[i].live = false;
	store_relaxed(&device->broadcasts, bond && bond->balance == BALANCE_BROADCAST);
	store_release(&device->member_count, count);
}

/* Goes by names, so that an interface can be deleted and made again. Returns its carrier. */
static bool follow_interfaces(struct device *device, const struct netifs *netifs)
{
	const struct netif *link = netif_by_name(netifs, device->netdev);
	uint32_t mtu = link && device->form != FORM_BOND ? link->mtu : UINT32_MAX;

	if (link)
		device->ifindex = link->index;
	if (device->form == FORM_KERNEL_BOND)
		follow_kernel_bond(device, netifs, link);
	for (uint32_t i = 0; i < device->member_count; i++) {
		const struct netif *member = netif_by_name(netifs, device->members[i].name);

		device->members[i].carrier = member && member->carrier;
		if (!member)
			continue;
		if (device->form == FORM_KERNEL_BOND) {
			device->members[i].carrier &= !member->failed;
			store_relaxed(&device->members[i].standby,
				      link && link->has_standby && member->is_backup);
		}
		device->members[i].ifindex = member->index;
		mtu = min_u64(mtu, member->mtu);
	}
	if (mtu != UINT32_MAX)
		store_relaxed(&device->mtu, max_u64(netif_roce_mtu(mtu), IBV_MTU_256));
	return device->form == FORM_BOND || (link && link->carrier);
}

static void write_port(struct devices *devices, const struct device *device)
{
	struct sysfs *tree = host_trees_find(devices->trees, device->host);

	if (tree && !device->unplugged)
		sysfs_update_port(tree, device_index(devices->state, device));
}

enum change {
	CHANGE_GIDS = 1,
	CHANGE_MAP = 2,
	CHANGE_PORT = 4
};

static void publish(struct devices *devices, const struct device *device, unsigned int changes)
{
	struct state *state = devices->state;

	if (changes & CHANGE_GIDS)
		store_release(&state->gid_generation, state->gid_generation + 1);
	state_withdraw_routes(state);
	write_port(devices, device);
}

/* Returns a bit for each enum change. It raises no event. */
static unsigned int update_device(struct devices *devices, struct device *device)
{
	struct state *state = devices->state;
	unsigned int index = device_index(state, device);
	bool carrier = !device_on_wire(device) || follow_interfaces(device, devices->netifs);
	unsigned int changes = gids_update(state, device, devices->netifs) ? CHANGE_GIDS : 0;
	bool active;

	members_update(device, &devices->members[index], &state->daemon_counters[index],
		       devices->loop->now);
	if (device->map_generation != devices->announced_maps[index])
		changes |= CHANGE_MAP;
	devices->announced_maps[index] = device->map_generation;
	active = carrier && !device->disabled && !device->unplugged &&
		 !state->hosts[device->host].off && (!device->member_count || device->live_members);
	if (active != device->active)
		changes |= CHANGE_PORT;
	store_release(&device->active, active);
	if (changes)
		publish(devices, device, changes);
	return changes;
}

/* A program that gets an event reads sysfs next, so that must be written first. */
static void raise_events(struct state *state, struct device *device, unsigned int changes)
{
	if (changes & CHANGE_GIDS)
		raise_event(device, IBV_EVENT_GID_CHANGE);
	if (changes & CHANGE_PORT) {
		count(&state->daemon_counters[device_index(state, device)], COUNTER_LINK_DOWNED,
		      !device->active);
		raise_event(device, device->active ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR);
	}
}

static void update_all(struct devices *devices)
{
	bool changed = false;

	for_each_device(device, devices->state) {
		unsigned int changes = update_device(devices, device);

		raise_events(devices->state, device, changes);
		changed |= changes;
	}
	if (changed)
		processes_wake_all(devices->processes);
}

/* Only the local device adopts addresses, and it is the first. */
static void make_room_for_gid(struct devices *devices)
{
	if (gids_make_room(devices->state->devices, devices->cm))
		publish(devices, devices->state->devices, CHANGE_GIDS);
}

static void refresh(struct devices *devices)
{
	if (netifs_refresh(devices->netifs))
		return;
	make_room_for_gid(devices);
	update_all(devices);
}

static void on_netifs_changed(struct watch *watch, uint32_t events)
{
	refresh(container_of(watch, struct devices, netifs_changed));
}

int devices_start(struct devices *devices, struct loop *loop, struct state *state,
		  struct netifs *netifs, const struct processes *processes,
		  struct host_trees *trees, struct cm *cm)
{
	*devices = (struct devices){ .loop = loop,
				     .state = state,
				     .netifs = netifs,
				     .processes = processes,
				     .trees = trees,
				     .cm = cm,
				     .netifs_changed = { netifs_changes_fd(netifs),
							 on_netifs_changed } };
	update_all(devices);
	devices_apply_rules(devices);
	return loop_add(loop, &devices->netifs_changed, EPOLLIN);
}

static uint64_t next_member_change(const struct devices *devices)
{
	uint64_t deadline = NEVER;

	for (unsigned int i = 0; i < devices->state->device_count; i++)
		deadline = min_u64(deadline, members_deadline(&devices->state->devices[i],
							      &devices->members[i]));
	return deadline;
}

static bool bond_has_qps(const struct devices *devices)
{
	const struct device *first = &devices->state->devices[0];

	return first->form == FORM_BOND && usage_current(devices->state, 0, RESOURCE_QP);
}

static void check_traffic(struct devices *devices, uint64_t now)
{
	struct snapshot snapshot;

	devices->next_traffic_check = now + TRAFFIC_CHECK_INTERVAL;
	state_snapshot(devices->state, 0, &snapshot);
	if (snapshot.counters.cells[COUNTER_TX_PKTS] != devices->packets_sent)
		devices->busy_until = now + BOND_BUSY_TIME;
	devices->packets_sent = snapshot.counters.cells[COUNTER_TX_PKTS];
}

static void poll_carriers(struct devices *devices, uint64_t now)
{
	const struct device *bond = &devices->state->devices[0];

	devices->next_carrier_poll = now + CARRIER_POLL_INTERVAL;
	for (uint32_t i = 0; i < bond->member_count; i++) {
		const struct member *member = &bond->members[i];

		if (netifs_query_carrier(devices->netifs, member->ifindex) != member->carrier) {
			refresh(devices);
			return;
		}
	}
}

/* Returns when it is next due. */
static uint64_t watch_bond(struct devices *devices, uint64_t now)
{
	if (now >= devices->next_traffic_check)
		check_traffic(devices, now);
	if (now >= devices->busy_until)
		return devices->next_traffic_check;
	if (now >= devices->next_carrier_poll)
		poll_carriers(devices, now);
	return devices->next_carrier_poll;
}

uint64_t devices_run(struct devices *devices)
{
	uint64_t now = devices->loop->now, deadline = NEVER;

	if (now >= next_member_change(devices))
		update_all(devices);
	if (bond_has_qps(devices))
		deadline = watch_bond(devices, now);
	return min_u64(deadline, next_member_change(devices));
}

static int set_member(struct devices *devices, struct call *call, struct device *device,
		      struct member *member)
{
	bool up = call->request->number == LINK_UP;

	if (call->request->number > LINK_UP)
		return because(
			&call->reply->reason, EINVAL,
			"%s is a bond member, which goes only down and up; name its device, %s",
			member->name, device->name);
	if (device->form == FORM_KERNEL_BOND)
		return because(&call->reply->reason, EOPNOTSUPP,
			       "the kernel picks among the members of %s; run `ip link set %s %s`",
			       device->netdev, member->name, up ? "up" : "down");
	members_set_disabled(device, &devices->members[device_index(devices->state, device)],
			     member, !up, devices->loop->now);
	state_withdraw_routes(devices->state);
	update_all(devices);
	return 0;
}

static void fail_contexts(struct devices *devices, struct device *device)
{
	fetch_add(&device->fatal_count, 1);
	processes_wake_all(devices->processes);
}

void devices_unplug(struct devices *devices, unsigned int index)
{
	struct device *device = &devices->state->devices[index];
	struct sysfs *tree = host_trees_find(devices->trees, device->host);

	if (device->unplugged)
		return;
	cm_remove_device(devices->cm, index);
	if (tree)
		sysfs_remove_device(tree, index);
	store_release(&device->unplugged, true);
	gids_forget(device);
	update_device(devices, device);
	publish(devices, device, CHANGE_GIDS);
	fail_contexts(devices, device);
}

/* As a device is after a boot, or when it has just been plugged in. */
static void start_afresh(struct devices *devices, struct device *device)
{
	unsigned int index = device_index(devices->state, device);
	struct sysfs *tree = host_trees_find(devices->trees, device->host);

	device->disabled = false;
	device->auto_counter_mask = 0;
	for (uint32_t i = 0; i < device->member_count; i++)
		store_release(&device->members[i].disabled, false);
	devices->members[index] = (struct member_history){ 0 };
	gids_forget(device);
	if (device->unplugged) {
		store_release(&device->plug_count, device->plug_count + 1);
		store_release(&device->unplugged, false);
		if (tree)
			sysfs_add_device(tree, index);
	}
	update_device(devices, device);
}

void devices_follow_power(struct devices *devices, unsigned int host)
{
	for_each_host_device(device, devices->state, host) {
		if (devices->state->hosts[host].off) {
			update_device(devices, device);
			fail_contexts(devices, device);
		} else {
			start_afresh(devices, device);
		}
	}
}

static void move_gids(struct devices *devices, struct fault_rule *rule)
{
	for_each_device(device, devices->state) {
		if (!fault_selects_device(rule, device_index(devices->state, device)) ||
		    !gids_move(device))
			continue;
		fault_spend(rule, 0);
		publish(devices, device, CHANGE_GIDS);
		raise_events(devices->state, device, CHANGE_GIDS);
	}
	processes_wake_all(devices->processes);
}

void devices_apply_rules(struct devices *devices)
{
	for_each_fault_rule(rule, devices->state->faults)
		if (rule->kind == FAULT_GID_MOVE && !rule->fired)
			move_gids(devices, rule);
}

/* It raises no event: on Linux the address was there all along. */
void devices_adopt_address(struct devices *devices, const union ibv_gid *address)
{
	struct device *device = &devices->state->devices[0];

	if (state_is_cluster(devices->state) || device_on_wire(device) || !gid_is_ipv4(address) ||
	    !gid_is_loopback(address))
		return;
	make_room_for_gid(devices);
	if (gids_adopt(device, address))
		write_port(devices, device);
	else
		log_warn("the GID table is full, so %s acts as 127.0.0.1; use --hosts for so many",
			 gid_format(address).text);
}

static int set_device(struct devices *devices, struct call *call, struct device *device)
{
	enum link_action action = call->request->number;

	if (action == LINK_REMOVE) {
		devices_unplug(devices, device_index(devices->state, device));
	} else if (action == LINK_ADD) {
		if (device->unplugged)
			start_afresh(devices, device);
	} else if (device->unplugged) {
		return because(&call->reply->reason, ENODEV,
			       "%s is unplugged; run `uroce link %s add`", device->label,
			       device->label);
	} else {
		device->disabled = action == LINK_DOWN;
		update_all(devices);
	}
	return 0;
}

static int refuse_host_as_link(const char *name, struct reason *reason)
{
	return because(reason, ENOENT,
		       "%.40s is a host; name one of its devices, as in %.40s:uroce0", name, name);
}

static int set_link(struct devices *devices, struct call *call, unsigned int host, const char *name)
{
	char names[200] = "";

	for_each_host_device(device, devices->state, host) {
		if (!strcasecmp(device->name, name))
			return set_device(devices, call, device);
		text_append(names, sizeof(names), "%s%s", names[0] ? ", " : "", device->name);
		for (uint32_t i = 0; i < device->member_count; i++) {
			if (!(device_on_wire(device) ? strcmp : strcasecmp)(device->members[i].name,
									    name))
				return set_member(devices, call, device, &device->members[i]);
			text_append(names, sizeof(names), ", %s", device->members[i].name);
		}
	}
	if (host_list_find(&devices->state->settings.hosts, name) >= 0)
		return refuse_host_as_link(name, &call->reply->reason);
	return because(&call->reply->reason, ENOENT,
		       "'%.40s' is no device or bond member; choose among %s", name, names);
}

int devices_serve_set_link(struct devices *devices, struct call *call)
{
	const struct state *state = devices->state;
	struct reason *reason = &call->reply->reason;
	const char *name = (const char *)call->request->data;
	int error, host = state_split_label(state, &name, call->host, reason);

	if (host == NO_HOST && host_list_find(&state->settings.hosts, name) >= 0)
		return refuse_host_as_link(name, reason);
	if (host == NO_HOST)
		return because(
			reason, EINVAL,
			"each host has its own %.40s; say whose with --host, as in --host %s", name,
			state_host_name(state, 0));
	error = host < 0 ? host : state_check_host_runs(state, host, reason);
	return error ? error : set_link(devices, call, host, name);
}

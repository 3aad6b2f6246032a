#include "daemon/devices.h"

#include <sys/epoll.h>

#include "base/text.h"
#include "daemon/gids.h"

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

/* Returns whether the processes must look at the device. */
static bool update_device(struct devices *devices, struct device *device)
{
	struct state *state = devices->state;
	unsigned int index = device_index(state, device);
	struct counters *counters = &state->records[DAEMON_LANE].counters[index];
	bool carrier = !device_on_wire(device) || follow_interfaces(device, devices->netifs);
	bool readdressed = gids_update(device, devices->netifs, &state->settings.bond_address);
	bool remapped, active, toggled;

	members_update(device, &devices->members[index], counters, devices->loop->now);
	remapped = device->map_generation != devices->announced_maps[index];
	devices->announced_maps[index] = device->map_generation;
	active = carrier && !device->disabled && (!device->member_count || device->live_members);
	toggled = active != device->active;
	store_release(&device->active, active);
	if (readdressed)
		store_release(&state->gid_generation, state->gid_generation + 1);
	if (remapped || readdressed || toggled)
		state_withdraw_routes(state);
	/* A program that gets the event reads sysfs next, so write that first. */
	if ((remapped || readdressed || toggled) && devices->sysfs)
		sysfs_update_port(devices->sysfs, index);
	if (readdressed)
		raise_event(device, IBV_EVENT_GID_CHANGE);
	if (toggled) {
		count(counters, COUNTER_LINK_DOWNED, !active);
		raise_event(device, active ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR);
	}
	return remapped || readdressed || toggled;
}

static void update_all(struct devices *devices)
{
	bool events = false;

	for_each_device(device, devices->state)
		events |= update_device(devices, device);
	if (events)
		processes_wake_all(devices->processes);
}

static void refresh(struct devices *devices)
{
	if (!netifs_refresh(devices->netifs))
		update_all(devices);
}

static void on_netifs_changed(struct watch *watch, uint32_t events)
{
	refresh(container_of(watch, struct devices, netifs_changed));
}

int devices_start(struct devices *devices, struct loop *loop, struct state *state,
		  struct netifs *netifs, const struct processes *processes)
{
	*devices = (struct devices){ .loop = loop,
				     .state = state,
				     .netifs = netifs,
				     .processes = processes,
				     .netifs_changed = { netifs_changes_fd(netifs),
							 on_netifs_changed } };
	update_all(devices);
	return loop_add(loop, &devices->netifs_changed, EPOLLIN);
}

void devices_set_sysfs(struct devices *devices, struct sysfs *sysfs)
{
	devices->sysfs = sysfs;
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
		      struct member *member, bool up)
{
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

int devices_serve_set_link(struct devices *devices, struct call *call)
{
	const char *name = (const char *)call->request->data;
	bool up = call->request->number;
	char names[200] = "";

	for_each_device(device, devices->state) {
		if (!strcasecmp(device->name, name)) {
			device->disabled = !up;
			update_all(devices);
			return 0;
		}
		text_append(names, sizeof(names), "%s%s", names[0] ? ", " : "", device->name);
		for (uint32_t i = 0; i < device->member_count; i++) {
			if (!(device_on_wire(device) ? strcmp : strcasecmp)(device->members[i].name,
									    name))
				return set_member(devices, call, device, &device->members[i], up);
			text_append(names, sizeof(names), ", %s", device->members[i].name);
		}
	}
	return because(&call->reply->reason, ENOENT,
		       "'%.40s' is no device or bond member; choose among %s", name, names);
}

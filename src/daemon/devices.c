/* Follows the interfaces and `uroce link`: port states, bond members and their events. */
#include "base/text.h"
#include "daemon/internal.h"

/* IPv6, UDP, the longest transport headers and the ICRC, as Linux reckons them. */
#define ROCE_OVERHEAD 96
#define FIRST_PROBATION (200 * MILLISECOND)
#define LONGEST_PROBATION (800 * MILLISECOND)
#define FLAP_MEMORY (5 * SECOND)
#define IN_FLIGHT_TIME (5 * MILLISECOND)

enum ibv_mtu device_mtu_for(uint32_t interface_mtu)
{
	enum ibv_mtu mtu = IBV_MTU_4096;

	while (mtu && mtu_to_bytes(mtu) + ROCE_OVERHEAD > interface_mtu)
		mtu--;
	return mtu;
}

static struct counters *own_counters(struct daemon *daemon, const struct device *device)
{
	return &daemon->state->records[DAEMON_LANE].counters[device_index(daemon->state, device)];
}

static void raise_event(struct device *device, enum ibv_event_type type)
{
	device->port_events[device->port_event_count % PORT_EVENT_HISTORY] = type;
	store_release(&device->port_event_count, device->port_event_count + 1);
}

static void follow_kernel_bond(struct device *device, const struct netifs *netifs)
{
	uint32_t count = 0;

	for (size_t i = 0; i < netifs->link_count && count < MAX_MEMBERS; i++)
		if (netifs->links[i].master == device->ifindex)
			copy_string(device->members[count++].name, IF_NAMESIZE,
				    netifs->links[i].name);
	for (uint32_t i = count; i < MAX_MEMBERS; i++)
		device->members[i].live = false;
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
		follow_kernel_bond(device, netifs);
	for (uint32_t i = 0; i < device->member_count; i++) {
		const struct netif *member = netif_by_name(netifs, device->members[i].name);

		device->members[i].carrier = member && member->carrier;
		if (!member)
			continue;
		device->members[i].ifindex = member->index;
		mtu = min_u64(mtu, member->mtu);
	}
	if (mtu != UINT32_MAX)
		store_relaxed(&device->mtu, max_u64(device_mtu_for(mtu), IBV_MTU_256));
	return device->form == FORM_BOND || (link && link->carrier);
}

static bool is_up(const struct member *member)
{
	return member->carrier && !member->disabled;
}

/* A member leaves at once, and comes back the later the more it has flapped. */
static bool judge_member(struct member *member, struct probation *probation, uint64_t now,
			 bool needed)
{
	if (!is_up(member)) {
		if (member->live || probation->until) {
			probation->recent_failures = now - probation->last_failure < FLAP_MEMORY
							     ? probation->recent_failures + 1
							     : 0;
			probation->last_failure = now;
		}
		probation->until = 0;
		return false;
	}
	if (!member->live && !probation->until && probation->last_failure)
		probation->until =
			now + min_u64(FIRST_PROBATION << min_u64(probation->recent_failures, 8),
				      LONGEST_PROBATION);
	if (now < probation->until && !needed)
		return false;
	probation->until = 0;
	return true;
}

static bool update_members(struct daemon *daemon, struct device *device)
{
	struct probation *probation = daemon->probation[device_index(daemon->state, device)];
	bool needed = true, changed = false;
	unsigned int lost = 0, live_count = 0;

	for (uint32_t i = 0; i < device->member_count; i++)
		needed &= !(device->members[i].live && is_up(&device->members[i]));
	for (uint32_t i = 0; i < device->member_count; i++) {
		struct member *member = &device->members[i];
		/* A kernel bond has delays of its own, and we only report what it does. */
		bool live = judge_member(member, &probation[i], daemon->now,
					 needed || device->form == FORM_KERNEL_BOND);

		if (live != member->live)
			log_info("%s: member %s is %s", device->name, member->name,
				 live ? "up" : "down");
		changed |= live != member->live;
		lost += member->live && !live;
		live_count += live;
		store_relaxed(&member->live, live);
	}
	changed |= live_count != device->live_members;
	if (changed)
		bond_remap(device);
	if (live_count)
		count(own_counters(daemon, device), COUNTER_FAILOVERS, lost);
	return changed;
}

static bool update_device(struct daemon *daemon, struct device *device)
{
	struct state *state = daemon->state;
	bool carrier = !device_on_wire(device) || follow_interfaces(device, &daemon->netifs);
	bool changed = update_members(daemon, device);
	bool active =
		carrier && !device->disabled && (!device->member_count || device->live_members);
	bool readdressed = gids_update(device, &daemon->netifs, &state->settings.bond_address);
	bool toggled = active != device->active;

	store_release(&device->active, active);
	if (readdressed)
		store_release(&state->gid_generation, state->gid_generation + 1);
	/* Whoever hears of a change then reads sysfs, so that comes first. */
	if ((changed || readdressed || toggled) && daemon->sysfs.state)
		sysfs_update_port(&daemon->sysfs, device_index(state, device));
	if (readdressed)
		raise_event(device, IBV_EVENT_GID_CHANGE);
	if (toggled) {
		count(own_counters(daemon, device), COUNTER_LINK_DOWNED, !active);
		raise_event(device, active ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR);
	}
	return readdressed || toggled;
}

void devices_update(struct daemon *daemon)
{
	bool events = false;

	for_each_device(device, daemon->state)
		events |= update_device(daemon, device);
	if (events)
		daemon_wake_all(daemon);
}

uint64_t devices_deadline(const struct daemon *daemon)
{
	uint64_t deadline = NEVER;

	for_each_device(device, daemon->state) {
		for (uint32_t i = 0; i < device->member_count; i++) {
			uint64_t until =
				daemon->probation[device_index(daemon->state, device)][i].until;

			deadline = min_u64(deadline, until ? until : NEVER);
		}
	}
	return deadline;
}

static int set_member(struct call *call, const struct device *device, struct member *member,
		      bool up)
{
	if (device->form == FORM_KERNEL_BOND)
		return because(&call->reply->reason, EOPNOTSUPP,
			       "the kernel picks among the members of %s; run `ip link set %s %s`",
			       device->netdev, member->name, up ? "up" : "down");
	/* A peer on the wire cannot tell, so we hear it again once what was in flight is lost. */
	member->deaf_until = device_on_wire(device) ? call->daemon->now + IN_FLIGHT_TIME : NEVER;
	store_release(&member->disabled, !up);
	devices_update(call->daemon);
	return 0;
}

int serve_set_link(struct call *call)
{
	const char *name = (const char *)call->request->data;
	bool up = call->request->number;
	char names[200] = "";

	for_each_device(device, call->daemon->state) {
		if (!strcasecmp(device->name, name)) {
			device->disabled = !up;
			devices_update(call->daemon);
			return 0;
		}
		text_append(names, sizeof(names), "%s%s", names[0] ? ", " : "", device->name);
		for (uint32_t i = 0; i < device->member_count; i++) {
			if (!(device_on_wire(device) ? strcmp : strcasecmp)(device->members[i].name,
									    name))
				return set_member(call, device, &device->members[i], up);
			text_append(names, sizeof(names), ", %s", device->members[i].name);
		}
	}
	return because(&call->reply->reason, ENOENT,
		       "'%.40s' is no device or bond member; choose among %s", name, names);
}

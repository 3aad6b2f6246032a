#include "fault/scope.h"

#include "fault/match.h"

static int resolve_devices(const struct state *state, struct fault_rule *rule,
			   struct reason *reason)
{
	device_set selected = 0;

	if (!rule->hosts && !rule->devices)
		return 0;
	for_each_device(device, state) {
		unsigned int index = device_index(state, device);

		if ((!rule->hosts || rule->hosts & HOST_BIT(device->host)) &&
		    (!rule->devices || rule->devices >> device_number(state, index) & 1))
			selected |= (device_set)1 << index;
	}
	rule->devices = selected;
	if (selected)
		return 0;
	return because(reason, ENODEV,
		       "the rule %s names a device that is not there; `uroce status` lists them",
		       rule->text);
}

/* Such a rule would never fire, and a test that relies on it would pass without its fault. */
static int check_peer(const struct state *state, const struct fault_rule *rule,
		      struct reason *reason)
{
	const union ibv_gid *peer = &rule->peer;
	const struct device *first = &state->devices[0];

	if (gid_is_zero(peer) || gid_is_multicast(peer))
		return 0;
	if (state_is_cluster(state))
		return host_list_find_address(&state->settings.hosts, peer) >= 0
			       ? 0
			       : because(reason, ENODEV,
					 "no host has the address %s; give peer= a host's name",
					 gid_format(peer).text);
	if (device_on_wire(first) || gid_is_loopback(peer) || device_find_gid(first, peer) >= 0)
		return 0;
	return because(
		reason, ENODEV,
		"the local device can have no peer at %s; give an address of this host, or make a cluster with --hosts",
		gid_format(peer).text);
}

int fault_rule_resolve(const struct state *state, struct fault_rule *rule, struct reason *reason)
{
	int error = check_peer(state, rule, reason);

	return error ? error : resolve_devices(state, rule, reason);
}

bool faults_concern(const struct state *state, unsigned int device, const union ibv_gid *peer)
{
	for_each_fault_rule(rule, state->faults)
		if (rule->kind != FAULT_GID_MOVE && fault_selects_device(rule, device) &&
		    (!peer || fault_selects_peer(rule, peer)))
			return true;
	return false;
}

bool faults_concern_host(const struct state *state, unsigned int host, const union ibv_gid *peer)
{
	for_each_host_device(device, state, host)
		if (faults_concern(state, device_index(state, device), peer))
			return true;
	return false;
}

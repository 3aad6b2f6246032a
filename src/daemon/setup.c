#include "daemon/setup.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/random.h"
#include "base/text.h"

static __be64 make_guid(const struct netif *link, unsigned int index)
{
	static const uint8_t no_mac[6];
	struct stat namespace = { 0 };
	char host[64] = "";
	uint64_t hash;

	if (link && memcmp(link->mac, no_mac, sizeof(no_mac)) != 0) {
		const uint8_t *mac = link->mac;
		uint8_t eui[8] = { mac[0] ^ 2,	 mac[1], mac[2], 0xff,
				   0xfe - index, mac[3], mac[4], mac[5] };
		__be64 guid;

		memcpy(&guid, eui, sizeof(guid));
		return guid;
	}
	stat("/proc/self/ns/net", &namespace);
	gethostname(host, sizeof(host) - 1);
	hash = namespace.st_ino * MAX_HOST_DEVICES + index;
	for (const char *letter = host; *letter; letter++)
		hash = mix_bits(hash) ^ *letter;
	return htobe64((uint64_t)VENDOR_ID << 40 | mix_bits(hash) >> 24);
}

static struct device *add_device(struct state *state, unsigned int host, enum device_form form,
				 const struct netif *holder, const struct netif *identity)
{
	unsigned int index = state->device_count++;
	struct device *device = &state->devices[index];

	device->host = host;
	snprintf(device->name, sizeof(device->name), "uroce%u",
		 device_number(state, index) % MAX_HOST_DEVICES);
	text_append(device->label, sizeof(device->label), "%s%s%s", state_host_name(state, host),
		    state_is_cluster(state) ? ":" : "", device->name);
	device->form = form;
	device->ifindex = holder ? holder->index : 1;
	copy_string(device->netdev, sizeof(device->netdev), holder ? holder->name : "lo");
	device->guid = make_guid(identity, index);
	device->mtu = IBV_MTU_4096;
	settings_load_adapter(&state->settings, &device->adapter);
	memcpy(device->usage.limit, device->adapter.traits, sizeof(device->usage.limit));
	return device;
}

static int find_interface(const struct netifs *netifs, const char *name, const struct netif **link,
			  struct reason *reason)
{
	*link = netif_by_name(netifs, name);
	if (!*link)
		return because(reason, ENODEV,
			       "there is no interface %s; `ip link` lists the interfaces", name);
	if (!netif_roce_mtu((*link)->mtu))
		return because(reason, EINVAL,
			       "the MTU of %s, %u, is too small for RoCE; raise it to 1500", name,
			       (*link)->mtu);
	return 0;
}

static bool has_address(const struct netifs *netifs, uint32_t index, const union ibv_gid *like)
{
	for (size_t i = 0; i < netifs->address_count; i++)
		if (netifs->addresses[i].index == index &&
		    (!like || gid_is_ipv4(like) == gid_is_ipv4(&netifs->addresses[i].gid)))
			return true;
	return false;
}

static void warn_of_bond_mode(const struct device *device, const struct netif *link)
{
	if (link->balance == BALANCE_HASH && !link->hashes_ports)
		log_line(
			LOG_WARN,
			"%s: bond %s does not hash on ports, so all QPs to a peer share one member; run `ip link set %s type bond xmit_hash_policy layer3+4`",
			device->name, link->name, link->name);
	if (link->balance == BALANCE_ROUND_ROBIN || link->balance == BALANCE_BROADCAST)
		log_line(
			LOG_WARN,
			"%s: bond %s %s a QP's packets, which RoCE tolerates badly; use the mode active-backup, balance-xor or 802.3ad",
			device->name, link->name,
			link->balance == BALANCE_BROADCAST ? "duplicates" : "can reorder");
}

static int add_netdev(struct state *state, const struct netifs *netifs, const char *name,
		      struct reason *reason)
{
	const struct netif *link;
	const struct device *device;
	int error = find_interface(netifs, name, &link, reason);

	if (error)
		return error;
	device = add_device(state, 0, link->is_bond ? FORM_KERNEL_BOND : FORM_NETDEV, link, link);
	warn_of_bond_mode(device, link);
	if (!has_address(netifs, link->index, NULL))
		log_line(
			LOG_WARN,
			"%s: %s has no address, so the device has no GID yet; add one with `ip address add`",
			device->name, name);
	return 0;
}

/* The kernel goes by the higher of the interface's value and the one for all. */
static int ipv4_setting(const char *interface, const char *name)
{
	const char *scopes[] = { "all", interface };
	int highest = 0;

	for (size_t i = 0; i < ARRAY_SIZE(scopes); i++) {
		char path[128];
		FILE *file;

		snprintf(path, sizeof(path), "/proc/sys/net/ipv4/conf/%s/%s", scopes[i], name);
		file = fopen(path, "re");
		if (!file)
			continue;
		highest = (int)max_u64(highest, fgetc(file) & 0xf);
		fclose(file);
	}
	return highest;
}

static void warn_of_routing(const struct state *state, const struct netifs *netifs,
			    const struct device *device, const struct netif *link)
{
	const union ibv_gid *address = &state->settings.bond_address;
	const char *name = link->name;

	if (!has_address(netifs, link->index, address))
		log_line(
			LOG_WARN,
			"%s: member %s has no address, and so perhaps no route to the peers; give it an address, and `ip route add PEER via GATEWAY dev %s`",
			device->name, name, name);
	if (!gid_is_ipv4(address))
		return;
	if (ipv4_setting(name, "rp_filter") == 1)
		log_line(
			LOG_WARN,
			"%s: strict rp_filter drops what arrives on %s unless the best route back uses it; run `sysctl net.ipv4.conf.all.rp_filter=2`, or use one multipath route",
			device->name, name);
	if (ipv4_setting(name, "arp_ignore"))
		log_line(
			LOG_WARN,
			"%s: with arp_ignore set, %s does not answer for %s, so peers need a route through each member; add those, or run `sysctl net.ipv4.conf.all.arp_ignore=0 net.ipv4.conf.%s.arp_ignore=0`",
			device->name, name, gid_format(address).text, name);
}

static const struct netif *holder_of(const struct netifs *netifs, const union ibv_gid *address)
{
	for (size_t i = 0; i < netifs->address_count; i++)
		if (gid_equal(&netifs->addresses[i].gid, address))
			return netif_by_index(netifs, netifs->addresses[i].index);
	return NULL;
}

static int add_bond(struct state *state, const struct netifs *netifs, struct reason *reason)
{
	const struct settings *settings = &state->settings;
	const struct netif *holder = holder_of(netifs, &settings->bond_address);
	const struct netif *links[MAX_MEMBERS] = { 0 };
	struct device *device;

	for (uint32_t i = 0; i < settings->member_count; i++) {
		int error = find_interface(netifs, settings->members[i], &links[i], reason);

		if (error)
			return error;
		if (links[i]->mtu != links[0]->mtu)
			return because(
				reason, EINVAL,
				"the members' MTUs differ: %s has %u and %s has %u; make them equal",
				links[0]->name, links[0]->mtu, links[i]->name, links[i]->mtu);
	}
	if (!holder)
		return because(
			reason, EADDRNOTAVAIL,
			"this host has no address %s; add it with `ip address add %s dev lo`",
			gid_format(&settings->bond_address).text,
			gid_format(&settings->bond_address).text);
	device = add_device(state, 0, FORM_BOND, holder, links[0]);
	for (; device->member_count < settings->member_count; device->member_count++) {
		struct member *member = &device->members[device->member_count];

		copy_string(member->name, sizeof(member->name), links[device->member_count]->name);
		warn_of_routing(state, netifs, device, links[device->member_count]);
	}
	return 0;
}

static void add_local(struct state *state, const struct netifs *netifs, unsigned int host)
{
	struct device *device =
		add_device(state, host, FORM_LOCAL, netif_by_name(netifs, "lo"), NULL);
	uint8_t number = device_number(state, device_index(state, device));

	if (state_is_cluster(state))
		snprintf(device->netdev, IF_NAMESIZE, HOST_INTERFACE "%u", number);
	device->member_count = state->settings.member_count;
	for (uint32_t i = 0; i < device->member_count; i++) {
		snprintf(device->members[i].name, IF_NAMESIZE, "member%u",
			 (uint8_t)(number * device->member_count + i));
		device->members[i].carrier = true;
	}
}

static void add_host(struct state *state, const struct netifs *netifs, unsigned int host)
{
	state->hosts[host].first_device = state->device_count;
	state->hosts[host].boot_id = random_u64() | 1;
	for (uint32_t i = 0; i < state->settings.hosts.entries[host].adapters; i++)
		add_local(state, netifs, host);
}

int setup_devices(struct state *state, const struct netifs *netifs, struct reason *reason)
{
	const struct settings *settings = &state->settings;
	int error = 0;

	if (settings->member_count && !settings_bond_is_simulated(settings))
		error = add_bond(state, netifs, reason);
	for (uint32_t i = 0; !error && i < settings->netdev_count; i++)
		error = add_netdev(state, netifs, settings->netdevs[i], reason);
	for (uint32_t host = 0; host < settings->hosts.count; host++)
		add_host(state, netifs, host);
	if (!error && !state->device_count)
		add_local(state, netifs, 0);
	return error;
}

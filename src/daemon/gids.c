#include "daemon/gids.h"

#include "base/log.h"
#include "mgmt/cm_bind.h"

struct candidates {
	uint32_t count;
	struct gid_entry entries[GID_TABLE_SIZE - 1];
};

enum rank {
	RANK_IPV4,
	RANK_IPV6,
	RANK_LINK_LOCAL,
	RANKS
};

static enum rank rank_of(const union ibv_gid *gid)
{
	return gid_is_ipv4(gid) ? RANK_IPV4 : gid_is_link_local(gid) ? RANK_LINK_LOCAL : RANK_IPV6;
}

static bool contains(const struct gid_entry *entries, uint32_t count, const union ibv_gid *gid)
{
	for (uint32_t i = 0; i < count; i++)
		if (gid_equal(&entries[i].gid, gid))
			return true;
	return false;
}

static void offer(struct candidates *candidates, const union ibv_gid *gid, uint32_t ifindex,
		  const char *netdev)
{
	struct gid_entry *entry = &candidates->entries[candidates->count];

	if (contains(candidates->entries, candidates->count, gid))
		return;
	if (candidates->count == ARRAY_SIZE(candidates->entries)) {
		log_warn(
			"the GID table is full, so %s is left out; use --netdev to choose an interface",
			gid_format(gid).text);
		return;
	}
	*entry = (struct gid_entry){ .gid = *gid, .ifindex = ifindex };
	copy_string(entry->netdev, sizeof(entry->netdev), netdev);
	candidates->count++;
}

static bool belongs(const struct device *device, const struct netif *link, const union ibv_gid *gid,
		    const union ibv_gid *bond_address)
{
	if (device->form == FORM_BOND)
		return gid_equal(gid, bond_address);
	return device->form == FORM_LOCAL ? link->up : link->index == device->ifindex;
}

/* Lists the device's addresses in order of rank. */
static void collect_from_interfaces(const struct device *device, const struct netifs *netifs,
				    const union ibv_gid *bond_address,
				    struct candidates *candidates)
{
	union ibv_gid localhost = gid_from_ipv4(&(uint32_t){ htobe32(INADDR_LOOPBACK) });

	/* The local device has this address even while the loopback interface is down. */
	if (device->form == FORM_LOCAL)
		offer(candidates, &localhost, device->ifindex, device->netdev);
	for (enum rank rank = 0; rank < RANKS; rank++) {
		for (size_t i = 0; i < netifs->address_count; i++) {
			const struct netif_address *address = &netifs->addresses[i];
			const struct netif *link = netif_by_index(netifs, address->index);

			if (link && rank_of(&address->gid) == rank &&
			    belongs(device, link, &address->gid, bond_address))
				offer(candidates, &address->gid, link->index, link->name);
		}
	}
}

static void collect(const struct state *state, const struct device *device,
		    const struct netifs *netifs, struct candidates *candidates)
{
	union ibv_gid own =
		host_address(device->host, device_number(state, device_index(state, device)));

	candidates->count = 0;
	if (device->unplugged)
		return;
	if (state_is_cluster(state))
		offer(candidates, &own, device->ifindex, device->netdev);
	else
		collect_from_interfaces(device, netifs, &state->settings.bond_address, candidates);
}

/* The adapter's own index for IPv4 repeats the best such address, unless it has one already. */
static void place_ipv4(const struct device *device, struct gid_entry *table,
		       const struct candidates *wanted)
{
	uint64_t index = device->adapter.traits[HABIT_IPV4_GID_INDEX];

	if (index && wanted->count && gid_is_ipv4(&wanted->entries[0].gid) &&
	    !gid_is_ipv4(&table[index].gid))
		table[index] = wanted->entries[0];
}

/* Index 0 is never given: it is the best address's, or stays empty once that has moved. */
static int find_free(const struct gid_entry *table, uint32_t after)
{
	for (uint32_t step = 1; step < GID_TABLE_SIZE; step++) {
		uint32_t index = (after + step) % GID_TABLE_SIZE;

		if (index && gid_is_zero(&table[index].gid))
			return (int)index;
	}
	return -ENOSPC;
}

static bool place(struct gid_entry *table, const struct gid_entry *entry)
{
	int index = find_free(table, 0);

	if (index >= 0)
		table[index] = *entry;
	return index >= 0;
}

static void count_used(struct device *device)
{
	for (uint32_t i = device->gids_used; i < GID_TABLE_SIZE; i++)
		if (!gid_is_zero(&device->gids[i].gid))
			store_release(&device->gids_used, i + 1);
}

bool gids_update(const struct state *state, struct device *device, const struct netifs *netifs)
{
	struct gid_entry table[GID_TABLE_SIZE], *best = &table[device->primary_gid];
	struct candidates wanted;

	collect(state, device, netifs, &wanted);
	memcpy(table, device->gids, sizeof(table));
	for (uint32_t i = 0; i < GID_TABLE_SIZE; i++)
		if (!table[i].adopted && !contains(wanted.entries, wanted.count, &table[i].gid))
			memset(&table[i], 0, sizeof(table[i]));
	/* Programs default to index 0, so it holds the best address. IPv6 is listed again later. */
	if (wanted.count &&
	    (gid_is_zero(&best->gid) || rank_of(&wanted.entries[0].gid) < rank_of(&best->gid)))
		*best = wanted.entries[0];
	if (!device->primary_gid)
		place_ipv4(device, table, &wanted);
	for (uint32_t i = 0; i < wanted.count; i++) {
		uint32_t first =
			gid_is_ipv4(&wanted.entries[i].gid) || device->form == FORM_BOND ? 0 : 1;

		if (!contains(table + first, GID_TABLE_SIZE - first, &wanted.entries[i].gid))
			place(table, &wanted.entries[i]);
	}
	if (!memcmp((char *)table, (char *)device->gids, sizeof(table)))
		return false;
	memcpy(device->gids, table, sizeof(table));
	count_used(device);
	return true;
}

bool gids_adopt(struct device *device, const union ibv_gid *address)
{
	struct gid_entry entry = device->gids[device->primary_gid];

	entry.gid = *address;
	entry.adopted = true;
	if (!place(device->gids, &entry))
		return false;
	count_used(device);
	return true;
}

/* No sooner, since a program may go on using an address's index without its identifier. */
bool gids_make_room(struct device *device, struct cm *cm)
{
	if (find_free(device->gids, 0) >= 0)
		return false;
	for (struct gid_entry *entry = device->gids; entry < device->gids + GID_TABLE_SIZE; entry++)
		if (entry->adopted && !cm_uses_gid(cm, &entry->gid))
			memset(entry, 0, sizeof(*entry));
	return find_free(device->gids, 0) >= 0;
}

/* An adapter may list the address twice, and a program may rely on either index. */
bool gids_move(struct device *device)
{
	struct gid_entry moved = device->gids[device->primary_gid];
	int index = find_free(device->gids, device->primary_gid);

	if (index < 0 || gid_is_zero(&moved.gid))
		return false;
	device->gids[index] = moved;
	count_used(device);
	device->primary_gid = index;
	for (int i = 0; i < GID_TABLE_SIZE; i++)
		if (i != index && gid_equal(&device->gids[i].gid, &moved.gid))
			memset(&device->gids[i], 0, sizeof(device->gids[i]));
	return true;
}

void gids_forget(struct device *device)
{
	memset(device->gids, 0, sizeof(device->gids));
	device->primary_gid = 0;
}

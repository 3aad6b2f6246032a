#include "daemon/gids.h"

#include "base/log.h"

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
static void collect(const struct device *device, const struct netifs *netifs,
		    const union ibv_gid *bond_address, struct candidates *candidates)
{
	union ibv_gid localhost = gid_from_ipv4(&(uint32_t){ htobe32(INADDR_LOOPBACK) });

	candidates->count = 0;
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

static void place(struct gid_entry *table, const struct gid_entry *entry)
{
	for (uint32_t i = 1; i < GID_TABLE_SIZE; i++) {
		if (gid_is_zero(&table[i].gid)) {
			table[i] = *entry;
			return;
		}
	}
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

bool gids_update(struct device *device, const struct netifs *netifs,
		 const union ibv_gid *bond_address)
{
	struct gid_entry table[GID_TABLE_SIZE];
	struct candidates wanted;

	collect(device, netifs, bond_address, &wanted);
	memcpy(table, device->gids, sizeof(table));
	for (uint32_t i = 0; i < GID_TABLE_SIZE; i++)
		if (!contains(wanted.entries, wanted.count, &table[i].gid))
			memset(&table[i], 0, sizeof(table[i]));
	/* Programs default to index 0, so it holds the best address. IPv6 is listed again later. */
	if (wanted.count && (gid_is_zero(&table[0].gid) ||
			     rank_of(&wanted.entries[0].gid) < rank_of(&table[0].gid)))
		table[0] = wanted.entries[0];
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
	for (uint32_t i = device->gids_used; i < GID_TABLE_SIZE; i++)
		if (!gid_is_zero(&table[i].gid))
			store_release(&device->gids_used, i + 1);
	return true;
}

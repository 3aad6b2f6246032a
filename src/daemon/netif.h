/* The host's interfaces, addresses and routes, from rtnetlink. */
#pragma once

#include <net/if.h>

#include "wire/gid.h"

/* How a kernel bond picks a member for a packet. */
enum bond_balance {
	BALANCE_NONE, /* not by the hash policy: active-backup, or balance-alb by address */
	BALANCE_HASH, /* by xmit_hash_policy */
	BALANCE_ROUND_ROBIN,
	BALANCE_BROADCAST,
};

struct netif {
	uint32_t index, mtu, master;
	char name[IF_NAMESIZE];
	uint8_t mac[6];
	bool up, carrier, loopback;
	bool is_bond, hashes_ports;
	enum bond_balance balance;
	bool has_standby;	/* a bond whose mode keeps some members in reserve */
	bool is_backup, failed; /* a bond's member, as the bond sees it */
};

struct netif_address {
	union ibv_gid gid;
	uint32_t index;
};

struct netifs {
	struct mnl_socket *queries, *changes;
	uint32_t sequence;
	struct netif *links;
	struct netif_address *addresses;
	size_t link_count, address_count;
};

int netifs_open(struct netifs *netifs);
/* Readable when netifs_refresh() has something new. */
int netifs_changes_fd(const struct netifs *netifs);
void netifs_close(struct netifs *netifs);
int netifs_refresh(struct netifs *netifs);
/* Asks the kernel about one interface. False too if it is gone. */
bool netifs_query_carrier(struct netifs *netifs, uint32_t index);

const struct netif *netif_by_name(const struct netifs *netifs, const char *name);
const struct netif *netif_by_index(const struct netifs *netifs, uint32_t index);
/* The largest path MTU that fits an interface's MTU, or 0 if none does. */
enum ibv_mtu netif_roce_mtu(uint32_t interface_mtu);

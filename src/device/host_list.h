/* The hosts that --hosts names, and their addresses. */
#pragma once

#include "base/log.h"
#include "device/caps.h"
#include "wire/gid.h"

#define HOST_NAME_SIZE 32
#define HOST_LIST_TEXT_SIZE (MAX_HOSTS * (HOST_NAME_SIZE + 2))
/* Where a host's index is expected: none in particular, or the whole cluster. */
#define NO_HOST 255
#define HOST_BIT(host) (1ULL << (host))
/* Adapter N of each host is on the interface of this name and number, in a subnet of its own. */
#define HOST_INTERFACE "roce"
#define HOST_NETMASK 0xffffff00U

struct host_entry {
	char name[HOST_NAME_SIZE];
	uint32_t adapters;
};

/* Empty unless the devices form a cluster. */
struct host_list {
	uint32_t count;
	struct host_entry entries[MAX_HOSTS];
};

/* Appends NAME[:ADAPTERS],... A number in place of a name gives that many: host0, host1... */
int host_list_parse(struct host_list *list, const char *text, struct reason *reason);
/* Appends what host_list_parse() would take. */
void host_list_format(const struct host_list *list, char *text, size_t size);
unsigned int host_list_adapters(const struct host_list *list);
/* Ignores case. Returns the host's index, or -ENOENT. */
int host_list_find(const struct host_list *list, const char *name);
/* The same for what a person typed; the reason lists the hosts. */
int host_list_choose(const struct host_list *list, const char *typed, struct reason *reason);
/* Gives a bit for each of the names that `separator` parts. None may be repeated. */
int host_list_choose_set(const struct host_list *list, const char *typed, char separator,
			 uint64_t *set, struct reason *reason);
/* Writes the names of a set, joined by commas, and ends in "..." if they do not fit. */
void host_list_name_set(const struct host_list *list, uint64_t set, char *text, size_t size);

/* 127.77.ADAPTER.HOST, with hosts counted from 1. */
union ibv_gid host_address(unsigned int host, unsigned int adapter);
/* Whether the address lies in 127.77.0.0/16, whether or not a host has it. */
bool address_is_in_cluster_range(const union ibv_gid *address);
/* The host and the adapter that an address of that range stands for. Neither need exist. */
unsigned int address_host(const union ibv_gid *address);
unsigned int address_adapter(const union ibv_gid *address);
/* Returns the index of the host that has the address, or -ENOENT. */
int host_list_find_address(const struct host_list *list, const union ibv_gid *address);

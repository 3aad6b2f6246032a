/* The device options of `uroce run` and `uroce up`. */
#pragma once

#include "device/device.h"
#include "device/fault_rule.h"

#define OPTIONS_SIZE (1024 + HOST_LIST_TEXT_SIZE)

struct settings {
	uint32_t netdev_count;
	char netdevs[MAX_HOST_DEVICES][IF_NAMESIZE];
	uint32_t member_count;			/* of --bond */
	char members[MAX_MEMBERS][IF_NAMESIZE]; /* empty if simulated */
	union ibv_gid bond_address;
	struct host_list hosts;
	enum adapter_id adapter;
	uint64_t limits[LIMITS];
	uint32_t limits_given; /* a bit for each */
	bool seeded;	       /* by --seed */
	uint64_t seed;	       /* otherwise the daemon draws it */
	uint32_t fault_count;
	struct fault_rule faults[MAX_FAULT_RULES];
};

void settings_init(struct settings *settings);

int settings_add_netdev(struct settings *settings, const char *text, struct reason *reason);
int settings_set_bond(struct settings *settings, const char *text, struct reason *reason);
int settings_set_address(struct settings *settings, const char *text, struct reason *reason);
int settings_set_adapter(struct settings *settings, const char *text, struct reason *reason);
int settings_add_hosts(struct settings *settings, const char *text, struct reason *reason);
/* Takes NAME=N, or a list of them. */
int settings_add_limit(struct settings *settings, const char *text, struct reason *reason);
int settings_set_seed(struct settings *settings, const char *text, struct reason *reason);
/* Checks that the options go together. */
int settings_check(const struct settings *settings, struct reason *reason);

/* The adapter that --adapter names, lowered by --limit. */
void settings_load_adapter(const struct settings *settings, struct adapter *adapter);

/* Writes the options but for --fault and --seed, with a space before each word. */
void settings_describe(const struct settings *settings, char text[OPTIONS_SIZE]);
/* Returns -EEXIST, and says how, if they differ. */
int settings_compare(const struct settings *running, const struct settings *wanted,
		     struct reason *reason);

static inline bool settings_bond_is_simulated(const struct settings *settings)
{
	return settings->member_count && !settings->members[0][0];
}

#include "device/settings.h"

#include "base/text.h"

void settings_init(struct settings *settings)
{
	memset(settings, 0, sizeof(*settings));
	memcpy(settings->limits, resource_maximum, sizeof(settings->limits));
}

static bool names_interface(const struct settings *settings, const char *name)
{
	for (uint32_t i = 0; i < settings->netdev_count; i++)
		if (!strcmp(settings->netdevs[i], name))
			return true;
	for (uint32_t i = 0; i < settings->member_count; i++)
		if (!strcmp(settings->members[i], name))
			return true;
	return false;
}

static int parse_interface(const struct settings *settings, const char *text, size_t length,
			   char name[IF_NAMESIZE], struct reason *reason)
{
	if (!text_trim(name, IF_NAMESIZE, text, length) || !name[0])
		return because(reason, EINVAL,
			       "'%.*s' is no interface name; `ip link` lists the interfaces",
			       (int)min_u64(length, 40), text);
	if (names_interface(settings, name))
		return because(reason, EINVAL, "interface %s is repeated; name it once", name);
	return 0;
}

int settings_add_netdev(struct settings *settings, const char *text, struct reason *reason)
{
	int error;

	if (settings->netdev_count == MAX_DEVICES)
		return because(reason, EINVAL, "there can be at most %d devices", MAX_DEVICES);
	error = parse_interface(settings, text, strlen(text),
				settings->netdevs[settings->netdev_count], reason);
	settings->netdev_count += !error;
	return error;
}

static int bad_member_count(const char *text, struct reason *reason)
{
	return because(
		reason, EINVAL,
		"'%.40s' is no bond; give 2 to %d interfaces, as in eth0,eth1, or their number",
		text, MAX_MEMBERS);
}

int settings_set_bond(struct settings *settings, const char *text, struct reason *reason)
{
	char number[32];
	uint64_t count;

	if (settings->member_count)
		return because(reason, EINVAL, "--bond is repeated; there can be one bond");
	if (!strchr(text, ',')) {
		if (!text_fold(number, sizeof(number), text) ||
		    text_to_integer(number, MAX_MEMBERS, &count) || count < 2)
			return bad_member_count(text, reason);
		settings->member_count = count;
		return 0;
	}
	for (const char *name = text;; name++) {
		size_t length = strcspn(name, ",");
		int error;

		if (settings->member_count == MAX_MEMBERS)
			return bad_member_count(text, reason);
		error = parse_interface(settings, name, length,
					settings->members[settings->member_count], reason);
		if (error)
			return error;
		settings->member_count++;
		name += length;
		if (!*name)
			return 0;
	}
}

int settings_set_address(struct settings *settings, const char *text, struct reason *reason)
{
	char folded[64];

	if (!text_fold(folded, sizeof(folded), text) ||
	    gid_parse(folded, &settings->bond_address) || gid_is_wildcard(&settings->bond_address))
		return because(
			reason, EINVAL,
			"'%s' is no address; give one of this host's, without a prefix length",
			folded);
	return 0;
}

static int parse_limit_value(enum resource resource, const char *text, uint64_t *limit,
			     struct reason *reason)
{
	double bytes;

	if (resource != RESOURCE_MEMORY) {
		if (!text_to_count(text, resource_maximum[resource], limit))
			return 0;
		return because(
			reason, EINVAL,
			"'%s' is no limit for %s; give a whole number from 0 to %llu, as in 100 or 4k",
			text, resource_names[resource],
			(unsigned long long)resource_maximum[resource]);
	}
	if (text_to_quantity(text, byte_units, &bytes))
		return because(reason, EINVAL,
			       "'%s' is no size; give bytes, or K, M, G or T of them, as in 64M",
			       text);
	*limit = (uint64_t)bytes;
	return 0;
}

static int parse_limit(struct settings *settings, char *text, struct reason *reason)
{
	const char *name = strsep(&text, "=");
	int resource = text_find(name, resource_names, LIMITED_RESOURCES);
	char choices[128];

	if (resource < 0)
		return because(
			reason, EINVAL, "'%.40s' is no resource; choose %s", name,
			text_choices(choices, sizeof(choices), resource_names, LIMITED_RESOURCES));
	if (!text)
		return because(reason, EINVAL, "'%s' needs a number, as in --limit %s=64", name,
			       name);
	return parse_limit_value(resource, text, &settings->limits[resource], reason);
}

int settings_add_limit(struct settings *settings, const char *text, struct reason *reason)
{
	char folded[200], *rest = folded;
	int error;

	if (!text_fold_list(folded, sizeof(folded), text))
		return because(reason, EINVAL,
			       "a list of limits has at most %zu characters; repeat --limit",
			       sizeof(folded) - 1);
	error = parse_limit(settings, strsep(&rest, ","), reason);
	while (!error && rest) {
		char *item = strsep(&rest, ",");

		if (*item)
			error = parse_limit(settings, item, reason);
	}
	return error;
}

int settings_check(const struct settings *settings, struct reason *reason)
{
	bool simulated = settings_bond_is_simulated(settings);
	bool real_bond = settings->member_count && !simulated;

	if (real_bond && gid_is_zero(&settings->bond_address))
		return because(reason, EINVAL,
			       "a bond of interfaces needs --address, an address of this host");
	if (!real_bond && !gid_is_zero(&settings->bond_address))
		return because(reason, EINVAL, "--address goes with --bond IF,IF; leave it out");
	if (simulated && settings->netdev_count)
		return because(
			reason, EINVAL,
			"--bond N is the local device, which --netdev replaces; give one of them");
	if (settings->netdev_count + real_bond > MAX_DEVICES)
		return because(reason, EINVAL, "there can be at most %d devices", MAX_DEVICES);
	return 0;
}

#define OPTIONS_SIZE 1024

static void describe_devices(const struct settings *settings, char *text)
{
	for (uint32_t i = 0; i < settings->netdev_count; i++)
		text_append(text, OPTIONS_SIZE, " --netdev %s", settings->netdevs[i]);
	if (settings_bond_is_simulated(settings)) {
		text_append(text, OPTIONS_SIZE, " --bond %u", settings->member_count);
	} else if (settings->member_count) {
		for (uint32_t i = 0; i < settings->member_count; i++)
			text_append(text, OPTIONS_SIZE, "%s%s", i ? "," : " --bond ",
				    settings->members[i]);
		text_append(text, OPTIONS_SIZE, " --address %s",
			    gid_format(&settings->bond_address).text);
	}
}

static void describe_limits(const struct settings *settings, char *text)
{
	for (unsigned int i = 0; i < LIMITED_RESOURCES; i++)
		if (settings->limits[i] != resource_maximum[i])
			text_append(text, OPTIONS_SIZE, " --limit %s=%llu", resource_names[i],
				    (unsigned long long)settings->limits[i]);
}

static void describe_faults(const struct settings *settings, char *text)
{
	for (uint32_t i = 0; i < settings->fault_count; i++)
		text_append(text, OPTIONS_SIZE, " --fault %s", settings->faults[i].text);
}

/* Rules are compared by meaning, since `2%` and `0.02` are spelled differently. */
static bool same_faults(const struct settings *a, const struct settings *b)
{
	for (uint32_t i = 0; i < a->fault_count; i++)
		if (memcmp((const char *)&a->faults[i], (const char *)&b->faults[i],
			   offsetof(struct fault_rule, text)) != 0)
			return false;
	return a->fault_count == b->fault_count;
}

int settings_compare(const struct settings *running, const struct settings *wanted,
		     struct reason *reason)
{
	static const struct {
		void (*describe)(const struct settings *settings, char *text);
		const char *none;
	} parts[] = { { describe_devices, " the local device" },
		      { describe_limits, " no --limit" },
		      { describe_faults, " no --fault" } };

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		char have[OPTIONS_SIZE] = "", want[OPTIONS_SIZE] = "";

		parts[i].describe(running, have);
		parts[i].describe(wanted, want);
		if (parts[i].describe == describe_faults ? same_faults(running, wanted)
							 : !strcmp(have, want))
			continue;
		return because(
			reason, EEXIST,
			"the devices are running with%.90s, but this asks for%.90s; give the same options or none, run `uroce down`, or set another UROCE_DIR",
			have[0] ? have : parts[i].none, want[0] ? want : parts[i].none);
	}
	return 0;
}

#include "device/settings.h"

#include "base/text.h"

void settings_init(struct settings *settings)
{
	memset(settings, 0, sizeof(*settings));
	memcpy(settings->limits, resource_maximum, sizeof(resource_maximum));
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

	if (settings->netdev_count == MAX_HOST_DEVICES)
		return because(reason, EINVAL, "there can be at most %d devices", MAX_HOST_DEVICES);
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

int settings_add_hosts(struct settings *settings, const char *text, struct reason *reason)
{
	return host_list_parse(&settings->hosts, text, reason);
}

int settings_set_adapter(struct settings *settings, const char *text, struct reason *reason)
{
	int id = adapter_find(text, reason);

	if (id < 0)
		return id;
	if (settings->adapter && (int)settings->adapter != id)
		return because(reason, EINVAL, "it is repeated; the devices share one adapter");
	settings->adapter = id;
	return 0;
}

void settings_load_adapter(const struct settings *settings, struct adapter *adapter)
{
	adapter_load(settings->adapter, adapter);
	for (enum trait limit = 0; limit < LIMITS; limit++)
		if (settings->limits_given >> limit & 1)
			adapter_lower(adapter, limit, settings->limits[limit]);
}

/* For a queue's size, whatever some adapter has, so that the options may come in any order. */
static uint64_t highest_limit(enum trait limit)
{
	struct adapter adapter;
	uint64_t highest = 0;

	if (limit <= LIMIT_MEMORY)
		return resource_maximum[limit];
	for (enum adapter_id id = 0; id < ADAPTERS; id++) {
		adapter_load(id, &adapter);
		highest = max_u64(highest, adapter_limit(&adapter, limit));
	}
	return highest;
}

static int parse_limit_value(enum trait limit, const char *text, uint64_t *value,
			     struct reason *reason)
{
	/* Every queue has room for one entry. */
	unsigned int lowest = limit == LIMIT_QP_WR || limit == LIMIT_SGE || limit == LIMIT_CQE;
	double bytes;

	if (!resource_is_bytes((enum resource)limit) && limit != LIMIT_MEMLOCK) {
		if (!text_to_count(text, highest_limit(limit), value) && *value >= lowest)
			return 0;
		return because(reason, EINVAL,
			       "'%s' is no limit for %s; give a whole number from %u to %llu%s",
			       text, trait_infos[limit].option, lowest,
			       (unsigned long long)highest_limit(limit),
			       highest_limit(limit) >= 4 * KIB ? ", as in 100 or 4k" : "");
	}
	if (text_to_quantity(text, byte_units, &bytes))
		return because(reason, EINVAL,
			       "'%s' is no size; give bytes, or K, M, G or T of them, as in 64M",
			       text);
	*value = (uint64_t)bytes;
	return 0;
}

/* Neighbours in the table may share an option, as the depths of QPs and of SRQs do. */
static bool shares_option_with_previous(enum trait limit)
{
	const char *option = trait_infos[limit].option;

	return limit && option && trait_infos[limit - 1].option &&
	       !strcmp(option, trait_infos[limit - 1].option);
}

static int parse_limit(struct settings *settings, char *text, struct reason *reason)
{
	const char *name = strsep(&text, "="), *options[LIMITS];
	char choices[128];
	uint64_t value = 0;
	int limit, error;

	for (enum trait i = 0; i < LIMITS; i++)
		options[i] = shares_option_with_previous(i) ? NULL : trait_infos[i].option;
	limit = text_find(name, options, LIMITS);
	if (limit < 0)
		return because(reason, EINVAL, "'%.40s' is no resource; choose %s", name,
			       text_choices(choices, sizeof(choices), options, LIMITS));
	if (!text)
		return because(reason, EINVAL, "'%s' needs a number, as in --limit %s=%s", name,
			       name, limit == LIMIT_SGE ? "4" : "64");
	error = parse_limit_value(limit, text, &value, reason);
	if (error)
		return error;
	do {
		settings->limits[limit] = value;
		settings->limits_given |= 1U << limit;
	} while (++limit < LIMITS && shares_option_with_previous(limit));
	return 0;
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

int settings_set_seed(struct settings *settings, const char *text, struct reason *reason)
{
	char folded[32];

	if (settings->seeded)
		return because(reason, EINVAL, "--seed is repeated; give one");
	if (!text_fold(folded, sizeof(folded), text) ||
	    text_to_count(folded, INT64_MAX, &settings->seed))
		return because(reason, EINVAL,
			       "'%.40s' is no seed; give a whole number from 0 to %lld", text,
			       (long long)INT64_MAX);
	settings->seeded = true;
	return 0;
}

int settings_check(const struct settings *settings, struct reason *reason)
{
	bool simulated = settings_bond_is_simulated(settings);
	bool real_bond = settings->member_count && !simulated;

	if (settings->hosts.count && (settings->netdev_count || real_bond))
		return because(
			reason, EINVAL,
			"the hosts of --hosts have no wire; leave out --netdev and --bond IF,IF");
	if (real_bond && gid_is_zero(&settings->bond_address))
		return because(reason, EINVAL,
			       "a bond of interfaces needs --address, an address of this host");
	if (!real_bond && !gid_is_zero(&settings->bond_address))
		return because(reason, EINVAL, "--address goes with --bond IF,IF; leave it out");
	if (simulated && settings->netdev_count)
		return because(
			reason, EINVAL,
			"--bond N is the local device, which --netdev replaces; give one of them");
	if (settings->netdev_count + real_bond > MAX_HOST_DEVICES)
		return because(reason, EINVAL, "there can be at most %d devices", MAX_HOST_DEVICES);
	return 0;
}

static void describe_devices(const struct settings *settings, char *text)
{
	if (settings->hosts.count) {
		text_append(text, OPTIONS_SIZE, " --hosts ");
		host_list_format(&settings->hosts, text, OPTIONS_SIZE);
	}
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

static void describe_adapter(const struct settings *settings, char *text)
{
	if (settings->adapter)
		text_append(text, OPTIONS_SIZE, " --adapter %s",
			    adapter_rows[settings->adapter].name);
}

static void describe_limits(const struct settings *settings, char *text)
{
	struct adapter adapter;

	settings_load_adapter(settings, &adapter);
	for (enum trait limit = 0; limit < LIMITS; limit++)
		if (adapter_is_lowered(&adapter, limit) &&
		    !(shares_option_with_previous(limit) &&
		      adapter_is_lowered(&adapter, limit - 1)))
			text_append(text, OPTIONS_SIZE, " --limit %s=%llu",
				    trait_infos[limit].option,
				    (unsigned long long)adapter_limit(&adapter, limit));
}

void settings_describe(const struct settings *settings, char text[OPTIONS_SIZE])
{
	text[0] = '\0';
	describe_devices(settings, text);
	describe_adapter(settings, text);
	describe_limits(settings, text);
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
		      { describe_adapter, " no --adapter" },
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
	if (wanted->seeded && wanted->seed != running->seed)
		return because(
			reason, EEXIST,
			"the devices are running with --seed %llu, but this asks for --seed %llu; give the same seed or none, run `uroce down`, or set another UROCE_DIR",
			(unsigned long long)running->seed, (unsigned long long)wanted->seed);
	return 0;
}

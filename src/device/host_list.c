#include "device/host_list.h"

#include <ctype.h>
#include <stdio.h>

#include "base/text.h"

#define CLUSTER_NETWORK 77 /* the second byte of each address */
#define WORD_SIZE 64

static int check_name(const struct host_list *list, const char *name, struct reason *reason)
{
	size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-.");

	if (!isalpha((unsigned char)name[0]) || name[length] || length >= HOST_NAME_SIZE)
		return because(
			reason, EINVAL,
			"'%.40s' is no host name; start with a letter, and use at most %d letters, digits, hyphens and dots",
			name, HOST_NAME_SIZE - 1);
	if (!strcmp(name, "localhost"))
		return because(reason, EINVAL,
			       "localhost is each host's name for itself; choose another name");
	if (host_list_find(list, name) >= 0)
		return because(reason, EINVAL, "host %s is repeated; name it once", name);
	return 0;
}

static int add_host(struct host_list *list, const char *name, unsigned int adapters,
		    struct reason *reason)
{
	int error = check_name(list, name, reason);

	if (error)
		return error;
	if (list->count == MAX_HOSTS)
		return because(reason, EINVAL, "there can be at most %d hosts", MAX_HOSTS);
	if (host_list_adapters(list) + adapters > MAX_DEVICES)
		return because(reason, EINVAL, "the hosts can have at most %d adapters in all",
			       MAX_DEVICES);
	copy_string(list->entries[list->count].name, HOST_NAME_SIZE, name);
	list->entries[list->count++].adapters = adapters;
	return 0;
}

static int add_numbered(struct host_list *list, const char *text, unsigned int adapters,
			struct reason *reason)
{
	uint64_t count;
	int error = 0;

	if (text_to_integer(text, MAX_HOSTS, &count) || !count)
		return because(reason, EINVAL, "'%.40s' is no number of hosts; give 1 to %d", text,
			       MAX_HOSTS);
	while (!error && count--) {
		char name[HOST_NAME_SIZE];

		snprintf(name, sizeof(name), "host%u", list->count);
		error = add_host(list, name, adapters, reason);
	}
	return error;
}

static int add_item(struct host_list *list, char *item, struct reason *reason)
{
	const char *name = strsep(&item, ":");
	uint64_t adapters = 1;

	if (item && (text_to_integer(item, MAX_HOST_DEVICES, &adapters) || !adapters))
		return because(reason, EINVAL,
			       "'%.40s' is no number of adapters; give 1 to %d, as in a:2", item,
			       MAX_HOST_DEVICES);
	if (name[0] && !name[strspn(name, "0123456789")])
		return add_numbered(list, name, adapters, reason);
	return add_host(list, name, adapters, reason);
}

/*
 * Copies the text up to the separator in lower case, and returns what follows that, or NULL at the
 * end. White space within a name stays, so that "a b" is refused and not taken for "ab".
 */
static const char *next_word(const char *text, char separator, char word[WORD_SIZE])
{
	const char *end = strchrnul(text, separator);

	text_trim(word, WORD_SIZE, text, end - text);
	for (char *letter = word; *letter; letter++)
		*letter = (char)tolower((unsigned char)*letter);
	return *end ? end + 1 : NULL;
}

int host_list_parse(struct host_list *list, const char *text, struct reason *reason)
{
	uint32_t before = list->count;
	char item[WORD_SIZE];
	int error = 0;

	while (text && !error) {
		text = next_word(text, ',', item);
		if (item[0])
			error = add_item(list, item, reason);
	}
	if (!error && list->count == before)
		return because(reason, EINVAL,
			       "no host is named; give names, as in a,b,c, or their number");
	return error;
}

void host_list_format(const struct host_list *list, char *text, size_t size)
{
	for (uint32_t i = 0; i < list->count; i++) {
		text_append(text, size, "%s%s", i ? "," : "", list->entries[i].name);
		if (list->entries[i].adapters > 1)
			text_append(text, size, ":%u", list->entries[i].adapters);
	}
}

unsigned int host_list_adapters(const struct host_list *list)
{
	unsigned int total = 0;

	for (uint32_t i = 0; i < list->count; i++)
		total += list->entries[i].adapters;
	return total;
}

int host_list_find(const struct host_list *list, const char *name)
{
	for (uint32_t i = 0; i < list->count; i++)
		if (!strcasecmp(list->entries[i].name, name))
			return (int)i;
	return -ENOENT;
}

static const char *host_choices(const struct host_list *list, char *text, size_t size)
{
	const char *names[MAX_HOSTS];

	for (uint32_t i = 0; i < list->count; i++)
		names[i] = list->entries[i].name;
	text_choices(text, size, names, list->count);
	if (strlen(text) == size - 1)
		snprintf(text, size, "one that `uroce status` lists");
	return text;
}

int host_list_choose(const struct host_list *list, const char *typed, struct reason *reason)
{
	char name[WORD_SIZE], choices[160];
	int host;

	next_word(typed, '\0', name);
	host = host_list_find(list, name);
	if (host >= 0)
		return host;
	if (!list->count)
		return because(
			reason, EINVAL,
			"there is no host '%.40s', as the devices form no cluster; start them with --hosts",
			name);
	return because(reason, EINVAL, "there is no host '%.40s'; choose %s", name,
		       host_choices(list, choices, sizeof(choices)));
}

int host_list_choose_set(const struct host_list *list, const char *typed, char separator,
			 uint64_t *set, struct reason *reason)
{
	char name[WORD_SIZE];

	for (*set = 0; typed;) {
		int host;

		typed = next_word(typed, separator, name);
		host = host_list_choose(list, name, reason);
		if (host < 0)
			return host;
		if (*set & HOST_BIT(host))
			return because(reason, EINVAL, "host %s is repeated; name it once", name);
		*set |= HOST_BIT(host);
	}
	return 0;
}

void host_list_name_set(const struct host_list *list, uint64_t set, char *text, size_t size)
{
	static const char more[] = "...";

	text[0] = '\0';
	for (uint32_t i = 0; i < list->count; i++)
		if (set & HOST_BIT(i))
			text_append(text, size, "%s%s", text[0] ? "," : "", list->entries[i].name);
	if (strlen(text) == size - 1)
		memcpy(text + size - sizeof(more), more, sizeof(more));
}

union ibv_gid host_address(unsigned int host, unsigned int adapter)
{
	return gid_from_ipv4(
		(const uint8_t[]){ IN_LOOPBACKNET, CLUSTER_NETWORK, adapter, host + 1 });
}

bool address_is_in_cluster_range(const union ibv_gid *address)
{
	return gid_is_ipv4(address) && gid_is_loopback(address) &&
	       address->raw[13] == CLUSTER_NETWORK;
}

unsigned int address_host(const union ibv_gid *address)
{
	return (uint8_t)(address->raw[15] - 1);
}

unsigned int address_adapter(const union ibv_gid *address)
{
	return address->raw[14];
}

int host_list_find_address(const struct host_list *list, const union ibv_gid *address)
{
	unsigned int host = address_host(address);

	if (!address_is_in_cluster_range(address) || host >= list->count ||
	    address_adapter(address) >= list->entries[host].adapters)
		return -ENOENT;
	return (int)host;
}

/* The dialogue with the test. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "puppet.h"

struct adapter *adapter;

static const struct command *const topics[] = { object_commands, traffic_commands, hoard_commands };
static char line[1024];

/* The objects last until the program ends. */
int __lsan_is_turned_off(void)
{
	return 1;
}

static const char *find_value(const char *name)
{
	char key[64];
	int length = snprintf(key, sizeof(key), " %s=", name);
	const char *found = strstr(line, key);

	return found ? found + length : NULL;
}

uint64_t argument_or(const char *name, uint64_t fallback)
{
	const char *value = find_value(name);

	return value ? strtoull(value, NULL, 0) : fallback;
}

uint64_t argument(const char *name)
{
	if (!find_value(name))
		FAIL("the argument %s is missing", name);
	return argument_or(name, 0);
}

void *pointer_argument(const char *name)
{
	return (void *)(uintptr_t)argument(name);
}

void answer(const char *name, uint64_t value)
{
	printf(" %s=%" PRIu64, name, value);
}

void answer_pointer(const char *name, const void *pointer)
{
	answer(name, (uintptr_t)pointer);
}

static const struct command *find_command(void)
{
	size_t length = strcspn(line, " \n");

	for (size_t i = 0; i < ARRAY_SIZE(topics); i++)
		for (const struct command *entry = topics[i]; entry->name; entry++)
			if (strlen(entry->name) == length && !strncmp(entry->name, line, length))
				return entry;
	FAIL("there is no such command");
}

int main(void)
{
	setlinebuf(stdout);
	while (fgets(line, sizeof(line), stdin)) {
		check_context("%.200s", line);
		fputs("ok", stdout);
		find_command()->run();
		putchar('\n');
	}
	return 0;
}

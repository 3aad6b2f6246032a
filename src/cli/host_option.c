#include "cli/host_option.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "cli/cli.h"
#include "daemon/programs.h"

#define OPTION "--host"

static char chosen[2 * HOST_NAME_SIZE];

int host_option_set(const char *name, struct reason *reason)
{
	char trimmed[sizeof(chosen)];

	text_trim(trimmed, sizeof(trimmed), name, strlen(name));
	if (!trimmed[0])
		return because(reason, EINVAL, OPTION " needs a host's name");
	if (strchr(trimmed, ','))
		return because(reason, EINVAL,
			       OPTION " takes one name; to start a cluster, write --hosts %.100s",
			       name);
	if (chosen[0] && strcasecmp(chosen, trimmed) != 0)
		return because(reason, EINVAL, OPTION " is repeated; name one host");
	memcpy(chosen, trimmed, sizeof(chosen));
	control_set_host(chosen);
	return 0;
}

bool host_option_was_given(void)
{
	return chosen[0];
}

/* Returns how many arguments the option takes up at the start of these, and gives its value. */
static int match_option(char **argv, const char **value)
{
	if (!strncmp(argv[0], OPTION "=", strlen(OPTION "="))) {
		*value = argv[0] + strlen(OPTION "=");
		return 1;
	}
	*value = argv[1] ? argv[1] : "";
	return strcmp(argv[0], OPTION) ? 0 : 2;
}

int host_option_extract(int argc, char **argv, bool only_leading)
{
	struct reason reason;

	for (int i = 1; i < argc && strcmp(argv[i], "--") != 0;) {
		const char *name;
		int used = match_option(&argv[i], &name);

		if (!used && only_leading)
			break;
		if (used && host_option_set(name, &reason)) {
			fail("%s", reason.text);
			return -EINVAL;
		}
		argc -= used;
		memmove(&argv[i], &argv[i + used], (argc - i + 1) * sizeof(*argv));
		i += !used;
	}
	return argc;
}

/* An empty value removes the variable. */
static int export(const char *name, const char *value)
{
	return *value ? setenv(name, value, true) : unsetenv(name);
}

int host_option_export(const struct session *session, struct reason *reason)
{
	const struct state *state = session->state;
	char hosts[HOST_LIST_TEXT_SIZE] = "", boot_id[24] = "";
	const char *name = state_host_name(state, session->host);

	host_list_format(&state->settings.hosts, hosts, sizeof(hosts));
	if (*name) {
		int error = state_check_host_runs(state, session->host, reason);

		if (error)
			return error;
		snprintf(boot_id, sizeof(boot_id), "%llu",
			 (unsigned long long)load_acquire(&state->hosts[session->host].boot_id));
	}
	if (export(HOST_VARIABLE, name) || export(HOSTS_VARIABLE, hosts) ||
	    export(BOOT_VARIABLE, boot_id) ||
	    (*name && getenv("HOSTNAME") && export("HOSTNAME", name)))
		return because(reason, ENOMEM, "out of memory");
	return 0;
}

#include "cli/link.h"

#include "base/text.h"
#include "cli/cli.h"
#include "cli/host_option.h"
#include "cli/session.h"

/* $UROCE_HOST is only a default, which HOST:NAME overrides. */
static bool contradicts_host_option(const char *label)
{
	const char *colon = strchr(label, ':');
	char host[2 * HOST_NAME_SIZE];

	if (!colon || !host_option_was_given())
		return false;
	text_trim(host, sizeof(host), label, colon - label);
	return strcasecmp(host, control_host()) != 0;
}

int command_link(int argc, char **argv)
{
	static const char *const actions[LINK_ACTIONS] = { "down", "up", "remove", "add" };
	struct control_request request = { .op = CONTROL_SET_LINK };
	char word[16];
	int action;

	if (argc != 3)
		return usage_error("link",
				   "give a device or bond member, then down, up, remove or add");
	text_fold(word, sizeof(word), argv[2]);
	action = text_find(word, actions, LINK_ACTIONS);
	if (action < 0)
		return usage_error("link", "'%s' is no action; choose down or up, remove or add",
				   argv[2]);
	if (contradicts_host_option(argv[1]))
		return usage_error("link", "'%.40s' is not on host %s; leave --host out", argv[1],
				   control_host());
	text_trim((char *)request.data, sizeof(request.data), argv[1], strlen(argv[1]));
	request.length = strlen((char *)request.data);
	request.number = action;
	return ask_daemon(&request);
}

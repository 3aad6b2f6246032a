#include "cli/link.h"

#include "base/text.h"
#include "cli/cli.h"
#include "cli/session.h"

int command_link(int argc, char **argv)
{
	struct control_request request = { .op = CONTROL_SET_LINK };
	char state[16];

	if (argc != 3)
		return usage_error("link", "give a device or bond member, then down or up");
	text_fold(state, sizeof(state), argv[2]);
	if (strcmp(state, "up") != 0 && strcmp(state, "down") != 0)
		return usage_error("link", "'%s' is no state; choose down or up", argv[2]);
	text_trim((char *)request.data, sizeof(request.data), argv[1], strlen(argv[1]));
	request.length = strlen((char *)request.data);
	request.number = !strcmp(state, "up");
	return ask_daemon(&request);
}

#include "cli/up.h"

#include "cli/cli.h"
#include "cli/device_options.h"
#include "cli/host_option.h"
#include "cli/session.h"

int command_up(int argc, char **argv)
{
	struct device_options options;
	struct control_reply reply;
	struct session session;
	int first = device_options_parse(argc, argv, &options), error;

	if (first < 0)
		return EXIT_USAGE;
	if (options.run_option_count)
		return usage_error("up", "unexpected '--%s'", options.run_options[0].name);
	if (first < argc)
		return usage_error("up", "unexpected '%s'", argv[first]);
	if (session_start(&session, &options.settings, options.given, &reply.reason))
		return fail("%s", reply.reason.text);
	error = session_call(&session, &(struct control_request){ .op = CONTROL_KEEP }, &reply);
	session_close(&session);
	return error ? fail("%s", reply.reason.text) : EXIT_OK;
}

int command_down(int argc, char **argv)
{
	struct reason reason;
	int programs;

	if (argc > 1)
		return usage_error("down", "unexpected '%s'", argv[1]);
	if (host_option_was_given())
		return usage_error(
			"down",
			"this removes every host's devices; leave --host out, or use `uroce host NAME off`");
	programs = session_remove_devices(&reason);
	if (programs < 0 && programs != -ESRCH)
		return fail("%s", reason.text);
	if (programs > 0)
		log_line(LOG_WARN, "%d %s still using the devices, and got IBV_EVENT_DEVICE_FATAL",
			 programs, programs == 1 ? "program was" : "programs were");
	return EXIT_OK;
}

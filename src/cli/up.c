#include "cli/up.h"

#include "cli/cli.h"
#include "cli/device_options.h"
#include "cli/host_option.h"
#include "cli/session.h"

static int plug_host_devices(struct session *session, bool in, struct control_reply *reply)
{
	for_each_host_device(device, session->state, session->host) {
		struct control_request request = { .op = CONTROL_SET_LINK,
						   .number = in ? LINK_ADD : LINK_REMOVE };
		int error;

		if (load_acquire(&device->unplugged) != in)
			continue;
		copy_string((char *)request.data, sizeof(request.data), device->name);
		request.length = strlen((char *)request.data);
		error = session_call(session, &request, reply);
		if (error)
			return error;
	}
	return 0;
}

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
	if (!error && host_option_was_given())
		error = plug_host_devices(&session, true, &reply);
	session_close(&session);
	return error ? fail("%s", reply.reason.text) : EXIT_OK;
}

static int remove_host_devices(void)
{
	struct control_reply reply;
	struct session session;
	int error = session_join(&session, &reply.reason);

	if (error)
		return error == -ESRCH ? EXIT_OK : fail("%s", reply.reason.text);
	if (!load_acquire(&session.state->hosts[session.host].off))
		error = plug_host_devices(&session, false, &reply);
	session_close(&session);
	return error ? fail("%s", reply.reason.text) : EXIT_OK;
}

int command_down(int argc, char **argv)
{
	struct reason reason;
	int programs;

	if (argc > 1)
		return usage_error("down", "unexpected '%s'", argv[1]);
	/* Not for $UROCE_HOST: a script that runs on a host must be able to end the cluster. */
	if (host_option_was_given())
		return remove_host_devices();
	programs = session_remove_devices(&reason);
	if (programs < 0 && programs != -ESRCH)
		return fail("%s", reason.text);
	if (programs > 0)
		log_line(LOG_WARN, "%d %s still using the devices, and got IBV_EVENT_DEVICE_FATAL",
			 programs, programs == 1 ? "program was" : "programs were");
	return EXIT_OK;
}

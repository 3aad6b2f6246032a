#include "cli/status.h"

#include "cli/cli.h"
#include "cli/status_json.h"
#include "cli/status_source.h"
#include "cli/status_text.h"

static void print_status(struct source *source, bool json)
{
	struct status status = { .state = source->state,
				 .host = source->session.host,
				 .directory = source->session.directory.path };

	if (status.host != NO_HOST) {
		session_tree_root(&source->session, status.sysfs);
		text_append(status.sysfs, sizeof(status.sysfs), "/sys");
	}
	source_list_qps(source, &status.qps);
	if (json)
		status_print_json(stdout, &status);
	else
		status_print_text(stdout, &status);
	qp_list_free(&status.qps);
}

int command_status(int argc, char **argv)
{
	static const struct option table[] = { { "json", no_argument, NULL, 'j' }, { 0 } };
	struct source source = { 0 };
	struct reason reason;
	bool json = false;
	int option, error;

	while ((option = getopt_long(argc, argv, ":", table, NULL)) != -1) {
		if (option != 'j')
			return option_error(option, argv);
		json = true;
	}
	if (optind < argc)
		return usage_error("status", "unexpected argument '%s'", argv[optind]);
	error = source_join(&source, &reason);
	if (error == -ESRCH && json)
		status_print_json(stdout, NULL);
	if (error)
		return fail("%s", reason.text);
	print_status(&source, json);
	source_leave(&source);
	return EXIT_OK;
}

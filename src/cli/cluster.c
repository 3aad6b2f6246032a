#include "cli/cluster.h"

#include <getopt.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/session.h"
#include "daemon/programs.h"

#define DEATH_PATIENCE (10 * SECOND)

enum host_action {
	ACTION_ADDRESS,
	ACTION_OFF,
	ACTION_ON,
	HOST_ACTIONS
};

static int call(struct session *session, struct control_request *request)
{
	struct control_reply reply;

	return session_call(session, request, &reply) ? fail("%s", reply.reason.text) : EXIT_OK;
}

static int set_power(struct session *session, unsigned int host, bool on)
{
	return call(session, &(struct control_request){
				     .op = CONTROL_SET_POWER, .device = host, .number = on });
}

static bool has_attached_process(const struct state *state, unsigned int host)
{
	if (!load_acquire(&state->hosts[host].off)) /* someone has started it again */
		return false;
	for (uint32_t i = 0; i < load_acquire(&state->processes_used); i++)
		if (load_acquire(&state->processes[i].live) && state->processes[i].host == host)
			return true;
	return false;
}

/* The daemon kills without waiting. A program may have forked meanwhile, so we look again. */
static int power_off(struct session *session, unsigned int host)
{
	const struct state *state = session->state;
	uint64_t boot_id = load_acquire(&state->hosts[host].boot_id);
	uint64_t give_up = clock_now() + DEATH_PATIENCE;
	int status = set_power(session, host, false);

	while (!status &&
	       (programs_kill(boot_id, state->daemon_pid) || has_attached_process(state, host))) {
		if (clock_now() > give_up)
			return fail(
				"host %s is off, but not all its programs have ended; `uroce status` lists those that use a device",
				state_host_name(state, host));
		clock_sleep(MILLISECOND);
		status = call(session, &(struct control_request){ .op = CONTROL_SYNC });
	}
	return status;
}

static int act_on_host(struct session *session, const char *name, enum host_action action)
{
	struct reason reason;
	int host = host_list_choose(&session->state->settings.hosts, name, &reason);
	union ibv_gid address;

	if (host < 0)
		return fail("%s", reason.text);
	if (action != ACTION_ADDRESS)
		return action == ACTION_ON ? set_power(session, host, true)
					   : power_off(session, host);
	address = host_address(host, 0);
	puts(gid_format(&address).text);
	return EXIT_OK;
}

int command_host(int argc, char **argv)
{
	static const char *const actions[HOST_ACTIONS] = { "address", "off", "on" };
	struct session session;
	struct reason reason;
	int action, status;
	char word[16];

	if (argc != 3)
		return usage_error("host", "give a host's name, then address, off or on");
	text_fold(word, sizeof(word), argv[2]);
	action = text_find(word, actions, HOST_ACTIONS);
	if (action < 0)
		return usage_error("host", "'%s' is no action; choose address, off or on", argv[2]);
	if (session_join(&session, &reason))
		return fail("%s", reason.text);
	status = act_on_host(&session, argv[1], action);
	session_close(&session);
	return status;
}

static void cut(uint64_t unreachable[MAX_HOSTS], uint64_t from, uint64_t to)
{
	for (; from; from &= from - 1)
		unreachable[__builtin_ctzll(from)] |= to;
}

static int plan_partition(const struct host_list *hosts, char **groups, bool one_way,
			  uint64_t unreachable[MAX_HOSTS], struct reason *reason)
{
	uint64_t earlier = 0, group;

	for (; *groups; groups++, earlier |= group) {
		int error = host_list_choose_set(hosts, *groups, ',', &group, reason);

		if (error)
			return error;
		if (group & earlier)
			return because(reason, EINVAL, "host %s is in two groups; name it once",
				       hosts->entries[__builtin_ctzll(group & earlier)].name);
		cut(unreachable, earlier, group);
		if (!one_way)
			cut(unreachable, group, earlier);
	}
	return 0;
}

/* With no groups, it heals. */
static int impose_partition(char **groups, bool one_way)
{
	struct control_request request = { .op = CONTROL_PARTITION };
	uint64_t unreachable[MAX_HOSTS] = { 0 };
	struct session session;
	struct reason reason;
	int status;

	if (session_join(&session, &reason))
		return fail("%s", reason.text);
	if (plan_partition(&session.state->settings.hosts, groups, one_way, unreachable, &reason)) {
		status = fail("%s", reason.text);
	} else {
		memcpy(request.data, unreachable, sizeof(unreachable));
		request.length = sizeof(unreachable);
		status = call(&session, &request);
	}
	session_close(&session);
	return status;
}

int command_partition(int argc, char **argv)
{
	static const struct option table[] = { { "one-way", no_argument, NULL, 'o' }, { 0 } };
	bool one_way = false;
	int option;

	while ((option = getopt_long(argc, argv, ":", table, NULL)) != -1) {
		if (option != 'o')
			return option_error(option, argv);
		one_way = true;
	}
	if (argc - optind < 2)
		return usage_error(
			"partition",
			"give two or more groups of hosts, as in `uroce partition a b,c`");
	return impose_partition(argv + optind, one_way);
}

int command_heal(int argc, char **argv)
{
	if (argc > 1)
		return usage_error("heal", "unexpected '%s'", argv[1]);
	return impose_partition(argv + 1, false);
}

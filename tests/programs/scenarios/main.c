/* Runs a scenario, or starts the peers that one asks for. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "scenarios.h"

#define USAGE                                                         \
	"usage: scenarios --serve SOCKET\n"                           \
	"       scenarios [--peers SOCKET] NAME [SETTING=VALUE...]\n" \
	"Without --peers, the peers are descendants of the scenario, on its host.\n"

static struct {
	char role[64];
	char settings[256]; /* each between two spaces */
} order = { .settings = " " };

static struct sockaddr_un server = { .sun_family = AF_UNIX };
static struct part *parts;

/* What a part leaves allocated is no leak. */
int __lsan_is_turned_off(void)
{
	return 1;
}

void part_register(struct part *entry)
{
	entry->next = parts;
	parts = entry;
}

static struct part *find_part(const char *name)
{
	for (struct part *entry = parts; entry; entry = entry->next)
		if (!strcmp(entry->name, name))
			return entry;
	FAIL("nothing is named %s", name);
}

bool setting_is(const char *name, const char *value)
{
	char word[128];

	snprintf(word, sizeof(word), " %s=%s ", name, value);
	return strstr(order.settings, word);
}

long setting(const char *name)
{
	char key[64];
	int length = snprintf(key, sizeof(key), " %s=", name);
	const char *found = strstr(order.settings, key);

	if (!found)
		FAIL("the setting %s is missing", name);
	return strtol(found + length, NULL, 0);
}

struct adapter *the_adapter(void)
{
	static struct adapter *adapter;

	if (!adapter)
		adapter = adapter_open(NULL, 0);
	return adapter;
}

struct peer peer_start(const char *role)
{
	struct peer peer = { .fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0) };

	snprintf(order.role, sizeof(order.role), "%s", role);
	CHECK_OK(connect(peer.fd, (struct sockaddr *)&server, sizeof(server)));
	CHECK_EQ(send(peer.fd, &order, sizeof(order), 0), sizeof(order));
	CHECK_EQ(recv(peer.fd, &peer.pid, sizeof(peer.pid), MSG_WAITALL), sizeof(peer.pid));
	return peer;
}

static _Noreturn void play_role(int fd)
{
	pid_t pid = getpid();

	CHECK_OK(prctl(PR_SET_PDEATHSIG, SIGKILL));
	CHECK_EQ(recv(fd, &order, sizeof(order), MSG_WAITALL), sizeof(order));
	CHECK_EQ(send(fd, &pid, sizeof(pid), 0), sizeof(pid));
	check_context("the role %s", order.role);
	find_part(order.role)->role(fd);
	exit(0);
}

static int open_listener(void)
{
	int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	CHECK_OK(bind(listener, (struct sockaddr *)&server, sizeof(server)));
	CHECK_OK(listen(listener, 8));
	return listener;
}

static _Noreturn void serve(int listener)
{
	signal(SIGCHLD, SIG_IGN);
	for (;;) {
		int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

		CHECK(fd >= 0);
		if (!fork())
			play_role(fd);
		close(fd);
	}
}

static void serve_from_a_child(void)
{
	int listener;
	pid_t child;

	snprintf(server.sun_path + 1, sizeof(server.sun_path) - 1, "scenarios-%d", getpid());
	listener = open_listener();
	child = fork();
	CHECK(child >= 0);
	if (!child) {
		CHECK_OK(prctl(PR_SET_PDEATHSIG, SIGKILL));
		serve(listener);
	}
	/* Under Yama, the peers could not copy directly into their ancestor. */
	prctl(PR_SET_PTRACER, child);
}

static void run(char **arguments)
{
	for (char **word = arguments + 1; *word; word++) {
		size_t used = strlen(order.settings);

		snprintf(order.settings + used, sizeof(order.settings) - used, "%s ", *word);
	}
	find_part(arguments[0])->scenario();
	puts("passed");
}

int main(int argc, char **argv)
{
	setlinebuf(stdout);
	if (argc == 3 && !strcmp(argv[1], "--serve")) {
		int listener;

		snprintf(server.sun_path, sizeof(server.sun_path), "%s", argv[2]);
		listener = open_listener();
		puts("listening");
		serve(listener);
	} else if (argc > 3 && !strcmp(argv[1], "--peers")) {
		snprintf(server.sun_path, sizeof(server.sun_path), "%s", argv[2]);
		run(argv + 3);
	} else if (argc > 1 && argv[1][0] != '-') {
		serve_from_a_child();
		run(argv + 1);
	} else {
		fputs(USAGE, stderr);
		return 2;
	}
	return 0;
}

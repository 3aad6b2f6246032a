#include <stdio.h>

#include "common/rendezvous.h"
#include "habits.h"

#define PORT "7600"

static void play(const struct program *program, const char *version, const char *address)
{
	struct side side = { .corrected = !strcmp(version, "corrected") };
	bool serves = !strcmp(version, "peer");

	side.fd = serves ? rendezvous_accept(address, PORT) : rendezvous_connect(address, PORT);
	side_open(&side, program->type, program->extended, find_ipv4_gid());
	if (serves)
		serve(&side);
	else
		program->run(&side);
}

int main(int argc, char **argv)
{
	if (argc == 4) {
		play(program_find(argv[1]), argv[2], argv[3]);
	} else if (argc >= 2 && !strcmp(argv[1], "survey")) {
		survey(argc > 2);
	} else if (argc == 2 && !strcmp(argv[1], "qps")) {
		exhaust_qps();
	} else if (argc == 2 && !strcmp(argv[1], "memlock")) {
		fill_memlock();
		puts("full");
		fflush(stdout);
		getchar();
	} else {
		FAIL("give PROGRAM peer|buggy|corrected ADDRESS, survey [largest], qps or memlock");
	}
	return 0;
}

/* A server and a client that move data through verbs and compare every byte. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "session.h"

static const char usage[] =
	"usage: transfer --listen ADDRESS [--port N] [--device NAME] [--gid INDEX]\n"
	"       transfer --connect ADDRESS [--port N] [--device NAME] [--gid INDEX]\n"
	"                [--flow-label N] [--timeout N] [--seed N] MODE\n"
	"modes:\n"
	"  matrix [--type rc|uc|ud] [--size MAX]    every opcode, size and way of posting\n"
	"  single [--op write|read|send] [--size N] one RC message\n"
	"  stream [--bytes N | --until-input] [--qps N] [--size MAX]\n"
	"                                           pipelined SENDs, WRITEs and READs\n"
	"  fetch-add [--count N]                    pipelined atomics\n"
	"  watch [--count N] [--size N]             WRITEs to a server that only watches memory\n"
	"Numbers may end in K, M or G.\n";

static const struct mode {
	const char *name;
	void (*run)(struct session *session);
	uint64_t default_size;
} modes[] = {
	{ "matrix", run_matrix, 2 << 20 },  { "single", run_single, 2ull << 30 },
	{ "stream", run_stream, 96 << 10 }, { "fetch-add", run_fetch_add, 0 },
	{ "watch", run_watch, 100000 },
};

static const struct option options[] = {
	{ "listen", required_argument, NULL, 'l' },  { "connect", required_argument, NULL, 'c' },
	{ "port", required_argument, NULL, 'p' },    { "device", required_argument, NULL, 'd' },
	{ "gid", required_argument, NULL, 'g' },     { "flow-label", required_argument, NULL, 'f' },
	{ "timeout", required_argument, NULL, 'T' }, { "seed", required_argument, NULL, 'r' },
	{ "type", required_argument, NULL, 't' },    { "size", required_argument, NULL, 's' },
	{ "op", required_argument, NULL, 'o' },	     { "bytes", required_argument, NULL, 'b' },
	{ "until-input", no_argument, NULL, 'u' },   { "qps", required_argument, NULL, 'q' },
	{ "count", required_argument, NULL, 'n' },   { NULL, 0, NULL, 0 },
};

struct place {
	const char *address, *port, *device;
	int gid_index;
};

static _Noreturn void misuse(void)
{
	fputs(usage, stderr);
	exit(2);
}

static uint64_t parse_number(const char *text)
{
	static const char suffixes[] = "KMG";
	char *end;
	uint64_t number = strtoull(text, &end, 0);
	const char *suffix = strchr(suffixes, *end);

	if (end == text || !suffix || (*end && end[1]))
		misuse();
	return *end ? number << 10 * (suffix - suffixes + 1) : number;
}

static int parse_word(const char *text)
{
	static const struct {
		const char *word;
		int value;
	} words[] = {
		{ "rc", IBV_QPT_RC },	      { "uc", IBV_QPT_UC },
		{ "ud", IBV_QPT_UD },	      { "write", IBV_WR_RDMA_WRITE },
		{ "read", IBV_WR_RDMA_READ }, { "send", IBV_WR_SEND },
	};

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (!strcmp(words[i].word, text))
			return words[i].value;
	misuse();
}

static void parse_plan_option(struct plan *plan, int option)
{
	switch (option) {
	case 'f':
		plan->flow_label = parse_number(optarg);
		break;
	case 'T':
		plan->timeout = parse_number(optarg);
		break;
	case 'r':
		plan->seed = parse_number(optarg);
		break;
	case 't':
		plan->type = parse_word(optarg);
		break;
	case 's':
		plan->size = parse_number(optarg);
		break;
	case 'o':
		plan->opcode = parse_word(optarg);
		break;
	case 'b':
		plan->bytes = parse_number(optarg);
		break;
	case 'u':
		plan->until_input = true;
		break;
	case 'q':
		plan->qps = parse_number(optarg);
		break;
	case 'n':
		plan->count = parse_number(optarg);
		break;
	default:
		misuse();
	}
}

static void parse_mode(struct plan *plan, const char *name)
{
	while (strcmp(modes[plan->mode].name, name))
		if (++plan->mode == ARRAY_SIZE(modes))
			misuse();
	if (!plan->size)
		plan->size = modes[plan->mode].default_size;
}

static void parse(int argc, char **argv, struct session *session, struct place *place)
{
	int option;

	while ((option = getopt_long(argc, argv, "", options, NULL)) != -1) {
		if (option == 'l' || option == 'c') {
			session->server = option == 'l';
			place->address = optarg;
		} else if (option == 'p') {
			place->port = optarg;
		} else if (option == 'd') {
			place->device = optarg;
		} else if (option == 'g') {
			place->gid_index = parse_number(optarg);
		} else {
			parse_plan_option(&session->plan, option);
		}
	}
	if (!place->address || !session->plan.qps || argc - optind != !session->server)
		misuse();
	if (!session->server)
		parse_mode(&session->plan, argv[optind]);
}

static void meet(struct session *session, const struct place *place)
{
	struct plan theirs;

	session->socket = session->server ? rendezvous_accept(place->address, place->port)
					  : rendezvous_connect(place->address, place->port);
	rendezvous_swap(session->socket, &session->plan, &theirs, sizeof(theirs));
	if (session->server)
		session->plan = theirs;
	CHECK(session->plan.mode < ARRAY_SIZE(modes));
}

int main(int argc, char **argv)
{
	static struct session session = { .plan = { .type = IBV_QPT_RC,
						    .opcode = IBV_WR_RDMA_WRITE,
						    .qps = 1,
						    .bytes = 64 << 20,
						    .count = 1000,
						    .seed = 1 } };
	struct place place = { .port = "18600" };

	setlinebuf(stdout);
	parse(argc, argv, &session, &place);
	session.adapter = adapter_open(place.device, place.gid_index);
	meet(&session, &place);
	modes[session.plan.mode].run(&session);
	rendezvous_barrier(session.socket);
	adapter_close(session.adapter);
	puts("passed");
	return 0;
}

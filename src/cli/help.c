#include "cli/help.h"

#include "base/text.h"
#include "cli/capture.h"
#include "cli/cluster.h"
#include "cli/doctor.h"
#include "cli/explain.h"
#include "cli/fault.h"
#include "cli/link.h"
#include "cli/run.h"
#include "cli/stat.h"
#include "cli/status.h"
#include "cli/sweep.h"
#include "cli/top.h"
#include "cli/up.h"
#include "cli/wait.h"

#define DEVICE_OPTIONS                                                                                  \
	"Device options (with none, one local device that opens no network socket):\n"                  \
	"  --netdev IF          a device on the wire, with IF's addresses; repeatable\n"                \
	"  --bond IF,IF...      one device over several interfaces, at --address ADDR\n"                \
	"  --bond N             the local device with N simulated members\n"                            \
	"  --hosts LIST         a cluster: names, as in a,b:2,c (b has two adapters), or a number\n"    \
	"  --adapter NAME       be as strict as mlx5, bnxt_re (bng_re), irdma, qedr, rxe or portable\n" \
	"  --limit NAME=N,...   mr, mw, qp, cq, srq, pd, ah or memory, as in mr=1k,memory=64M;\n"       \
	"                       xrcd, td, dm or dm_memory;\n"                                           \
	"                       inline, sge, wr, cqe or rd_atomic; memlock, like `ulimit -l`\n"         \
	"  --fault RULE         such as drop=2%,seed=7 (see `uroce fault --help`); repeatable\n"        \
	"  --seed N             repeat the faults of an earlier run\n"

#define SOURCE_OPTIONS                              \
	"  --device NAME        only this device\n" \
	"  --sysfs DIR          read real adapters, from /sys or a copy of it\n"

static const struct command commands[] = {
	{ "run", command_run, "[DEVICE OPTIONS] [OPTIONS] [--] COMMAND [ARG...]",
	  "run a program with the devices",
	  "Joins the devices that are up, or starts them for as long as a program uses them.\n"
	  "Exits as COMMAND does; 123 is a failed check or expectation, 125 uroce's own failure,\n"
	  "and 126 and 127 are as in a shell.\n\n"
	  "  --check[=LIST]       report misuse of the verbs, with its line;\n"
	  "                       LIST takes leaks, portability, all, and -NAME to leave one out\n"
	  "  --expect CONDITION   fail unless COMMAND causes it (see `uroce wait --help`)\n"
	  "  --report FILE        write the run as JSON\n"
	  "  --host NAME          run COMMAND on that host of the cluster\n"
	  "  --trace[=FILE]       a line for each call, completion and event; FILE.json is for Perfetto\n"
	  "  --mount              also mount the devices in /sys, for Go and static programs\n"
	  "  --stats              print the counters that COMMAND raised, when it ends\n\n" DEVICE_OPTIONS },
	{ "sweep", command_sweep, "[DEVICE OPTIONS] [OPTIONS] [--] COMMAND [ARG...]",
	  "run a program once for each failure that it could meet",
	  "Runs COMMAND to learn its failure points, and then once for each, on fresh devices.\n"
	  "Exits 123 if a run crashed, hung or had findings, and 125 if COMMAND fails with no fault\n"
	  "or no run reached its point.\n\n"
	  "  --faults LIST        calls, messages or connections; by default all three\n"
	  "  --timeout TIME       until a run counts as hung; by default 10s plus 5 times the first\n"
	  "  --jobs N             runs at once; they share this machine's TCP ports and files\n"
	  "  --check[=LIST], --expect CONDITION, --mount\n"
	  "                       as for `uroce run`, in every run\n"
	  "  --json               print every run and cause as JSON\n\n" DEVICE_OPTIONS },
	{ "up", command_up, "[DEVICE OPTIONS]", "keep the devices until `uroce down`",
	  DEVICE_OPTIONS },
	{ "down", command_down, "", "remove the devices",
	  "Programs that still use them get IBV_EVENT_DEVICE_FATAL.\n\n"
	  "  --host NAME          unplug only that host's, until `uroce up --host NAME`\n" },
	{ "status", command_status, "[--json]", "show devices, processes, QPs, limits and faults",
	  "Exits 1 if no devices are up.\n" },
	{ "stat", command_stat, "[--all] [--json | --prometheus] [OPTIONS]", "show the counters",
	  "  --all                also those that are zero\n"
	  "  --pid N, --qp N      those of one process, or of one QP\n" SOURCE_OPTIONS },
	{ "top", command_top, "[OPTIONS]", "watch throughput, QPs and errors",
	  "  --interval SECONDS   between updates; q quits\n" SOURCE_OPTIONS },
	{ "explain", command_explain, "[COUNTER | STATUS | CHECK | ADAPTER] [OPTIONS]",
	  "explain a counter, a status, a check or an adapter, or diagnose the devices",
	  "STATUS is a name or a number, as IBV_WC_RETRY_EXC_ERR or 12.\n\n" SOURCE_OPTIONS
	  "  --json               print the diagnosis in the form of a run's report\n"
	  "  --markdown           print the whole counter reference, or with `adapters` their tables\n" },
	{ "wait", command_wait, "[--timeout TIME] CONDITION...", "wait for a listener or a counter",
	  "A condition is listening=PORT (by rdma_cm or TCP; or cm:PORT, tcp:PORT), or compares a\n"
	  "counter, a gauge, qp_failures, findings or faults_fired with a number, as 'tx_bytes>1M'.\n"
	  "The operators are =, !=, <, <=, > and >=. All conditions must hold together.\n\n"
	  "  --timeout TIME       30s by default; then it prints the last values, and exits 1\n" },
	{ "fault", command_fault, "add RULE | remove ID | list [--json] | clear",
	  "break things on cue",
	  "A rule is KIND[=VALUE][,SELECTOR=VALUE...], as in drop,opcode=write,after=100,count=1.\n"
	  "`add` prints the rule's id.\n\n"
	  "On packets:   drop, corrupt, duplicate, reorder, ecn, delay=5ms, rate=100mbit\n"
	  "On messages:  rnr, nak=sequence|invalid|access|operation, bad-response, memory\n"
	  "Fatal:        qp-fatal, cq-error, cq-load, srq-error, srq-load, device-fatal\n"
	  "Timing:       late, unordered, arm-race\n"
	  "On verbs:     create=mr|mw|qp|cq|srq|pd|ah|xrcd|td|dm,\n"
	  "              call=NAME (any verb or rdma_cm call, or any)\n"
	  "On rdma_cm:   connection=reject|silence|disconnect|remove\n"
	  "On devices:   gid-move\n"
	  "A kind that needs no value takes a probability, as 2% or 0.02.\n\n"
	  "Selectors:    probability=P, after=N, count=N, seed=N, qp=N, peer=ADDRESS, device=NAME,\n"
	  "              host=NAME and peer=NAME (in a cluster; join with +),\n"
	  "              direction=tx|rx|both, duration=2s, jitter=1ms (for delay), hold=1ms (for timing),\n"
	  "              errno=NAME (for create and call), site=ID (as `uroce sweep` prints it),\n"
	  "              step=address|route|request|reply|ready|disconnect (for connection),\n"
	  "              opcode=send|write|read|atomic|cm|read-response|ack|cnp (join with +)\n" },
	{ "link", command_link, "NAME down | up | remove | add",
	  "take a device or a bond member down or up, or unplug a device",
	  "In a cluster, say whose it is with --host, or as in b:uroce0.\n" },
	{ "host", command_host, "NAME address | off | on",
	  "print a host's address, or cut its power",
	  "off kills the host's programs, and their peers hear nothing. on is as after a reboot.\n" },
	{ "partition", command_partition, "[--one-way] GROUP GROUP...",
	  "stop RDMA between groups of hosts",
	  "A group is names joined by commas. Hosts that are not named reach everyone.\n"
	  "This replaces any earlier partition. The programs' own TCP is spared.\n\n"
	  "  --one-way            lose only what a group sends to the groups after it\n" },
	{ "heal", command_heal, "", "end the partition", "" },
	{ "capture", command_capture, "[--device NAME] FILE", "record the traffic as a pcap file",
	  "With - for FILE it writes to standard output: uroce capture - | wireshark -k -i -\n" },
	{ "doctor", command_doctor, "", "check this machine, with a cure for each finding", "" },
};

const struct command *command_find(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(commands[i].name, name))
			return &commands[i];
	return NULL;
}

const char *command_choices(void)
{
	const char *names[ARRAY_SIZE(commands)];
	static char text[240];

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		names[i] = commands[i].name;
	return text_choices(text, sizeof(text), names, ARRAY_SIZE(commands));
}

void help_print(FILE *out, const struct command *command)
{
	if (command) {
		fprintf(out, "uroce %s: %s\n\nUsage: uroce %s%s%s\n%s%s", command->name,
			command->summary, command->name, *command->arguments ? " " : "",
			command->arguments, *command->details ? "\n" : "", command->details);
		return;
	}
	fputs("uroce: an RDMA (RoCEv2) adapter in software\n\n"
	      "Usage: uroce COMMAND [ARG...]      for example: uroce run -- ibv_devinfo\n\n",
	      out);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		fprintf(out, "  %-9s %s\n", commands[i].name, commands[i].summary);
	fputs("\n" DEVICE_OPTIONS "\n"
	      "`uroce COMMAND --help` has more, and `uroce --version` the version.\n"
	      "In a cluster, each command takes --host NAME, or else reads UROCE_HOST.\n"
	      "UROCE_DIR names the state directory, and UROCE_LOG the log level.\n",
	      out);
}

/* `uroce capture`: takes a lane, to which every other lane copies its packets. */
#include <getopt.h>
#include <net/ethernet.h>
#include <pcap/pcap.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>

#include "base/fd.h"
#include "base/text.h"
#include "cli/capture.h"
#include "cli/cli.h"
#include "cli/session.h"
#include "link/inbox.h"
#include "link/send.h"
#include "wire/bytes.h"

#define SNAPSHOT_LENGTH (ETHER_HDR_LEN + MAX_FLOW_HEADER_SIZE + 64 * KIB)
#define STOP_PATIENCE_SECONDS 5
#define LAST_PACKETS_TIME (20 * MILLISECOND)

struct recorder {
	struct session session;
	pcap_t *pcap;
	pcap_dumper_t *file;
	uint64_t now, packets;
	uint32_t lane;
	uint32_t devices; /* these two as in struct capture */
	uint64_t hosts;
	struct peer_lookup lookup;
	struct link link;
};

static volatile sig_atomic_t stopped;
static int wake_fd;

/* There is no Ethernet below us, so each address gets a made-up MAC with its last four bytes. */
static void record(struct recorder *recorder, uint64_t time, const uint8_t *packet, uint32_t size)
{
	static uint8_t frame[SNAPSHOT_LENGTH] = { 2, 0, 0, 0, 0, 0, 2 };
	bool ipv4 = packet[0] >> 4 == 4;
	struct pcap_pkthdr header = { .ts = { (time_t)(time / SECOND),
					      (suseconds_t)(time % SECOND) } };

	size = min_u64(size, sizeof(frame) - ETHER_HDR_LEN);
	memcpy(frame + ETHER_HDR_LEN, packet, size);
	memcpy(frame + 2, frame + ETHER_HDR_LEN + (ipv4 ? 16 : 36), 4);
	memcpy(frame + 8, frame + ETHER_HDR_LEN + (ipv4 ? 12 : 20), 4);
	put_be16(frame + 12, ipv4 ? ETHERTYPE_IP : ETHERTYPE_IPV6);
	header.len = header.caplen = ETHER_HDR_LEN + size;
	pcap_dump((u_char *)recorder->file, &header, frame);
	recorder->packets++;
}

static int take_lane(struct recorder *recorder, struct control_reply *reply)
{
	struct session *session = &recorder->session;
	struct lane_header *header;
	struct control_fds sockets = { 0 };
	int objects = memory_file("uroce-objects", sizeof(struct process_file)),
	    inbox = link_create_inbox(&header);
	int error;

	wake_fd = fd_own(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
	if (objects < 0 || inbox < 0 || wake_fd < 0)
		return because(&reply->reason, EMFILE,
			       "cannot make a ring; raise `ulimit -n` or `ulimit -v`");
	error = control_call(session->control,
			     &(struct control_request){ .op = CONTROL_ATTACH, .number = NEW_SLOT },
			     &(struct control_fds){ 2, { objects, wake_fd } }, reply, NULL);
	if (!error)
		error = control_call(
			session->control,
			&(struct control_request){ .op = CONTROL_ADD_LANE, .number = NEW_SLOT },
			&(struct control_fds){ 1, { inbox } }, reply, &sockets);
	control_fds_release(&sockets);
	if (error)
		return error;
	recorder->lane = reply->number;
	peer_lookup_init(&recorder->lookup, &session->directory);
	link_init(&recorder->link,
		  &(struct link_setup){ session->state, recorder->lane, header, -1, &recorder->now,
					&recorder->lookup.source, true });
	return 0;
}

static int select_devices(struct recorder *recorder, uint32_t devices, struct control_reply *reply)
{
	struct control_request request = { .op = CONTROL_CAPTURE,
					   .number = recorder->lane,
					   .device = devices,
					   .length = sizeof(recorder->hosts) };

	memcpy(request.data, &recorder->hosts, sizeof(recorder->hosts));
	return session_call(&recorder->session, &request, reply);
}

static unsigned int drain(struct recorder *recorder)
{
	struct capture_record next;
	struct inbox_pass pass;
	unsigned int frames = 0;

	recorder->now = clock_now();
	for (inbox_begin(&recorder->link, &pass);
	     inbox_next_captured(&recorder->link, &pass, &next); frames++)
		record(recorder, next.time, next.ip_packet, next.size);
	link_flush(&recorder->link);
	return frames;
}

/* Runs until a signal, the end of the devices, or a failure to write, which it returns. */
static int record_all(struct recorder *recorder)
{
	struct pollfd fds[] = { { wake_fd, POLLIN, 0 },
				{ recorder->session.control, POLLRDHUP, 0 } };
	uint64_t count;

	while (!stopped && !fds[1].revents) {
		bool busy = drain(recorder);

		if (!busy &&
		    (pcap_dump_flush(recorder->file) || ferror(pcap_dump_file(recorder->file))))
			return -errno;
		if (!busy) {
			link_set_attention(&recorder->link, ATTENTION_ASLEEP);
			busy = inbox_waiting(&recorder->link);
		}
		if (poll(fds, ARRAY_SIZE(fds), busy ? 0 : -1) > 0)
			raw_read(wake_fd, &count, sizeof(count));
	}
	return 0;
}

/* The alarm ends a capture that is stuck in writing to a reader that has stalled. */
static void on_stop(int number)
{
	stopped = true;
	eventfd_signal(wake_fd);
	alarm(STOP_PATIENCE_SECONDS);
}

static void catch_signals(void)
{
	static const int numbers[] = { SIGINT, SIGTERM, SIGHUP };
	struct sigaction action = { .sa_handler = on_stop, .sa_flags = SA_RESTART };
	sigset_t none;

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		sigaction(numbers[i], &action, NULL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

static int capture(struct recorder *recorder, const char *path)
{
	struct control_reply reply;
	int error;

	signal(SIGPIPE, SIG_IGN);
	control_set_host(""); /* the capture outlasts a power cut */
	if (take_lane(recorder, &reply) || select_devices(recorder, recorder->devices, &reply))
		return fail("%s", reply.reason.text);
	recorder->pcap = pcap_open_dead_with_tstamp_precision(DLT_EN10MB, SNAPSHOT_LENGTH,
							      PCAP_TSTAMP_PRECISION_NANO);
	recorder->file = recorder->pcap ? pcap_dump_open(recorder->pcap, path) : NULL;
	if (!recorder->file)
		return fail("cannot write %s: %s; choose another file", path, strerror(errno));
	catch_signals(); /* only now, as opening a FIFO waits for its reader */
	fputs("uroce: capturing; press Ctrl-C to stop\n", stderr);
	error = record_all(recorder);
	select_devices(recorder, 0, &reply);
	clock_sleep(LAST_PACKETS_TIME);
	while (drain(recorder))
		;
	if (!error && pcap_dump_flush(recorder->file))
		error = -errno;
	fprintf(stderr, "uroce: %llu packets captured, %llu left out\n",
		(unsigned long long)recorder->packets,
		(unsigned long long)load_relaxed(&recorder->session.state->capture.left_out));
	pcap_dump_close(recorder->file);
	pcap_close(recorder->pcap);
	/* Closing Wireshark is an ordinary way to stop. */
	return error && error != -EPIPE
		       ? fail("cannot write %s: %s; the file is cut short", path, strerror(-error))
		       : EXIT_OK;
}

static int choose_devices(struct recorder *recorder, const char *name, struct reason *reason)
{
	const struct state *state = recorder->session.state;
	int host = state_split_label(state, &name, recorder->session.host, reason);

	if (host < 0)
		return host;
	recorder->hosts = host == NO_HOST ? 0 : HOST_BIT(host);
	for_each_host_device(device, state, host)
		if (!*name || !strcmp(device->name, name))
			recorder->devices |= 1U
					     << device_number(state, device_index(state, device));
	if (recorder->devices)
		return 0;
	return because(reason, ENODEV, "there is no device %s; `uroce status` lists them", name);
}

int command_capture(int argc, char **argv)
{
	static const struct option options[] = { { "device", required_argument, NULL, 'd' },
						 { 0 } };
	static struct recorder recorder;
	struct reason reason;
	char name[2 * DEVICE_LABEL_SIZE] = "";
	int option;

	while ((option = getopt_long(argc, argv, ":", options, NULL)) != -1) {
		if (option != 'd')
			return option_error(option, argv);
		text_fold(name, sizeof(name), optarg);
	}
	if (optind + 1 != argc)
		return usage_error("capture", "give one file to write, or - for standard output");
	if (!strcmp(argv[optind], "-") && isatty(STDOUT_FILENO))
		return usage_error(
			"capture",
			"standard output is a terminal; pipe it to `wireshark -k -i -` or `tshark -r -`");
	if (session_join(&recorder.session, &reason) || choose_devices(&recorder, name, &reason))
		return fail("%s", reason.text);
	return capture(&recorder, argv[optind]);
}

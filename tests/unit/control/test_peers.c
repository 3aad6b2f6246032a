#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/fd.h"
#include "control/peers.h"
#include "support/unit.h"

static struct directory directory;
static struct peer_lookup lookup;
static int listener;

static void start_listening(void)
{
	static char path[] = "/tmp/uroce-peers-XXXXXX";
	struct reason reason;

	directory_set_default(mkdtemp(path));
	assert_int_equal(directory_open(&directory, true, &reason), 0);
	listener = directory_listen(&directory);
	peer_lookup_init(&lookup, &directory);
}

/* Returns the descriptor on which the answer will come. */
static int ask_about(uint32_t lane)
{
	struct peer_files files;
	int pending = -1;

	assert_int_equal(lookup.source.open(&lookup.source, lane, &pending, &files), -EAGAIN);
	return pending;
}

static void answer(int connection, uint32_t lane, int pending)
{
	struct control_reply reply = { .number = 100 + lane };
	struct control_request request;
	struct peer_files files;

	assert_int_equal(control_receive(connection, &request, sizeof(request), NULL, MSG_DONTWAIT),
			 0);
	assert_int_equal(request.number, lane);
	assert_int_equal(control_send(connection, &reply, sizeof(reply), NULL), 0);
	assert_int_equal(lookup.source.open(&lookup.source, lane, &pending, &files), 0);
	assert_int_equal(files.generation, 100 + lane);
}

static int answer_new_connection(uint32_t lane, int pending)
{
	int connection = accept(listener, NULL, NULL);

	answer(connection, lane, pending);
	return connection;
}

TEST(a_connection_is_used_again_only_while_it_is_idle_and_alive)
{
	int first, second, waiting;
	char byte;

	start_listening();
	first = answer_new_connection(1, ask_about(1));
	answer(first, 2, ask_about(2));

	waiting = ask_about(3);
	second = answer_new_connection(4, ask_about(4));
	answer(first, 3, waiting);
	assert_int_equal(recv(second, &byte, 1, MSG_DONTWAIT), 0);

	close(first);
	first = answer_new_connection(5, ask_about(5));
	peer_lookup_hang_up(&lookup);
	assert_int_equal(recv(first, &byte, 1, MSG_DONTWAIT), 0);

	unlinkat(directory.fd, SOCKET_FILE, 0);
	rmdir(directory.path);
}

RUN_TESTS(CASE(a_connection_is_used_again_only_while_it_is_idle_and_alive))

/*
 * Two processes put, get and send over UCX, and check every byte. They sleep while they wait.
 * docs/applications.md says how to run it.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <ucp/api/ucp.h>
#include <unistd.h>

#define SIZE (256 << 10)

/* What a process tells its peer over the socket. */
struct card {
	char address[2048], key[512];
	uint64_t target;
};

static unsigned char source[SIZE], target[SIZE], fetched[SIZE], received[SIZE];
static const ucp_request_param_t defaults;
static ucp_worker_h worker;

static void check(int ok, const char *what)
{
	if (ok)
		return;
	fprintf(stderr, "ucx: cannot %s\n", what);
	exit(EXIT_FAILURE);
}

static void finish(ucs_status_ptr_t request, const char *what)
{
	check(!UCS_PTR_IS_ERR(request), what);
	if (!request)
		return;
	while (ucp_request_check_status(request) == UCS_INPROGRESS)
		if (!ucp_worker_progress(worker))
			check(ucp_worker_wait(worker) == UCS_OK, "sleep");
	check(ucp_request_check_status(request) == UCS_OK, what);
	ucp_request_free(request);
}

static unsigned char pattern(int rank, int index)
{
	return index % 251 + rank + 1;
}

static void compare(const unsigned char *data, int rank, const char *what)
{
	for (int i = 0; i < SIZE; i++)
		check(data[i] == pattern(rank, i), what);
}

static struct card describe(ucp_context_h context, ucp_mem_h memory)
{
	struct card card = { .target = (uintptr_t)target };
	ucp_address_t *address;
	size_t size;
	void *key;

	check(!ucp_worker_get_address(worker, &address, &size) && size <= sizeof(card.address),
	      "get the address");
	memcpy(card.address, address, size);
	ucp_worker_release_address(worker, address);
	check(!ucp_rkey_pack(context, memory, &key, &size) && size <= sizeof(card.key),
	      "pack the key");
	memcpy(card.key, key, size);
	ucp_rkey_buffer_release(key);
	return card;
}

static void exchange(int rank, const struct card *peer)
{
	ucp_ep_params_t to_peer = { .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
				    .address = (const ucp_address_t *)peer->address };
	ucs_status_ptr_t receive = ucp_tag_recv_nbx(worker, received, SIZE, 0, 0, &defaults);
	ucs_status_ptr_t put;
	ucp_ep_h endpoint;
	ucp_rkey_h key;

	for (int i = 0; i < SIZE; i++)
		source[i] = pattern(rank, i);
	check(!ucp_ep_create(worker, &to_peer, &endpoint), "connect");
	check(!ucp_ep_rkey_unpack(endpoint, peer->key, &key), "unpack the key");
	put = ucp_put_nbx(endpoint, source, SIZE, peer->target, key, &defaults);
	finish(put, "put");
	check(!ucp_worker_fence(worker), "fence");
	finish(ucp_get_nbx(endpoint, fetched, SIZE, peer->target, key, &defaults), "get");
	compare(fetched, rank, "get back what was put");
	finish(ucp_tag_send_nbx(endpoint, source, SIZE, 0, &defaults), "send");
	finish(receive, "receive");
	compare(received, !rank, "receive what the peer sent");
	compare(target, !rank, "find what the peer put");
	ucp_rkey_destroy(key);
}

/* The peer may still need our answers, so the worker stays until the peer is done too. */
static void wait_for_peer(int socket)
{
	char byte;

	shutdown(socket, SHUT_WR);
	while (recv(socket, &byte, 1, MSG_DONTWAIT) != 0)
		ucp_worker_progress(worker);
}

static void run(int rank, int socket)
{
	ucp_params_t features = { .field_mask = UCP_PARAM_FIELD_FEATURES,
				  .features =
					  UCP_FEATURE_TAG | UCP_FEATURE_RMA | UCP_FEATURE_WAKEUP };
	ucp_mem_map_params_t region = {
		.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH,
		.address = target,
		.length = SIZE,
	};
	ucp_context_h context;
	ucp_mem_h memory;
	struct card card;

	check(!ucp_init(&features, NULL, &context), "start UCX");
	check(!ucp_worker_create(context, &(ucp_worker_params_t){ 0 }, &worker), "make a worker");
	check(!ucp_mem_map(context, &region, &memory), "register memory");
	card = describe(context, memory);
	check(write(socket, &card, sizeof(card)) == sizeof(card) &&
		      read(socket, &card, sizeof(card)) == sizeof(card),
	      "reach the peer");
	exchange(rank, &card);
	wait_for_peer(socket);
	ucp_worker_destroy(worker);
	ucp_mem_unmap(context, memory);
	ucp_cleanup(context);
	printf("process %d: put, get and send are correct\n", rank);
}

int main(void)
{
	int sockets[2], status = 0, rank;
	pid_t child;

	check(!socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets), "make a socket");
	child = fork();
	check(child >= 0, "fork");
	rank = !child;
	close(sockets[!rank]);
	run(rank, sockets[rank]);
	if (child)
		waitpid(child, &status, 0);
	return status ? EXIT_FAILURE : EXIT_SUCCESS;
}

#include "fault/stream.h"

#include <fcntl.h>
#include <stdlib.h>

#include "base/fd.h"
#include "base/random.h"

static uint64_t hash_text(uint64_t hash, const char *text)
{
	while (*text)
		hash = mix_bits(hash + (unsigned char)*text++);
	return mix_bits(hash);
}

/* Temporary files, ports and pids change between runs. A replica's small number does not. */
static bool may_change(const char *argument)
{
	for (const char *rest = argument; *rest; rest++)
		if (*rest == '/' || strspn(rest, "0123456789") > 2)
			return true;
	return false;
}

static uint64_t hash_arguments(uint64_t hash)
{
	int fd = (int)raw_syscall(SYS_openat, AT_FDCWD, "/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
	char arguments[1024] = "";
	ssize_t length;

	if (fd < 0)
		return hash;
	length = raw_read(fd, arguments, sizeof(arguments) - 1);
	raw_close(fd);
	for (ssize_t at = (ssize_t)strlen(arguments) + 1; at < length;
	     at += (ssize_t)strlen(arguments + at) + 1)
		hash = hash_text(hash, may_change(arguments + at) ? "" : arguments + at);
	return hash;
}

/* Processes that look alike are told apart by the order in which they come. */
uint64_t fault_name_process(struct state *state, unsigned int salt)
{
	static const char *const ranks[] = { "PMIX_RANK", "PMI_RANK", "RANK" };
	uint64_t hash = hash_arguments(hash_text(salt, program_invocation_short_name));

	for (size_t i = 0; i < ARRAY_SIZE(ranks); i++) {
		const char *rank = getenv(ranks[i]);

		hash = hash_text(hash, rank ? rank : "");
	}
	return mix_bits(hash + fetch_add(&state->lookalikes[hash % LOOKALIKE_GROUPS], 1));
}

uint32_t fault_stream_next(struct fault_streams *streams, struct state *state, unsigned int device)
{
	if (!streams->process)
		streams->process = fault_name_process(state, device);
	return (uint32_t)streams->process + streams->qps++;
}

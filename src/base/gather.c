#include "base/gather.h"

#include "base/guard.h"

struct read {
	struct gather *gather;
	char *to;
	size_t length;
};

static void run_read(void *argument)
{
	struct read *read = argument;

	while (read->length) {
		struct iovec *piece = read->gather->next;
		size_t length = min_u64(piece->iov_len, read->length);

		memcpy(read->to, piece->iov_base, length);
		gather_skip(read->gather, length);
		read->to += length;
		read->length -= length;
	}
}

int gather_read(struct gather *gather, void *to, size_t length)
{
	int error;

	if (!length)
		return 0;
	if (unlikely(length > gather->next->iov_len))
		return guard_call(run_read, &(struct read){ gather, to, length });
	error = guard_copy(to, gather->next->iov_base, length);
	gather_skip(gather, length);
	return error;
}

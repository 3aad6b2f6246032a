#include "transport/known_bugs.h"

/* UCX's mark for a peer that has no key to flush with. After a fence it READs with it anyway. */
#define UCX_INVALID_FLUSH_RKEY 0xff

const char *known_bug_in_read(uint32_t rkey, uint64_t address)
{
	if (rkey == UCX_INVALID_FLUSH_RKEY && !address)
		return "UCX sends this READ after a fence, with a key that it knows to be invalid. Set UCX_FENCE_MODE=weak.";
	return NULL;
}

#include "transport/placement.h"

#include "base/guard.h"

static COLD int store_in_pieces(uint32_t key, const char *address, const char *from, size_t length)
{
	for (size_t done = 0, piece; done < length; done += piece) {
		void *place;

		piece = pins_locate(key, address + done, length - done, &place);
		if (!piece || guard_copy(place, from + done, piece))
			return -EFAULT;
	}
	return 0;
}

int placement_store(uint32_t key, void *address, const void *from, size_t length)
{
	return pins_any_displaced() ? store_in_pieces(key, address, from, length)
				    : guard_copy(address, from, length);
}

int placement_map(uint32_t key, struct iovec bytes, struct iovec *pieces, size_t room)
{
	size_t count = 0;

	for (size_t done = 0; done < bytes.iov_len; done += pieces[count++].iov_len) {
		if (count == room)
			return -EFAULT;
		pieces[count].iov_len = pins_locate(key, (char *)bytes.iov_base + done,
						    bytes.iov_len - done, &pieces[count].iov_base);
		if (!pieces[count].iov_len)
			return -EFAULT;
	}
	return (int)count;
}

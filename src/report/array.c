#include "report/array.h"

#include <stdlib.h>

#include "base/log.h"

void *array_extend(void *array, size_t count, size_t element_size)
{
	/* The capacity is the next power of two, so it need not be stored. */
	if (!(count & (count - 1)))
		array = reallocarray(array, count ? 2 * count : 1, element_size);
	if (!array) {
		log_error("out of memory for a report; raise `ulimit -v`");
		exit(EXIT_FAILURE);
	}
	memset((char *)array + count * element_size, 0, element_size);
	return array;
}

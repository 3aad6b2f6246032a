/* Arrays that grow, for the command line alone: running out of memory ends the program. */
#pragma once

#include "base/util.h"

/* Returns the array with a zeroed element after its `count`. */
void *array_extend(void *array, size_t count, size_t element_size);

/* Evaluates to a pointer to the new element. */
#define array_push(array, count) \
	((array) = array_extend(array, count, sizeof(*(array))), &(array)[(count)++])

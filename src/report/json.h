/* What our JSON needs beyond Jansson. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "base/util.h"

/* Jansson's integers are signed, so the upper half of the range becomes a real. */
json_t *json_u64(uint64_t value);
/* For names that may not be UTF-8. NULL and the empty string become null. */
json_t *json_text(const char *text);
/* Adds the key "host" to the object, unless the name is empty. Returns the object. */
json_t *json_with_host(json_t *object, const char *host);
/* Also releases the value. */
void json_print(FILE *out, json_t *value);

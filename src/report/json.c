#include "report/json.h"

#include <limits.h>

#include "base/text.h"

json_t *json_u64(uint64_t value)
{
	return value <= INT64_MAX ? json_integer((json_int_t)value) : json_real((double)value);
}

json_t *json_text(const char *text)
{
	char printable[PATH_MAX];
	json_t *string;

	if (!text || !*text)
		return json_null();
	string = json_string(text);
	if (string)
		return string;
	copy_string(printable, sizeof(printable), text);
	text_make_printable(printable);
	return json_string(printable);
}

json_t *json_with_host(json_t *object, const char *host)
{
	if (*host)
		json_object_set_new(object, "host", json_text(host));
	return object;
}

void json_print(FILE *out, json_t *value)
{
	json_dumpf(value, out, JSON_INDENT(2));
	fputc('\n', out);
	json_decref(value);
}

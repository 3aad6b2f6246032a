#include "device/checks.h"

#include "base/text.h"

#define SEPARATORS ", \t\r\n"
#define ALL_CHECKS (CHECK_BIT(CHECKS) - 1)

const struct check_info check_infos[CHECKS] = {
#define CHECK(id, ...) [CHECK_##id] = { __VA_ARGS__ },
#include "device/checks.def"
#undef CHECK
};

int check_find(const char *name)
{
	char folded[64];

	if (!text_fold(folded, sizeof(folded), name))
		return -ENOENT;
	for (char *underscore; (underscore = strchr(folded, '_'));)
		*underscore = '-';
	for (int check = 0; check < CHECKS; check++)
		if (!strcmp(check_infos[check].name, folded))
			return check;
	return -ENOENT;
}

static uint32_t default_checks(void)
{
	uint32_t checks = 0;

	for (int check = 0; check < CHECKS; check++)
		if (!check_infos[check].by_name_only)
			checks |= CHECK_BIT(check);
	return checks;
}

static int refuse_name(char *name, struct reason *reason)
{
	const char *names[CHECKS];
	char choices[256];

	for (int check = 0; check < CHECKS; check++)
		names[check] = check_infos[check].name;
	text_make_printable(name);
	return because(reason, EINVAL, "no check is named '%.40s'; give all, default, %s", name,
		       text_choices(choices, sizeof(choices), names, CHECKS));
}

/* Returns 0 for an unknown name. */
static uint32_t checks_named(const char *name)
{
	int check = check_find(name);

	if (!strcasecmp(name, "all"))
		return ALL_CHECKS;
	if (!strcasecmp(name, "default"))
		return default_checks();
	return check < 0 ? 0 : CHECK_BIT(check);
}

/* A name that is off by default adds to the default checks; any other name replaces them. */
int checks_parse(const char *list, uint32_t *checks, struct reason *reason)
{
	uint32_t added = 0, removed = 0;

	for (size_t length; list && *(list += strspn(list, SEPARATORS)); list += length) {
		char name[64] = "";
		bool removes = *list == '-';
		uint32_t named;

		length = strcspn(list, SEPARATORS);
		text_append(name, sizeof(name), "%.*s", (int)(length - removes), list + removes);
		named = checks_named(name);
		if (!named)
			return refuse_name(name, reason);
		*(removes ? &removed : &added) |= named;
	}
	if (!(added & default_checks()))
		added |= default_checks();
	*checks = added & ~removed;
	return *checks ? 0 : because(reason, EINVAL, "the list leaves no check; name at least one");
}

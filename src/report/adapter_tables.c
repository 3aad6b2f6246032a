#include "report/adapter_tables.h"

#include "base/text.h"
#include "report/format.h"

/* In the order in which the tables first cite them. */
struct sources {
	unsigned int count;
	const char *texts[ADAPTERS * TRAITS];
};

static unsigned int cite(struct sources *sources, const char *text)
{
	for (unsigned int i = 0; i < sources->count; i++)
		if (!strcmp(sources->texts[i], text))
			return i + 1;
	sources->texts[sources->count] = text;
	return ++sources->count;
}

/* No row has a figure for these. */
static bool is_set_only_by_option(enum trait trait)
{
	return (trait >= LIMIT_XRCD && trait <= LIMIT_MEMORY) || trait == LIMIT_MEMLOCK;
}

static bool is_unknown(enum adapter_id id, enum trait trait)
{
	return id != ADAPTER_OWN && id != ADAPTER_PORTABLE && !adapter_rows[id].facts[trait].source;
}

static bool is_moot(const struct adapter *adapter, enum trait trait)
{
	enum trait feature = adapter_feature_behind(trait);

	return feature != TRAITS && !adapter_has(adapter, feature);
}

static void print_cell(FILE *out, enum adapter_id id, enum trait trait, struct sources *sources)
{
	const char *source = adapter_rows[id].facts[trait].source;
	struct adapter adapter;

	adapter_load(id, &adapter);
	if (is_moot(&adapter, trait))
		fputs(" none", out);
	else if (is_unknown(id, trait))
		fputs(" ?", out);
	else if (trait < LIMITS || trait == HABIT_IPV4_GID_INDEX)
		fprintf(out, " %s", format_count(adapter.traits[trait]).text);
	else
		fputs(adapter_has(&adapter, trait) ? " yes" : " no", out);
	if (source)
		fprintf(out, " <sup>%u</sup>", cite(sources, source));
	fputs(" |", out);
}

static void print_table(FILE *out, const char *title, enum trait first, enum trait end,
			struct sources *sources)
{
	/* features.md says which features uroce has. */
	enum adapter_id leftmost = first == LIMITS ? ADAPTER_OWN + 1 : ADAPTER_OWN;

	fprintf(out, "### %s\n\n| |", title);
	for (enum adapter_id id = leftmost; id < ADAPTERS; id++)
		fprintf(out, " %s |", id == ADAPTER_OWN ? "uroce" : adapter_rows[id].name);
	fputs("\n|---|", out);
	for (enum adapter_id id = leftmost; id < ADAPTERS; id++)
		fputs("---|", out);
	for (enum trait trait = first; trait < end; trait++) {
		if (is_set_only_by_option(trait))
			continue;
		fprintf(out, "\n| %s |", trait_infos[trait].name);
		for (enum adapter_id id = leftmost; id < ADAPTERS; id++)
			print_cell(out, id, trait, sources);
	}
	fputs("\n\n", out);
}

void adapter_tables_print(FILE *out)
{
	struct sources sources = { 0 };

	fputs("| `--adapter` | Stands for |\n|---|---|\n", out);
	for (const struct adapter_row *row = adapter_rows + 1; row < adapter_rows + ADAPTERS; row++)
		fprintf(out, "| %s%s%s | %s |\n", row->name, row->alias ? ", " : "",
			row->alias ? row->alias : "", row->model);
	fputs("\n", out);
	print_table(out, "Limits", 0, LIMITS, &sources);
	print_table(out, "Features", LIMITS, FIRST_HABIT, &sources);
	print_table(out, "Habits", FIRST_HABIT, TRAITS, &sources);
	fputs("### Sources\n\n", out);
	for (unsigned int i = 0; i < sources.count; i++)
		fprintf(out, "%u. %s.\n", i + 1, sources.texts[i]);
}

static void explain_limits(FILE *out, enum adapter_id id, const struct adapter *adapter)
{
	struct table table = { .alignment = "lrl" };

	for (enum trait limit = 0; limit < LIMITS; limit++)
		if (!is_set_only_by_option(limit) && !is_moot(adapter, limit))
			table_add(&table, "%s\t%s\t%s", trait_infos[limit].name,
				  format_count(adapter_limit(adapter, limit)).text,
				  is_unknown(id, limit) ? "uroce's own" : "");
	fputs("\nlimits\n", out);
	table_print(&table, out, 2);
}

void explain_adapter(FILE *out, enum adapter_id id)
{
	struct adapter adapter;
	char lacking[512] = "";

	adapter_load(id, &adapter);
	fprintf(out, "--adapter %s: %s\n", adapter.name, adapter_rows[id].model);
	explain_limits(out, id, &adapter);
	for (enum trait feature = LIMITS; feature < FIRST_HABIT; feature++)
		if (!adapter_has(&adapter, feature))
			text_append(lacking, sizeof(lacking), "%s%s", lacking[0] ? ", " : "",
				    trait_infos[feature].name);
	fputs("\nlacks\n", out);
	print_paragraph(out, 2, "%s", lacking);
	fputs("\nhabits\n", out);
	for (enum trait habit = FIRST_HABIT; habit < HABIT_IPV4_GID_INDEX; habit++)
		if (adapter_has(&adapter, habit))
			print_paragraph(out, 2, "%s.", trait_infos[habit].name);
	print_paragraph(out, 2, "%s: %u.", trait_infos[HABIT_IPV4_GID_INDEX].name,
			(unsigned int)adapter.traits[HABIT_IPV4_GID_INDEX]);
}

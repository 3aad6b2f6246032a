#include "report/symbols.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "report/json.h"

#define MAX_SCOPES 64

/* Kept open until the command ends, since reading debugging information is slow. */
struct module {
	struct module *next;
	Dwfl_Module *symbols; /* NULL if the file cannot be read */
	char path[];
};

struct place {
	const char *function, *file;
	int line;
};

static Dwfl_Module *read_module(const char *path)
{
	static const Dwfl_Callbacks callbacks = { .find_elf = dwfl_build_id_find_elf,
						  .find_debuginfo = dwfl_standard_find_debuginfo };
	struct stat status;
	Dwfl_Module *symbols;
	Dwfl *session;

	if (stat(path, &status) || !S_ISREG(status.st_mode) || !(session = dwfl_begin(&callbacks)))
		return NULL;
	symbols = dwfl_report_elf(session, path, path, -1, 0, true);
	dwfl_report_end(session, NULL, NULL);
	if (!symbols)
		dwfl_end(session);
	return symbols;
}

static Dwfl_Module *find_module(const char *path)
{
	static struct module *modules;
	struct module *module;

	for (module = modules; module; module = module->next)
		if (!strcmp(module->path, path))
			return module->symbols;
	module = malloc(sizeof(*module) + strlen(path) + 1);
	if (!module)
		return NULL;
	memcpy(module->path, path, strlen(path) + 1);
	module->symbols = read_module(path);
	module->next = modules;
	modules = module;
	return module->symbols;
}

/* A C++ program comes with the library that can do this. Parameters are left out. */
static void demangle(char *name, size_t size)
{
	void *library = strncmp(name, "_Z", 2) ? NULL : dlopen("libstdc++.so.6", RTLD_LAZY);
	char *(*convert)(const char *name, char *buffer, size_t *size, int *status) =
		library ? dlsym(library, "__cxa_demangle") : NULL;
	char *plain = convert ? convert(name, NULL, NULL, &(int){ 0 }) : NULL;
	char *parameters = plain ? strrchr(plain, '(') : NULL;

	if (parameters && parameters == strchr(plain, '('))
		*parameters = '\0';
	if (plain)
		copy_string(name, size, plain);
	free(plain);
}

static void add_frame(json_t *frames, const char *path, Dwarf_Addr address, struct place place)
{
	char function[256] = "";

	/* A symbol's name may end with its version. */
	if (place.function)
		text_append(function, sizeof(function), "%.*s", (int)strcspn(place.function, "@"),
			    place.function);
	demangle(function, sizeof(function));
	json_array_append_new(frames,
			      json_pack("{so so so so so}", "function", json_text(function), "file",
					json_text(place.file), "line",
					place.line ? json_integer(place.line) : json_null(),
					"module", json_text(path), "address", json_u64(address)));
}

static Dwarf_Word number_of(Dwarf_Die *entry, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value = 0;

	dwarf_formudata(dwarf_attr(entry, name, &attribute), &value);
	return value;
}

static struct place caller_of_inlined(Dwarf_Die *unit, Dwarf_Die *inlined, const char *function)
{
	struct place place = { .function = function,
			       .line = (int)number_of(inlined, DW_AT_call_line) };
	Dwarf_Files *files;

	if (!dwarf_getsrcfiles(unit, &files, NULL))
		place.file = dwarf_filesrc(files, number_of(inlined, DW_AT_call_file), NULL, NULL);
	return place;
}

/* clang writes no index of addresses, without which libdw's own lookup finds nothing. */
static Dwarf_Die *find_unit(Dwfl_Module *symbols, Dwarf_Addr address, Dwarf_Addr *bias)
{
	Dwarf_Die *unit = NULL;

	while ((unit = dwfl_module_nextcu(symbols, unit, bias)))
		if (dwarf_haspc(unit, address - *bias) > 0)
			break;
	return unit;
}

/* Finds the child that has the address, also in a C++ namespace or class. */
static bool find_scope(Dwarf_Die *parent, Dwarf_Addr address, Dwarf_Die *found, int depth)
{
	Dwarf_Die child;

	for (int end = dwarf_child(parent, &child); !end; end = dwarf_siblingof(&child, &child)) {
		int tag = dwarf_tag(&child);

		if (dwarf_haspc(&child, address) > 0) {
			*found = child;
			return true;
		}
		if ((tag == DW_TAG_namespace || tag == DW_TAG_class_type ||
		     tag == DW_TAG_structure_type) &&
		    depth && find_scope(&child, address, found, depth - 1))
			return true;
	}
	return false;
}

static const char *name_of(Dwarf_Die *function)
{
	Dwarf_Attribute attribute;
	const char *linked =
		dwarf_formstring(dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute));

	return linked && !strncmp(linked, "_Z", 2) ? linked : dwarf_diename(function);
}

/*
 * Adds the inlined functions at the address, and leaves in `place` the call of the outermost.
 * dwarf_getscopes() would find none that link-time optimisation took from another unit.
 */
static void add_inlined(json_t *frames, const char *path, Dwarf_Addr address, Dwarf_Die *unit,
			Dwarf_Addr bias, struct place *place)
{
	Dwarf_Die scopes[MAX_SCOPES] = { *unit };
	size_t depth = 0;

	while (depth + 1 < MAX_SCOPES &&
	       find_scope(&scopes[depth], address - bias, &scopes[depth + 1], MAX_SCOPES))
		depth++;
	for (Dwarf_Die *scope = &scopes[depth]; scope > scopes; scope--) {
		if (dwarf_tag(scope) == DW_TAG_subprogram && name_of(scope))
			place->function = name_of(scope);
		if (dwarf_tag(scope) != DW_TAG_inlined_subroutine)
			continue;
		add_frame(frames, path, address,
			  (struct place){ name_of(scope), place->file, place->line });
		*place = caller_of_inlined(unit, scope, place->function);
	}
}

/* A stripped file has symbols for some functions only, and the nearest may be another's. */
static const char *symbol_at(Dwfl_Module *symbols, Dwarf_Addr address)
{
	GElf_Sym symbol;
	GElf_Off offset;
	const char *name =
		dwfl_module_addrinfo(symbols, address, &offset, &symbol, NULL, NULL, NULL);

	return name && offset < symbol.st_size ? name : NULL;
}

static void add_address(json_t *frames, const char *path, Dwarf_Addr address)
{
	Dwfl_Module *symbols = find_module(path);
	struct place place = { .function = symbols ? symbol_at(symbols, address) : NULL };
	Dwarf_Addr bias = 0;
	Dwarf_Die *unit = symbols ? find_unit(symbols, address, &bias) : NULL;
	Dwarf_Line *line = unit ? dwarf_getsrc_die(unit, address - bias) : NULL;

	if (line) {
		place.file = dwarf_linesrc(line, NULL, NULL);
		dwarf_lineno(line, &place.line);
		add_inlined(frames, path, address, unit, bias, &place);
	}
	add_frame(frames, path, address, place);
}

static const char *text_of(const json_t *frames, size_t index, const char *key)
{
	const char *text = json_string_value(json_object_get(json_array_get(frames, index), key));

	return text ? text : "";
}

static bool is_in(const json_t *frames, size_t index, const char *library)
{
	return !strncmp(basename(text_of(frames, index, "module")), library, strlen(library));
}

static bool is_in_rdma_core(const json_t *frames, size_t index)
{
	return is_in(frames, index, "libibverbs.") || is_in(frames, index, "librxe-") ||
	       is_in(frames, index, "librdmacm.");
}

static void drop_frames_from(json_t *frames, size_t first)
{
	while (json_array_size(frames) > first)
		json_array_remove(frames, first);
}

/* Nobody needs the insides of rdma-core, nor what starts a program or a thread. */
static void trim(json_t *frames)
{
	while (is_in_rdma_core(frames, 0) &&
	       (is_in_rdma_core(frames, 1) || !*text_of(frames, 0, "function")))
		json_array_remove(frames, 0);
	for (size_t i = 0; i < json_array_size(frames); i++)
		if (!strcmp(text_of(frames, i, "function"), "main"))
			drop_frames_from(frames, i + 1);
		else if (i && !strncmp(text_of(frames, i, "function"), "__libc_start_", 13))
			drop_frames_from(frames, i);
	while (json_array_size(frames) > 1 && is_in(frames, json_array_size(frames) - 1, "libc."))
		drop_frames_from(frames, json_array_size(frames) - 1);
}

json_t *symbols_resolve(const char *stack)
{
	json_t *frames = json_array();

	for (size_t length; *stack; stack += length + !!stack[length]) {
		char path[PATH_MAX] = "", *plus;

		length = strcspn(stack, "\n");
		text_append(path, sizeof(path), "%.*s", (int)length, stack);
		plus = strrchr(path, '+');
		if (!plus)
			continue;
		*plus = '\0';
		add_address(frames, path, strtoull(plus + 1, NULL, 16));
	}
	trim(frames);
	return frames;
}

static const char *relative_to_here(const char *file)
{
	char here[PATH_MAX];
	size_t length = getcwd(here, sizeof(here)) ? strlen(here) : 0;

	return length > 1 && !strncmp(file, here, length) && file[length] == '/' ? file + length + 1
										 : file;
}

static void describe_frame(const json_t *frames, size_t index, char *text, size_t size)
{
	const json_t *frame = json_array_get(frames, index);
	const char *function = text_of(frames, index, "function");
	const char *file = text_of(frames, index, "file");
	const char *space = *function ? " " : "";

	text_append(text, size, "%s", function);
	/* Where a verb is defined helps nobody. */
	if (*function && (is_in_rdma_core(frames, index) ||
			  (strstr(file, "/infiniband/verbs.h") && strstr(function, "ibv_"))))
		return;
	if (*file)
		text_append(text, size, "%s(%s:%lld)", space, relative_to_here(file),
			    json_integer_value(json_object_get(frame, "line")));
	else
		text_append(text, size, "%s(%s+0x%llx)", space,
			    basename(text_of(frames, index, "module")),
			    json_integer_value(json_object_get(frame, "address")));
}

void symbols_print(FILE *out, int indent, const json_t *frames)
{
	for (size_t i = 0; i < json_array_size(frames); i++) {
		char line[PATH_MAX + 512] = "";

		describe_frame(frames, i, line, sizeof(line));
		text_make_printable(line);
		fprintf(out, "%*s%s\n", indent, "", line);
	}
	if (!json_array_size(frames))
		fprintf(out, "%*s(no stack)\n", indent, "");
}

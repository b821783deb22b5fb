#include "src/process/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <string.h>
#include <xxhash.h>

#include "src/process/debug_file.h"
#include "src/process/debug_names.h"
#include "src/process/demangle.h"
#include "src/process/dwarf_budget.h"
#include "src/process/ranges.h"
#include "src/process/split_unit.h"

#define MAX_DEPTH 512 /* of entries within entries */
#define SPAN_COST 128 /* far above its size, since lists can be shared without end */

struct compile_unit {
    Dwarf_Die die;
    struct pt_dwarf_budget *budget;
    bool is_skeleton;
    bool is_listed;        /* in .debug_aranges */
    Dwarf_Die entries;     /* the same, or a skeleton's other half */
    uint64_t range_base;   /* what libdw leaves out of that half's range lists */
    uint64_t dropped_end;  /* below this, its rows may be of code that the linker dropped */
    GArray *spans;         /* of its functions; NULL until it is indexed */
    GHashTable *copies;    /* an address of each function's code, by origin */
    GHashTable *by_origin; /* struct pt_debug_function */
    GHashTable *bodies;    /* struct body, by the function's entry */
};

/* A stretch of code, and the unit, the function's entry or the number of the call that has it. */
struct span {
    struct pt_address_range range;
    void *owner;
};

struct inlined_call {
    void *entry;
    size_t caller; /* counts from 1; 0 is the physical function */
};

/* What is inlined into one function. A call's spans come after those of its caller. */
struct body {
    const struct compile_unit *unit;
    GArray *calls;
    GArray *spans;
};

struct pt_debug_info {
    struct pt_dwarf_budget budget;
    Elf *elf;
    Dwarf *dwarf;
    struct pt_elf_image *shared_image; /* dwz's file, with its two handles; or NULL */
    Elf *shared_elf;
    Dwarf *shared;
    struct pt_split_files *split_files;
    GPtrArray *units;
    GArray *spans;
    GStringChunk *strings;
    size_t rows;
    bool for_data;
};

static GArray *new_spans(void)
{
    return g_array_new(false, false, sizeof(struct span));
}

/* Code that the linker dropped is left at address 0, or wraps round from -1. */
static bool is_live(struct pt_address_range range)
{
    return range.start > 1 && range.start < range.end;
}

/* Returns the start of the first span added, or 0. */
static uint64_t add_spans(GArray *spans, const struct compile_unit *unit, Dwarf_Die *die,
                          void *owner)
{
    struct span span = {.owner = owner};
    uint64_t first = 0;
    Dwarf_Addr base = 0;

    for (ptrdiff_t at = 0;
         (at = dwarf_ranges(die, at, &base, &span.range.start, &span.range.end)) > 0 &&
         pt_dwarf_budget_take(unit->budget, SPAN_COST);) {
        if (unit->range_base && !base && dwarf_hasattr(die, DW_AT_ranges)) {
            span.range.start += unit->range_base;
            span.range.end += unit->range_base;
        }
        if (is_live(span.range)) {
            g_array_append_val(spans, span);
            first = first ? first : span.range.start;
        }
    }
    return first;
}

static void destroy_body(void *data)
{
    struct body *body = data;

    g_array_unref(body->calls);
    g_array_unref(body->spans);
    g_free(body);
}

static void destroy_unit(void *data)
{
    struct compile_unit *unit = data;

    if (unit->spans) {
        g_array_unref(unit->spans);
        g_hash_table_unref(unit->copies);
        g_hash_table_unref(unit->by_origin);
        g_hash_table_unref(unit->bodies);
    }
    g_free(unit);
}

/* @units go by the offsets of their entries. */
static void add_listed_spans(struct pt_debug_info *info, GHashTable *units)
{
    GElf_Shdr header;
    Dwarf_Aranges *list;
    size_t count;

    if (!pt_elf_section(info->elf, ".debug_aranges", &header) ||
        header.sh_size > info->budget.left / SPAN_COST ||
        dwarf_getaranges(info->dwarf, &list, &count) != 0 ||
        !pt_dwarf_budget_take(&info->budget, count * SPAN_COST))
        return;
    for (size_t i = 0; i < count; i++) {
        Dwarf_Addr start;
        Dwarf_Word length;
        Dwarf_Off offset;

        if (dwarf_getarangeinfo(dwarf_onearange(list, i), &start, &length, &offset) != 0)
            continue;

        struct span span = {{start, start + length},
                            g_hash_table_lookup(units, GSIZE_TO_POINTER(offset))};
        if (span.owner && is_live(span.range)) {
            ((struct compile_unit *)span.owner)->is_listed = true;
            g_array_append_val(info->spans, span);
        }
    }
}

/* To ask a unit for its ranges, libdw reads most of its abbreviations, and keeps them. So only
 * those are asked that .debug_aranges leaves out, as it does clang's. Never asks for a skeleton's
 * other half: libdw would open whatever path that gives. */
static void list_units(struct pt_debug_info *info)
{
    g_autoptr(GHashTable) by_offset = g_hash_table_new(NULL, NULL);
    Dwarf_Die die;
    uint8_t type;

    for (Dwarf_CU *cu = NULL;
         dwarf_get_units(info->dwarf, cu, &cu, NULL, &type, &die, NULL) == 0;) {
        if (type != DW_UT_compile && type != DW_UT_skeleton)
            continue;

        struct compile_unit *unit = g_new0(struct compile_unit, 1);
        unit->die = unit->entries = die;
        unit->budget = &info->budget;
        unit->is_skeleton = type == DW_UT_skeleton;
        g_ptr_array_add(info->units, unit);
        g_hash_table_insert(by_offset, GSIZE_TO_POINTER(dwarf_dieoffset(&die)), unit);
    }
    add_listed_spans(info, by_offset);
    for (guint i = 0; i < info->units->len; i++) {
        struct compile_unit *unit = info->units->pdata[i];

        if (!unit->is_listed)
            add_spans(info->spans, unit, &unit->die, unit);
    }
    pt_sort_by_key(info->spans);
}

static struct pt_elf_image *image_with_dwarf(struct pt_module_state *state)
{
    g_autoptr(Elf) elf = pt_elf_image_peek(state->image);
    GElf_Shdr header;

    if (elf && (pt_elf_section(elf, ".debug_info", &header) ||
                pt_elf_section(elf, ".zdebug_info", &header)))
        return state->image;
    return pt_debug_file(state, PT_EFFORT_FULL);
}

/* The build id of the dwz file that @image refers to, or NULL; and that file, if it is found. */
static char *find_shared(struct pt_module_state *state, struct pt_elf_image *image,
                         struct pt_elf_image **shared)
{
    g_autoptr(Elf) elf = pt_elf_image_peek(image);
    GElf_Shdr header;
    Elf_Data *link = elf_getdata(pt_elf_section(elf, ".gnu_debugaltlink", &header), NULL);

    if (!link)
        return NULL;

    const char *path = link->d_buf;
    size_t length = path ? strnlen(path, link->d_size) + 1 : 0;
    if (!path || length >= link->d_size)
        return g_strdup("");

    char *build_id = pt_build_id_text(path + length, link->d_size - length);
    *shared = pt_debug_file_shared(state, path, build_id);
    return build_id;
}

char *pt_debug_info_missing_part(struct pt_module_state *state)
{
    g_autoptr(pt_elf_image) shared = NULL;
    g_autofree char *build_id = find_shared(state, image_with_dwarf(state), &shared);

    return shared ? NULL : g_steal_pointer(&build_id);
}

bool pt_debug_info_is_packed_unreadably(struct pt_module_state *state)
{
    g_autoptr(Elf) elf = pt_elf_image_open(image_with_dwarf(state));
    GElf_Shdr header;
    Elf_Scn *section = pt_elf_section(elf, ".debug_info", &header);

    return section && header.sh_flags & SHF_COMPRESSED && elf_compress(section, 0, 0) < 0;
}

/* libdw inflates every compressed section at once, so those that we never read are hidden. */
static Dwarf *begin_dwarf(Elf *elf, bool for_data)
{
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_COMPRESSED))
            continue;

        const char *name = pt_elf_section_name(elf, &header);
        if ((!for_data && g_str_has_prefix(name, ".debug_loc")) ||
            g_str_has_prefix(name, ".debug_mac") || g_str_has_prefix(name, ".debug_pub") ||
            g_str_equal(name, ".debug_frame")) {
            header.sh_type = SHT_NOBITS;
            gelf_update_shdr(section, &header);
        }
    }
    return elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
}

/* Left without the file that such a link names, libdw would open it by itself, and unchecked. */
static void drop_if_linked(Dwarf **dwarf)
{
    const char *path;
    const void *build_id;

    if (*dwarf && dwelf_dwarf_gnu_debugaltlink(*dwarf, &path, &build_id) != 0)
        g_clear_pointer(dwarf, dwarf_end);
}

static struct pt_debug_info *create(struct pt_module_state *state, bool for_data)
{
    struct pt_elf_image *image = image_with_dwarf(state);

    if (!image)
        return NULL;

    struct pt_debug_info *info = g_new0(struct pt_debug_info, 1);
    g_autofree char *shared_id = find_shared(state, image, &info->shared_image);
    pt_dwarf_budget_init(&info->budget,
                         image->size + (info->shared_image ? info->shared_image->size : 0));
    info->for_data = for_data;
    info->units = g_ptr_array_new_with_free_func(destroy_unit);
    info->split_files = pt_split_files_create(state);
    info->spans = new_spans();
    info->strings = g_string_chunk_new(1 << 14);
    info->shared_elf = pt_elf_image_open(info->shared_image);
    info->shared = begin_dwarf(info->shared_elf, for_data);
    drop_if_linked(&info->shared);
    if (!shared_id || info->shared) {
        info->elf = pt_elf_image_open(image);
        info->dwarf = begin_dwarf(info->elf, for_data);
    }
    if (info->dwarf && info->shared)
        dwarf_setalt(info->dwarf, info->shared);
    else
        drop_if_linked(&info->dwarf);
    if (info->dwarf && pt_dwarf_budget_take_units(&info->budget, info->dwarf) &&
        (!info->shared || pt_dwarf_budget_take_units(&info->budget, info->shared)))
        list_units(info);
    pt_elf_image_release_pages(image);
    if (info->budget.exceeded)
        state->debug_too_costly = true;
    if (!info->spans->len || info->budget.exceeded)
        g_clear_pointer(&info, pt_debug_info_destroy);
    return info;
}

struct pt_debug_info *pt_debug_info_create(struct pt_module_state *state)
{
    return create(state, false);
}

struct pt_debug_info *pt_debug_info_create_for_data(struct pt_module_state *state)
{
    return create(state, true);
}

void pt_debug_info_destroy(struct pt_debug_info *info)
{
    if (!info)
        return;
    g_string_chunk_free(info->strings);
    g_array_unref(info->spans);
    g_ptr_array_unref(info->units);
    pt_split_files_destroy(info->split_files);
    dwarf_end(info->dwarf);
    elf_end(info->elf);
    dwarf_end(info->shared);
    elf_end(info->shared_elf);
    pt_elf_image_destroy(info->shared_image);
    pt_dwarf_budget_deinit(&info->budget);
    g_free(info);
}

bool pt_debug_info_is_too_costly(const struct pt_debug_info *info)
{
    return info->budget.exceeded;
}

size_t pt_debug_info_rows(const struct pt_debug_info *info)
{
    return info->rows;
}

/* libdw mixes a dropped function's rows, which start at address 0, with those of live code. */
static void note_if_dropped(struct compile_unit *unit, Dwarf_Die *function)
{
    Dwarf_Addr base, start, end;

    for (ptrdiff_t at = 0; (at = dwarf_ranges(function, at, &base, &start, &end)) > 0;) {
        if (start <= 1)
            unit->dropped_end = MAX(unit->dropped_end, end);
    }
}

static void find_functions(struct compile_unit *unit, Dwarf_Die *parent, int depth)
{
    Dwarf_Die die;

    if (depth > MAX_DEPTH || dwarf_child(parent, &die) != 0)
        return;
    do {
        int tag = dwarf_tag(&die);
        uint64_t code = tag == DW_TAG_subprogram ? add_spans(unit->spans, unit, &die, die.addr) : 0;

        if (code)
            g_hash_table_insert(unit->copies, pt_die_origin(die).addr, GSIZE_TO_POINTER(code));
        else if (tag == DW_TAG_subprogram)
            note_if_dropped(unit, &die);
        /* A lambda's or a nested function's code is described inside its surroundings. */
        if (pt_die_tag_is_scope(tag) || tag == DW_TAG_lexical_block)
            find_functions(unit, &die, depth + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
}

static void index_unit(struct pt_debug_info *info, struct compile_unit *unit)
{
    Dwarf_Lines *lines;
    size_t rows = 0;

    unit->spans = new_spans();
    unit->copies = g_hash_table_new(NULL, NULL);
    unit->by_origin = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    unit->bodies = g_hash_table_new_full(NULL, NULL, NULL, destroy_body);
    if (unit->is_skeleton && pt_split_unit_find(info->split_files, &unit->die, &unit->entries))
        dwarf_lowpc(&unit->die, &unit->range_base);
    find_functions(unit, &unit->entries, 0);
    pt_sort_by_key(unit->spans);
    if (!info->for_data && pt_dwarf_budget_take_lines(&info->budget, &unit->die))
        dwarf_getsrclines(&unit->die, &lines, &rows);
    info->rows += rows;
}

/* GCC may split a function and inline the part back, which it describes as a call that the
 * function makes to itself from its own declaration. */
static bool is_rejoined_part(Dwarf_Die *call, Dwarf_Die *caller)
{
    return pt_die_number(call, DW_AT_call_line) == pt_die_number(call, DW_AT_decl_line) &&
           pt_die_number(call, DW_AT_call_column) == pt_die_number(call, DW_AT_decl_column) &&
           pt_die_origin(*call).addr == pt_die_origin(*caller).addr;
}

static void find_calls(struct body *body, Dwarf_Die *parent, Dwarf_Die *caller_entry, size_t caller,
                       int depth)
{
    Dwarf_Die die;

    if (depth > MAX_DEPTH || dwarf_child(parent, &die) != 0)
        return;
    do {
        int tag = dwarf_tag(&die);

        if (tag == DW_TAG_inlined_subroutine && !is_rejoined_part(&die, caller_entry)) {
            g_array_append_vals(body->calls, &(struct inlined_call){die.addr, caller}, 1);
            add_spans(body->spans, body->unit, &die, GSIZE_TO_POINTER(body->calls->len));
            find_calls(body, &die, &die, body->calls->len, depth + 1);
        } else if (tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block ||
                   tag == DW_TAG_try_block || tag == DW_TAG_catch_block) {
            find_calls(body, &die, caller_entry, caller, depth + 1);
        }
    } while (dwarf_siblingof(&die, &die) == 0);
}

static const struct body *body_of(struct compile_unit *unit, Dwarf_Die *function)
{
    struct body *body = g_hash_table_lookup(unit->bodies, function->addr);

    if (!body) {
        body = g_new(struct body, 1);
        body->unit = unit;
        body->calls = g_array_new(false, false, sizeof(struct inlined_call));
        body->spans = new_spans();
        find_calls(body, function, function, 0, 0);
        g_hash_table_insert(unit->bodies, function->addr, body);
    }
    return body;
}

static size_t innermost_call(const struct body *body, uint64_t elf_addr)
{
    for (size_t i = body->spans->len; i--;) {
        const struct span *span = &g_array_index(body->spans, struct span, i);

        if (span->range.start <= elf_addr && elf_addr < span->range.end)
            return GPOINTER_TO_SIZE(span->owner);
    }
    return 0;
}

static const char *full_path(struct pt_debug_info *info, struct compile_unit *unit,
                             const char *path)
{
    Dwarf_Attribute attribute;

    if (!path || path[0] == '/')
        return path ? path : "";

    const char *folder = dwarf_formstring(dwarf_attr(&unit->die, DW_AT_comp_dir, &attribute));
    if (!folder || folder[0] != '/')
        return path;

    g_autofree char *joined = g_canonicalize_filename(path, folder);
    return g_string_chunk_insert_const(info->strings, joined);
}

static struct pt_debug_frame place_of_address(struct pt_debug_info *info, struct compile_unit *unit,
                                              uint64_t elf_addr)
{
    Dwarf_Line *row =
        elf_addr < unit->dropped_end || !pt_dwarf_budget_take_lines(&info->budget, &unit->die)
            ? NULL
            : dwarf_getsrc_die(&unit->die, elf_addr);
    int line = 0;

    dwarf_lineno(row, &line);
    return (struct pt_debug_frame){.file = full_path(info, unit, dwarf_linesrc(row, NULL, NULL)),
                                   .line = line};
}

/* The file that the attribute @name of @die gives, or "". */
static const char *file_of(struct pt_debug_info *info, struct compile_unit *unit, Dwarf_Die *die,
                           unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Files *files = NULL;
    struct compile_unit home = {.die = unit->die};
    size_t count;

    if (!dwarf_attr_integrate(die, name, &attribute))
        return "";
    /* After link-time optimisation, or dwz, a declaration lies in another unit. */
    if (!unit->is_skeleton)
        dwarf_cu_die(attribute.cu, &home.die, NULL, NULL, NULL, NULL, NULL, NULL);
    if (pt_dwarf_budget_take_lines(&info->budget, &home.die))
        dwarf_getsrcfiles(&home.die, &files, &count);
    return full_path(info, &home, dwarf_filesrc(files, pt_die_number(die, name), NULL, NULL));
}

static uint64_t hash_text(const char *text, uint64_t seed)
{
    return text ? XXH3_64bits_withSeed(text, strlen(text), seed) : seed;
}

/* Such a template can be instantiated, under one name, for another type in each source file. */
static bool has_private_argument(const char *name)
{
    const char *arguments = strchr(name, '<');

    return arguments && (strstr(arguments, "(anonymous namespace)") ||
                         strstr(arguments, "lambda") || strstr(arguments, "$_"));
}

/* The same for a header's function in every unit. Some of its code is from @code_file. */
static uint64_t make_key(const struct pt_debug_function *function, Dwarf_Die *origin,
                         const char *code_file)
{
    int language = pt_die_language(origin);

    if (language == DW_LANG_Go ||
        (!function->name && !pt_symbol_may_be_private(function->linkage_name)))
        return 0;
    if (pt_language_is_fortran(language))
        return hash_text(function->linkage_name ?: function->name, 0);

    g_autofree char *name = pt_demangle_name(function->name ?: function->linkage_name);
    g_autofree char *file =
        g_canonicalize_filename(*function->file ? function->file : code_file, "/");
    uint64_t key = hash_text(file, function->line + (function->name ? pt_die_rank(origin) : 0));
    Dwarf_Die unit;

    /* With neither a line nor scopes, only its rank in its own unit is left to know it by. */
    bool is_bare = !function->line && function->name && !pt_language_has_flat_names(language);
    if ((is_bare || has_private_argument(name)) && dwarf_diecu(origin, &unit, NULL, NULL))
        key = hash_text(dwarf_diename(&unit), key);
    return key;
}

static bool is_region(Dwarf_Die *die)
{
    return pt_symbol_split(dwarf_diename(die) ?: pt_die_linkage_name(die) ?: "").is_region;
}

static const char *keep(struct pt_debug_info *info, const char *text)
{
    return text ? g_string_chunk_insert_const(info->strings, text) : NULL;
}

static void name_function(struct pt_debug_info *info, struct pt_debug_function *function,
                          Dwarf_Die *origin)
{
    const char *symbol = function->linkage_name ?: "";
    bool is_fortran = pt_language_is_fortran(pt_die_language(origin));

    /* The symbol of a module's procedure says it all, even where DWARF has no modules. */
    if (pt_symbol_is_mangled(symbol) || (is_fortran && strstr(symbol, "_MOD_")))
        return;

    g_autofree char *name = pt_die_qualified_name(origin);
    g_autofree char *parameters = name ? pt_die_parameters(origin) : NULL;
    g_autofree char *signature = parameters ? g_strconcat(name, parameters, NULL) : NULL;
    function->name = keep(info, name);
    function->signature = keep(info, signature);
    function->outranks_symbol = name && is_fortran && !function->is_region;
}

static struct pt_debug_function *describe(struct pt_debug_info *info, struct compile_unit *unit,
                                          Dwarf_Die *die, const char *code_file)
{
    Dwarf_Die origin = pt_die_origin(*die);
    Dwarf_Die scope;

    /* GCC describes a region inside the function that it was written in. */
    for (int depth = 0; depth < MAX_DEPTH && is_region(&origin) && pt_die_scope(&origin, &scope) &&
                        dwarf_tag(&scope) == DW_TAG_subprogram;
         depth++) {
        die = &scope;
        origin = pt_die_origin(scope);
    }

    struct pt_debug_function *function = g_hash_table_lookup(unit->by_origin, origin.addr);
    if (!function) {
        function = g_new0(struct pt_debug_function, 1);
        function->linkage_name = pt_die_linkage_name(die);
        function->copy = GPOINTER_TO_SIZE(g_hash_table_lookup(unit->copies, origin.addr));
        function->file = file_of(info, unit, &origin, DW_AT_decl_file);
        function->line = pt_die_number(&origin, DW_AT_decl_line);
        function->is_region = is_region(&origin);
        name_function(info, function, &origin);
        if (function->name || function->linkage_name)
            function->key = make_key(function, &origin, code_file);
        g_hash_table_insert(unit->by_origin, origin.addr, function);
    }
    return function;
}

static bool entry_at(struct compile_unit *unit, void *address, Dwarf_Die *die)
{
    return dwarf_die_addr_die(dwarf_cu_getdwarf(unit->entries.cu), address, die);
}

static struct compile_unit *unit_at(struct pt_debug_info *info, uint64_t elf_addr)
{
    const struct span *span = pt_ranges_find(info->spans, elf_addr);
    struct compile_unit *unit = span ? span->owner : NULL;

    if (unit && !unit->spans)
        index_unit(info, unit);
    return unit;
}

static bool function_at(struct compile_unit *unit, uint64_t elf_addr, Dwarf_Die *function)
{
    const struct span *span = pt_ranges_find(unit->spans, elf_addr);

    return span && entry_at(unit, span->owner, function);
}

bool pt_debug_info_unit_entry(struct pt_debug_info *info, size_t index, Dwarf_Die *entry)
{
    struct compile_unit *unit = index < info->units->len ? info->units->pdata[index] : NULL;

    if (unit && unit->is_skeleton && !unit->spans)
        index_unit(info, unit);
    if (unit)
        *entry = unit->entries;
    return unit;
}

bool pt_debug_info_unit_entry_at(struct pt_debug_info *info, uint64_t elf_addr, Dwarf_Die *entry)
{
    const struct compile_unit *unit = unit_at(info, elf_addr);

    if (unit)
        *entry = unit->entries;
    return unit;
}

bool pt_debug_info_function_entry_at(struct pt_debug_info *info, uint64_t elf_addr,
                                     Dwarf_Die *entry)
{
    struct compile_unit *unit = unit_at(info, elf_addr);

    return unit && function_at(unit, elf_addr, entry);
}

void pt_debug_info_frames(struct pt_debug_info *info, uint64_t elf_addr, GArray *frames)
{
    struct compile_unit *unit = unit_at(info, elf_addr);
    Dwarf_Die function;
    Dwarf_Die die;

    g_array_set_size(frames, 0);
    if (!unit)
        return;

    struct pt_debug_frame frame = place_of_address(info, unit, elf_addr);
    if (function_at(unit, elf_addr, &function)) {
        const struct body *body = body_of(unit, &function);

        for (size_t at = innermost_call(body, elf_addr); at;) {
            const struct inlined_call *call =
                &g_array_index(body->calls, struct inlined_call, at - 1);

            if (!entry_at(unit, call->entry, &die))
                break;
            at = call->caller;
            /* A region is a part of its caller. */
            if (is_region(&die))
                continue;
            frame.function = describe(info, unit, &die, frame.file);
            g_array_prepend_val(frames, frame);
            frame = (struct pt_debug_frame){.file = file_of(info, unit, &die, DW_AT_call_file),
                                            .line = pt_die_number(&die, DW_AT_call_line)};
        }
        frame.function = describe(info, unit, &function, frame.file);
    }
    g_array_prepend_val(frames, frame);
}

struct pt_debug_function *pt_debug_info_function(struct pt_debug_info *info, uint64_t elf_addr)
{
    g_autoptr(GArray) frames = g_array_new(false, false, sizeof(struct pt_debug_frame));

    pt_debug_info_frames(info, elf_addr, frames);
    return frames->len ? g_array_index(frames, struct pt_debug_frame, 0).function : NULL;
}

static bool starts_above(const struct pt_debug_function *function,
                         const struct pt_debug_function *region)
{
    return function && function->line && function->line <= region->line &&
           g_str_equal(function->file, region->file);
}

struct pt_debug_function *pt_debug_info_author(struct pt_debug_info *info,
                                               const struct pt_debug_function *region,
                                               uint64_t site)
{
    g_autoptr(GArray) frames = g_array_new(false, false, sizeof(struct pt_debug_frame));
    struct pt_debug_function *best = NULL;
    Dwarf_Die function, die;

    pt_debug_info_frames(info, site, frames);
    for (guint i = frames->len; i--;) {
        struct pt_debug_function *candidate =
            g_array_index(frames, struct pt_debug_frame, i).function;

        if (starts_above(candidate, region))
            return candidate;
    }

    /* The instruction was moved out of the inlined call that it serves, as out of a loop. */
    struct compile_unit *unit = unit_at(info, site);
    const struct body *body =
        unit && function_at(unit, site, &function) ? body_of(unit, &function) : NULL;
    for (guint i = 0; body && i < body->calls->len; i++) {
        void *entry = g_array_index(body->calls, struct inlined_call, i).entry;
        struct pt_debug_function *candidate =
            entry_at(unit, entry, &die) && dwarf_hasattr_integrate(&die, DW_AT_decl_line)
                ? describe(info, unit, &die, "")
                : NULL;

        if (starts_above(candidate, region) && !candidate->is_region &&
            (!best || candidate->line > best->line))
            best = candidate;
    }
    return best;
}

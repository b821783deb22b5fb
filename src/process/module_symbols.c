#include "src/process/module_symbols.h"

#include <string.h>

#include "src/process/demangle.h"
#include "src/process/elf_symbols.h"
#include "src/process/go_table.h"
#include "src/process/kernel_symbols.h"
#include "src/process/openmp_regions.h"
#include "src/process/unwind_entries.h"

static bool add_function(void *table, const struct pt_symbol *symbol, bool is_function)
{
    if (is_function)
        g_array_append_vals(((struct pt_symbol_table *)table)->symbols, symbol, 1);
    return true;
}

static bool add_variable(void *table, const struct pt_symbol *symbol, bool is_function)
{
    return add_function(table, symbol, !is_function);
}

static struct pt_symbol_table *read_table(struct pt_module_state *state, struct pt_elf_image *debug,
                                          pt_symbol_visitor *add)
{
    struct pt_symbol_table *table = pt_symbol_table_create();

    table->embedded = debug ? NULL : pt_debug_file_embedded(state->image);
    pt_elf_symbols_visit(debug ? debug : table->embedded, add, table);
    pt_elf_symbols_visit(state->image, add, table);
    pt_symbol_table_sort(table);
    return table;
}

/* @table must be sorted. */
static void add_go_functions(const struct pt_go_table *go, struct pt_symbol_table *table)
{
    struct pt_go_function function;

    for (guint i = 0; go->count && i < table->symbols->len; i++) {
        struct pt_symbol *symbol = &g_array_index(table->symbols, struct pt_symbol, i);

        symbol->verbatim = pt_symbol_split(symbol->name).is_clone &&
                           pt_go_function_at(go, symbol->start, &function);
    }
    if (!go->count || pt_symbol_covering(table, go->text))
        return;
    for (uint32_t i = 0; i < go->count && pt_go_function(go, i, &function); i++) {
        struct pt_symbol symbol = {.start = function.start,
                                   .name = function.name,
                                   .size = function.size,
                                   .verbatim = true};

        g_array_append_val(table->symbols, symbol);
    }
    pt_symbol_table_sort(table);
}

/* NULL unless @image has a full symbol table. */
static GArray *read_code_sections(struct pt_elf_image *image)
{
    g_autoptr(GArray) ranges = g_array_new(false, false, sizeof(struct pt_address_range));
    g_autoptr(Elf) elf = pt_elf_image_peek(image);
    bool is_full = false;
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header))
            continue;

        struct pt_address_range range = {header.sh_addr, header.sh_addr + header.sh_size};
        is_full |= header.sh_type == SHT_SYMTAB;
        if (header.sh_flags & SHF_EXECINSTR)
            g_array_append_val(ranges, range);
    }
    pt_sort_by_key(ranges);
    return is_full ? g_steal_pointer(&ranges) : NULL;
}

static struct pt_symbol_table *read_functions(struct pt_module_state *state,
                                              struct pt_elf_image *debug)
{
    struct pt_symbol_table *table = read_table(state, debug, add_function);

    add_go_functions(&state->go, table);
    pt_elf_symbols_add_stubs(state->image, table);
    pt_symbol_table_finish(table);
    table->code_sections = read_code_sections(debug) ?: read_code_sections(state->image);
    table->region_uses = pt_region_uses_find(state->image, table);
    pt_module_release_pages(state);
    return table;
}

static const struct pt_symbol_table *kernel_functions(struct pt_module_state *state,
                                                      uint64_t address)
{
    pthread_mutex_lock(&state->tables_lock);
    if (!state->kernel_symbols)
        state->kernel_symbols = pt_kernel_symbols_create((struct pt_kallsyms){
            "/proc/kallsyms", state->kernel_code, state->anchor_name, state->anchor_address});

    const struct pt_symbol_table *functions = pt_kernel_symbols_for(state->kernel_symbols, address);
    pthread_mutex_unlock(&state->tables_lock);
    return functions;
}

const struct pt_symbol_table *pt_module_functions(struct pt_module_state *state,
                                                  enum pt_effort effort, uint64_t elf_addr)
{
    if (state->module.kind == PT_MODULE_KERNEL && !state->module.unreadable)
        return kernel_functions(state, elf_addr);

    struct pt_elf_image *debug = pt_debug_file(state, effort);

    pthread_mutex_lock(&state->tables_lock);
    if (!state->functions || (debug && !state->functions_debug)) {
        state->outdated = state->functions;
        state->functions = read_functions(state, debug);
        state->functions_debug = debug;
    }

    const struct pt_symbol_table *functions = state->functions;
    pthread_mutex_unlock(&state->tables_lock);
    return functions;
}

static const struct pt_address_range *unwind_entry_at(struct pt_module_state *state,
                                                      uint64_t elf_addr)
{
    pthread_mutex_lock(&state->tables_lock);
    if (!state->unwind_entries) {
        state->unwind_entries = g_array_new(false, false, sizeof(struct pt_address_range));
        pt_unwind_entries_read(state->image, state->unwind_entries);
        pt_sort_by_key(state->unwind_entries);
        pt_module_release_pages(state);
    }
    pthread_mutex_unlock(&state->tables_lock);
    return pt_ranges_find(state->unwind_entries, elf_addr);
}

static bool unwind_entry_ends_within(struct pt_module_state *state, uint64_t start, uint64_t end)
{
    const struct pt_address_range *entry = pt_ranges_last_before(state->unwind_entries, end);

    return entry && entry->end > start && entry->end <= end;
}

/* NASM spells a label within the function f as "f.label". */
static const struct pt_symbol *owner_of_label(const struct pt_symbol_table *functions,
                                              const struct pt_symbol *label)
{
    size_t length = strcspn(label->name, ".");
    const struct pt_symbol *owner = label;

    while (owner && owner->untyped && owner->name[length] == '.') {
        owner = owner->start ? pt_symbol_preceding(functions, owner->start - 1) : NULL;
        if (owner && strncmp(owner->name, label->name, length) != 0)
            return label;
    }
    return owner && !owner->name[length] ? owner : label;
}

/* In a table that leaves nothing out, a symbol without a size reaches to the next one. It stops
 * short where its section, or a function that it lies in, ends. */
static const struct pt_symbol *sizeless_reaching(struct pt_module_state *state,
                                                 const struct pt_symbol_table *functions,
                                                 uint64_t elf_addr)
{
    const struct pt_address_range *section =
        functions->code_sections ? pt_ranges_find(functions->code_sections, elf_addr) : NULL;
    const struct pt_symbol *symbol = section ? pt_symbol_preceding(functions, elf_addr) : NULL;

    if (!symbol || symbol->start < section->start || pt_symbol_covering(functions, symbol->start) ||
        unwind_entry_ends_within(state, symbol->start, elf_addr))
        return NULL;
    return symbol;
}

const struct pt_symbol *pt_module_function_at(struct pt_module_state *state,
                                              const struct pt_symbol_table *functions,
                                              uint64_t elf_addr, struct pt_address_range *range)
{
    const struct pt_symbol *symbol = pt_symbol_covering(functions, elf_addr);

    if (symbol) {
        *range = (struct pt_address_range){symbol->start, symbol->start + symbol->size};
        return symbol;
    }

    /* Assembly often leaves a symbol without a size, which its unwind entry then supplies. */
    const struct pt_address_range *entry = unwind_entry_at(state, elf_addr);
    *range = entry ? *entry : (struct pt_address_range){elf_addr, elf_addr};
    symbol = sizeless_reaching(state, functions, elf_addr);
    if (symbol && !entry) {
        uint64_t end = pt_symbol_next_start(functions, elf_addr);
        const struct pt_address_range *section = pt_ranges_find(functions->code_sections, elf_addr);

        symbol = owner_of_label(functions, symbol);
        *range = (struct pt_address_range){symbol->start, MIN(end, section->end)};
        return symbol;
    }
    /* One unwind entry can cover a function with several ways in. */
    if (symbol && !symbol->untyped && symbol->start >= entry->start)
        return symbol;
    symbol = pt_symbol_starting(functions, range->start, false);
    return symbol && !symbol->size && (entry || !symbol->untyped) ? symbol : NULL;
}

bool pt_module_intact(struct pt_module_state *state)
{
    struct pt_elf_image *debug = state->debug;

    return (!state->image || pt_elf_image_intact(state->image)) &&
           (!debug || pt_elf_image_intact(debug));
}

void pt_module_release_pages(struct pt_module_state *state)
{
    pt_elf_image_release_pages(state->image);
    pt_elf_image_release_pages(state->debug);
}

GArray *pt_module_function_ranges(struct pt_module *module, uint64_t elf_addr)
{
    struct pt_module_state *state = pt_module_state(module);
    GArray *ranges = g_array_new(false, false, sizeof(struct pt_address_range));
    struct pt_address_range range;

    if (module->unreadable)
        return ranges;

    const struct pt_symbol_table *functions = pt_module_functions(state, PT_EFFORT_FULL, elf_addr);
    const struct pt_symbol *symbol = pt_module_function_at(state, functions, elf_addr, &range);
    if (range.start < range.end)
        g_array_append_val(ranges, range);
    if (!symbol)
        return ranges;

    /* A clone is named after one alias of its function, and any of them may be that one. */
    const struct pt_symbol *principal = pt_symbol_principal(functions, symbol);
    for (const struct pt_symbol *alias = principal; alias;
         alias = pt_symbol_next_alias(functions, alias)) {
        const struct pt_symbol *part = alias;

        do {
            range = (struct pt_address_range){part->start, part->start + part->size};
            if (part->size && pt_symbol_principal(functions, part) == principal &&
                !pt_ranges_find(ranges, range.start)) {
                g_array_append_val(ranges, range);
                pt_sort_by_key(ranges);
            }
            part = pt_symbol_next_namesake(functions, part);
        } while (part != alias);
    }
    return ranges;
}

struct pt_address_range pt_module_function_extent(struct pt_module *module, uint64_t elf_addr)
{
    struct pt_module_state *state = pt_module_state(module);
    struct pt_address_range range = {elf_addr, elf_addr};

    if (state->image)
        pt_module_function_at(state, pt_module_functions(state, PT_EFFORT_QUICK, elf_addr),
                              elf_addr, &range);
    return range;
}

struct wanted {
    const char *name;
    size_t length;
    struct pt_symbol found;
};

/* Settles for a local symbol or an old version only if nothing better follows. */
static bool keep_looking(void *user, const struct pt_symbol *symbol, bool is_function)
{
    struct wanted *wanted = user;

    if (strncmp(symbol->name, wanted->name, wanted->length) != 0 ||
        (!is_function && symbol->start >> 62 == PT_THREAD_LOCAL_BASE >> 62))
        return true;

    const char *version = symbol->name + wanted->length;
    if (*version && *version != '@')
        return true;

    bool best = !symbol->local && (!*version || version[1] == '@');
    if (best || !wanted->found.name)
        wanted->found = *symbol;
    return !best;
}

/* Agents ask this of every module that is loaded, so it builds no table. */
bool pt_module_find_symbol(struct pt_module *module, const char *name, uint64_t *elf_addr,
                           uint64_t *size)
{
    struct pt_module_state *state = pt_module_state(module);
    struct wanted wanted = {.name = name, .length = strlen(name)};

    if (!state->image)
        return false;
    pt_elf_symbols_visit(state->image, keep_looking, &wanted);
    if (!wanted.found.name) {
        struct pt_elf_image *debug = pt_debug_file(state, PT_EFFORT_QUICK);
        g_autoptr(pt_elf_image) embedded = debug ? NULL : pt_debug_file_embedded(state->image);

        pt_elf_symbols_visit(debug ? debug : embedded, keep_looking, &wanted);
    }
    pt_module_release_pages(state);
    if (!wanted.found.name || !pt_module_intact(state))
        return false;
    *elf_addr = wanted.found.start;
    if (size)
        *size = wanted.found.size;
    return true;
}

const char *pt_module_symbol_at(struct pt_module *module, uint64_t elf_addr)
{
    struct pt_module_state *state = pt_module_state(module);

    if (!state->image && (module->kind != PT_MODULE_KERNEL || module->unreadable))
        return NULL;

    const struct pt_symbol *symbol =
        pt_symbol_covering(pt_module_functions(state, PT_EFFORT_QUICK, elf_addr), elf_addr);
    return symbol && pt_module_intact(state) ? symbol->name : NULL;
}

const struct pt_symbol *pt_module_variable_symbol(struct pt_module *module, uint64_t elf_addr)
{
    struct pt_module_state *state = pt_module_state(module);

    if (!state->image)
        return NULL;

    struct pt_elf_image *debug = pt_debug_file(state, PT_EFFORT_QUICK);
    pthread_mutex_lock(&state->tables_lock);
    if (!state->variables)
        state->variables = read_table(state, debug, add_variable);
    pthread_mutex_unlock(&state->tables_lock);

    const struct pt_symbol *symbol = pt_symbol_covering(state->variables, elf_addr);
    return symbol && pt_module_intact(state) ? symbol : NULL;
}

char *pt_module_variable_at(struct pt_module *module, uint64_t elf_addr, uint64_t *start)
{
    const struct pt_symbol *symbol = pt_module_variable_symbol(module, elf_addr);
    g_autofree char *name = symbol ? pt_demangle_name(symbol->name) : NULL;

    if (!symbol || !pt_module_intact(pt_module_state(module)))
        return NULL;
    *start = symbol->start;
    return g_steal_pointer(&name);
}

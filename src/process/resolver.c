#include "src/process/resolver.h"

#include <inttypes.h>
#include <unistd.h>

#include "src/process/function_identity.h"
#include "src/process/kernel_code.h"
#include "src/process/module_symbols.h"

/* libdw keeps some 64 bytes for each row that it has read, and frees them only all together. */
#define MAX_LINE_ROWS 1000000

/* What one resolver holds of one module. */
struct module_reading {
    struct pt_debug_info *info;
    bool tried;
    unsigned downloads; /* the module's count when it was tried */
};

struct pt_resolver {
    enum pt_detail detail;
    GHashTable *readings; /* by module */
    struct pt_identifier *identifier;
    GStringChunk *strings;
    GArray *frames;
    GArray *debug_frames;
    size_t rows;

    /* Requests come in order of address, so most are for the same function as the one before. */
    const struct pt_module *unnamed_module;
    uint64_t unnamed_start;
    const char *unnamed_name;
};

static void destroy_reading(void *reading)
{
    pt_debug_info_destroy(((struct module_reading *)reading)->info);
    g_free(reading);
}

struct pt_resolver *pt_resolver_create(enum pt_detail detail)
{
    struct pt_resolver *resolver = g_new0(struct pt_resolver, 1);

    resolver->detail = detail;
    resolver->readings = g_hash_table_new_full(NULL, NULL, NULL, destroy_reading);
    resolver->identifier = pt_identifier_create();
    resolver->strings = g_string_chunk_new(1 << 14);
    resolver->frames = g_array_new(false, false, sizeof(struct pt_source_frame));
    resolver->debug_frames = g_array_new(false, false, sizeof(struct pt_debug_frame));
    return resolver;
}

void pt_resolver_destroy(struct pt_resolver *resolver)
{
    if (!resolver)
        return;
    g_array_unref(resolver->debug_frames);
    g_array_unref(resolver->frames);
    g_string_chunk_free(resolver->strings);
    pt_identifier_destroy(resolver->identifier);
    g_hash_table_unref(resolver->readings);
    g_free(resolver);
}

static struct pt_source_frame unnamed(struct pt_resolver *resolver, const struct pt_module *module,
                                      uint64_t start)
{
    if (module != resolver->unnamed_module || start != resolver->unnamed_start) {
        g_autofree char *name = g_strdup_printf("%s+0x%" PRIx64, module->name, start);

        resolver->unnamed_module = module;
        resolver->unnamed_start = start;
        resolver->unnamed_name = g_string_chunk_insert_const(resolver->strings, name);
    }
    return (struct pt_source_frame){
        .name = resolver->unnamed_name, .signature = "", .file = "", .unnamed = true};
}

static struct pt_debug_info *debug_info_of(struct pt_resolver *resolver,
                                           struct pt_module_state *state)
{
    if (resolver->detail == PT_DETAIL_SYMBOLS)
        return NULL;
    if (resolver->rows > MAX_LINE_ROWS) {
        g_hash_table_remove_all(resolver->readings);
        resolver->rows = 0;
    }

    struct module_reading *reading = g_hash_table_lookup(resolver->readings, state);
    if (!reading) {
        reading = g_new0(struct module_reading, 1);
        g_hash_table_insert(resolver->readings, state, reading);
    }
    if (!reading->info && (!reading->tried || reading->downloads != state->downloads)) {
        reading->tried = true;
        reading->downloads = state->downloads;
        reading->info = pt_debug_info_create(state);
    }
    return reading->info;
}

bool pt_resolver_has_source(struct pt_resolver *resolver, struct pt_module *module)
{
    return pt_go_is_known(pt_module_go_table(module)) ||
           debug_info_of(resolver, pt_module_state(module));
}

static void add_source(struct pt_resolver *resolver, const struct pt_evidence *evidence,
                       uint64_t elf_addr)
{
    pt_debug_info_frames(evidence->info, elf_addr, resolver->debug_frames);
    for (size_t i = 0; i < resolver->debug_frames->len; i++) {
        struct pt_debug_frame *source =
            &g_array_index(resolver->debug_frames, struct pt_debug_frame, i);

        g_array_set_size(resolver->frames, i + 1);

        struct pt_source_frame *frame = &g_array_index(resolver->frames, struct pt_source_frame, i);
        if (source->function && (i > 0 || frame->unnamed))
            *frame = pt_identify_function(evidence, source->function);
        frame->file = g_string_chunk_insert_const(resolver->strings, source->file);
        frame->line = source->line;
    }
}

/* An unreadable file's addresses are offsets, and its debug file does not keep those. They can
 * still be placed if the mapping was just as long as the only segment of code. */
static bool place_offset(struct pt_module_state *state, uint64_t *address)
{
    const struct pt_elf_image *debug = state->debug;
    const GElf_Phdr *code = NULL;
    uint64_t page = getpagesize();

    for (size_t i = 0; debug && i < debug->segment_count; i++) {
        if (debug->segments[i].p_type != PT_LOAD || !(debug->segments[i].p_flags & PF_X))
            continue;
        if (code)
            return false;
        code = &debug->segments[i];
    }
    if (!code)
        return false;

    pthread_mutex_lock(&state->lock);
    uint64_t into = *address - state->code_offset;
    uint64_t length = state->code_length;
    pthread_mutex_unlock(&state->lock);

    *address = code->p_vaddr / page * page + into;
    return into < length &&
           length == (code->p_vaddr % page + code->p_memsz + page - 1) / page * page;
}

/* Go's table is quicker to read than its DWARF, and gives the same in a stripped program. */
static bool look_up_go(struct pt_resolver *resolver, const struct pt_go_table *go,
                       uint64_t elf_addr)
{
    struct pt_go_frame frames[PT_MOST_GO_INLINES];
    uint32_t count = pt_go_frames(go, elf_addr, frames);
    bool has_source = resolver->detail == PT_DETAIL_SOURCE;

    if (!count)
        return false;
    g_array_set_size(resolver->frames, has_source ? count : 1);
    for (uint32_t i = 0; i < resolver->frames->len; i++) {
        const struct pt_go_frame *frame = &frames[count - 1 - i];

        g_array_index(resolver->frames, struct pt_source_frame, i) = (struct pt_source_frame){
            .name = g_string_chunk_insert_const(resolver->strings, frame->name),
            .signature = "",
            .file = has_source ? g_string_chunk_insert_const(resolver->strings, frame->file) : "",
            .line = has_source ? frame->line : 0};
    }
    return true;
}

/* False if nothing can be said about the address. */
static bool look_up(struct pt_resolver *resolver, struct pt_module_state *state, uint64_t elf_addr)
{
    enum pt_effort effort = resolver->detail == PT_DETAIL_SOURCE ? PT_EFFORT_FULL : PT_EFFORT_QUICK;
    struct pt_address_range range;

    if (!pt_module_intact(state))
        return false;
    if (look_up_go(resolver, &state->go, elf_addr))
        return pt_module_intact(state);

    const struct pt_symbol_table *functions = pt_module_functions(state, effort, elf_addr);
    if (state->module.unreadable && !place_offset(state, &elf_addr))
        return false;

    const struct pt_symbol *symbol = pt_module_function_at(state, functions, elf_addr, &range);
    if (!symbol && state->module.unreadable)
        return false;
    if (symbol && symbol->unit && state->kernel_code &&
        pt_kernel_code_is_replaced(state->kernel_code, elf_addr))
        return false;

    struct pt_debug_info *info = debug_info_of(resolver, state);
    struct pt_evidence evidence = {resolver->identifier, functions, info,
                                   state->module.kind == PT_MODULE_KERNEL};
    size_t rows = info ? pt_debug_info_rows(info) : 0;
    g_array_index(resolver->frames, struct pt_source_frame, 0) =
        symbol ? pt_identify_symbol(&evidence, symbol)
               : unnamed(resolver, &state->module, range.start);
    if (info) {
        add_source(resolver, &evidence, elf_addr);
        if (pt_debug_info_is_too_costly(info))
            state->debug_too_costly = true;
        /* One huge unit must not use up the allowance, or it would be reread for each address. */
        resolver->rows += MIN(pt_debug_info_rows(info) - rows, MAX_LINE_ROWS / 8);
    }
    return pt_module_intact(state);
}

const struct pt_source_frame *pt_resolver_frames(struct pt_resolver *resolver,
                                                 struct pt_module *module, uint64_t elf_addr,
                                                 uint32_t *count)
{
    g_array_set_size(resolver->frames, 1);
    if (!look_up(resolver, pt_module_state(module), elf_addr)) {
        g_array_set_size(resolver->frames, 1);
        g_array_index(resolver->frames, struct pt_source_frame, 0) =
            unnamed(resolver, module, elf_addr);
    }
    *count = resolver->frames->len;
    return (struct pt_source_frame *)resolver->frames->data;
}

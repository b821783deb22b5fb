/* A mapped ELF file: its unwind rules and instructions, symbols, lines, stubs and types. The input
 * is a stack, as a piece, and the file. */
#include "src/data/site_values.h"
#include "src/process/data_resolver.h"
#include "src/process/module_symbols.h"
#include "src/process/resolver.h"
#include "src/unwind/unwinder.h"
#include "tests/fuzz/stack.h"

#define LOAD_ADDRESS 0x10000
#define CODE_START 0x2c0 /* the specimen's code lies between these */
#define CODE_END 0x3c0
#define STRIDE 7

static uint64_t walk(struct pt_unwinder *unwinder, const struct pt_space *space,
                     struct pt_cursor cursor)
{
    g_autoptr(GArray) walked = g_array_new(false, false, sizeof(uint64_t));
    struct pt_cursor start = cursor;
    enum pt_step last = pt_unwinder_walk(unwinder, space, &start, MOST_STEPS, walked);
    enum pt_step step = PT_STEP_CALLER;

    pt_unwinder_callers_sp(unwinder, space, &cursor);
    g_assert(walked->len < MOST_STEPS);
    for (guint i = 0; i < walked->len; i++) {
        g_assert(step == PT_STEP_CALLER &&
                 pt_cursor_code_addr(&cursor) == g_array_index(walked, uint64_t, i));
        step = pt_unwinder_step(unwinder, space, &cursor);
    }
    g_assert(step == last);
    return walked->len - 1;
}

static uint64_t look_up(struct pt_resolver *resolver, struct pt_module *module, uint64_t elf_addr)
{
    uint32_t count;
    const struct pt_source_frame *frames = pt_resolver_frames(resolver, module, elf_addr, &count);

    for (uint32_t i = 0; i < count; i++)
        g_free(g_strconcat(frames[i].name, frames[i].signature ?: "", frames[i].file, NULL));
    g_array_unref(pt_module_function_ranges(module, elf_addr));
    g_free(pt_module_variable_at(module, elf_addr, &(uint64_t){0}));
    return count - 1;
}

static void find_data(struct pt_module *module, const struct pt_cursor *cursor)
{
    struct pt_access_sites *sites = pt_access_sites_create();
    static atomic_bool stopping;
    struct pt_data_resolver *resolver = pt_data_resolver_create(&stopping);
    g_autoptr(GArray) values = g_array_new(false, false, sizeof(struct pt_term_value));
    struct pt_data_question question = {module,
                                        .known = UINT32_MAX,
                                        .cfa = 64,
                                        .size = 4,
                                        .steps = {{.address = 8, .indexed = true}},
                                        .step_count = 1};
    const struct pt_access_site *site;
    struct pt_data_answer answer;
    uint64_t total = 0;

    for (question.elf_addr = CODE_START; question.elf_addr < CODE_END;
         question.elf_addr += STRIDE) {
        if (pt_access_sites_at(sites, module, question.elf_addr, &site) == PT_SITE_FOUND)
            pt_site_evaluate(site, &(struct pt_site_evidence){LOAD_ADDRESS, .cursor = cursor},
                             values);
        pt_access_sites_before(sites, module, question.elf_addr, &site);
        pt_data_resolver_answer(resolver, &question, true, &answer);
    }
    pt_module_find_symbol(module, "total", &total, &(uint64_t){0});
    question.steps->module = module;
    question.steps->variable = pt_module_variable_symbol(module, total);
    pt_data_resolver_answer(resolver, &question, true, &answer);
    pt_data_resolver_destroy(resolver);
    pt_access_sites_destroy(sites);
}

static uint64_t read_binary(struct pt_bytes input)
{
    size_t size;
    g_autofree void *stack = input_piece(&input, &size);
    struct pt_event event = {.kind = PT_EVENT_MAPPING,
                             .mapping = {LOAD_ADDRESS, 0x10000, 0, input_file(input), true,
                                         .build_id_size = 4, .build_id = {0xab, 0xab, 0xab, 0xab}}};
    struct pt_module_set *modules = pt_module_set_create(false);
    struct pt_module *module = pt_module_set_open(modules, &event);
    struct pt_unwinder *unwinder = pt_unwinder_create();
    struct pt_resolver *resolver = pt_resolver_create(PT_DETAIL_SOURCE);
    struct pt_space space;
    uint64_t steps = 0, inlined = 0;

    pt_space_init(&space);
    pt_space_map(&space, &(struct pt_mapping){LOAD_ADDRESS, LOAD_ADDRESS + event.mapping.length,
                                              pt_module_bias(module, &event.mapping), module,
                                              .executable = true});
    for (uint64_t offset = CODE_START; offset < CODE_END; offset += STRIDE) {
        steps += walk(unwinder, &space, cursor_at(LOAD_ADDRESS + offset, stack, size));
        inlined += look_up(resolver, module, offset);
    }

    struct pt_cursor cursor = cursor_at(LOAD_ADDRESS + CODE_START, stack, size);
    find_data(module, &cursor);
    pt_space_deinit(&space);
    pt_resolver_destroy(resolver);
    pt_unwinder_destroy(unwinder);
    pt_module_set_destroy(modules);
    return steps * inlined;
}

/* The stack is full of the first address to which a walk will return. */
static void make_seeds(GPtrArray *seeds)
{
    GByteArray *seed = seed_add(seeds);
    g_autofree char *file = NULL;
    uint64_t stack[40];
    size_t size;

    g_assert(g_file_get_contents(FUZZ_SPECIMEN, &file, &size, NULL));
    for (uint64_t offset = CODE_START; offset < CODE_END; offset++) {
        for (size_t i = 0; i < G_N_ELEMENTS(stack); i++)
            stack[i] = LOAD_ADDRESS + offset;
        seed_put_piece(g_byte_array_set_size(seed, 0), stack, sizeof(stack));
        seed_put(seed, file, size);
        if (read_binary((struct pt_bytes){.at = seed->data, .size = seed->len}))
            return;
    }
}

FUZZ_TARGET("binary", read_binary, make_seeds)

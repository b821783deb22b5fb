/* A stub's bounds are unknown without symbols, so the code around it is taken in blocks. */
#include "src/unwind/stubs.h"

#include <glib.h>

#include "src/unwind/generated.h"

#define BLOCK_SIZE UINT64_C(16384)
#define WINDOWS 251

/* A block, with the one on either side. */
struct window {
    const struct pt_module *module;
    uint64_t bias;
    uint64_t block;
    struct pt_generated code;
};

struct pt_stubs {
    struct window windows[WINDOWS];
};

struct pt_stubs *pt_stubs_create(void)
{
    return g_new0(struct pt_stubs, 1);
}

static void clear(struct window *window)
{
    pt_generated_deinit(&window->code);
    g_free((void *)window->code.bytes);
}

void pt_stubs_destroy(struct pt_stubs *stubs)
{
    for (int i = 0; i < WINDOWS; i++)
        clear(&stubs->windows[i]);
    g_free(stubs);
}

static void fill(struct window *window, const struct pt_mapping *mapping, uint64_t block)
{
    uint64_t start = MAX(mapping->start, (MAX(block, 1) - 1) * BLOCK_SIZE);
    uint64_t size = MIN(mapping->end - start, 3 * BLOCK_SIZE);
    g_autofree uint8_t *bytes = g_malloc(size);

    clear(window);
    *window = (struct window){mapping->module, mapping->bias, block,
                              .code = {.start = start, .size = size}};
    if (pt_module_read(mapping->module, start - mapping->bias, bytes, size))
        window->code.bytes = g_steal_pointer(&bytes);
}

enum pt_step pt_stubs_step(struct pt_stubs *stubs, struct pt_unwinder *unwinder,
                           const struct pt_space *space, struct pt_cursor *cursor)
{
    uint64_t address = pt_cursor_code_addr(cursor);
    const struct pt_mapping *mapping = pt_space_find(space, address);
    uint64_t block = address / BLOCK_SIZE;
    struct window *window = &stubs->windows[block % WINDOWS];

    if (!mapping || mapping->module->kind != PT_MODULE_FILE ||
        !pt_unwinder_lacks_data(unwinder, space, address))
        return PT_STEP_STUCK;
    if (window->module != mapping->module || window->bias != mapping->bias ||
        window->block != block)
        fill(window, mapping, block);
    return pt_generated_play(&window->code, unwinder, space, cursor);
}

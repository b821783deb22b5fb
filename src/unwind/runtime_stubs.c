/* With no bounds to go by, the code around an address is taken in blocks. */
#include "src/unwind/runtime_stubs.h"

#include <glib.h>
#include <sys/uio.h>

#include "src/base/clock.h"
#include "src/unwind/generated_code.h"

#define BLOCK_SIZE UINT64_C(16384)
#define WINDOWS 251
#define REREAD_INTERVAL (10 * PT_MILLISECOND)

/* A block, with the one on either side. */
struct code_window {
    const struct pt_module *module;
    uint64_t owner; /* a file's bias, or the pid of the process whose memory it is */
    uint64_t block;
    uint64_t read_time;
    struct pt_generated code;
};

struct pt_runtime_stubs {
    struct code_window windows[WINDOWS];
};

struct pt_runtime_stubs *pt_runtime_stubs_create(void)
{
    return g_new0(struct pt_runtime_stubs, 1);
}

/* Takes @bytes. */
static void replace_code(struct code_window *window, uint64_t start, uint64_t size,
                         const uint8_t *bytes)
{
    pt_generated_deinit(&window->code);
    g_free((void *)window->code.bytes);
    window->code = (struct pt_generated){start, size, .bytes = bytes, .tail_calls = true};
}

void pt_runtime_stubs_destroy(struct pt_runtime_stubs *stubs)
{
    for (int i = 0; i < WINDOWS; i++)
        replace_code(&stubs->windows[i], 0, 0, NULL);
    g_free(stubs);
}

/* The address nearest to @limit that the file has, coming from @inside: a mapping is whole pages,
 * and may reach past its segment. */
static uint64_t edge_of_file(const struct pt_mapping *mapping, uint64_t inside, uint64_t limit)
{
    while (inside != limit) {
        int64_t distance = (int64_t)(limit - inside);
        uint64_t middle = limit - distance / 2;

        if (pt_module_read(mapping->module, middle - mapping->bias, &(char){0}, 1))
            inside = middle;
        else
            limit = distance > 0 ? middle - 1 : middle + 1;
    }
    return inside;
}

static void read_file(struct code_window *window, const struct pt_mapping *mapping,
                      uint64_t address, uint64_t start, uint64_t end)
{
    start = edge_of_file(mapping, address, start);

    uint64_t size = edge_of_file(mapping, address, end - 1) + 1 - start;
    g_autofree uint8_t *bytes = g_malloc(size);
    if (pt_module_read(mapping->module, start - mapping->bias, bytes, size))
        replace_code(window, start, size, g_steal_pointer(&bytes));
}

/* What was read last still serves the samples of a process that has since exited. */
static void read_memory(struct code_window *window, uint32_t pid, uint64_t start, uint64_t end)
{
    const struct pt_generated *known = &window->code;
    g_autofree uint8_t *bytes = g_malloc(end - start);
    ssize_t size = process_vm_readv((pid_t)pid, &(struct iovec){bytes, end - start}, 1,
                                    &(struct iovec){(void *)start, end - start}, 1, 0);

    window->read_time = pt_now();
    if (size > 0 && !(known->bytes && known->start == start && known->size == (uint64_t)size &&
                      memcmp(known->bytes, bytes, size) == 0))
        replace_code(window, start, size, g_steal_pointer(&bytes));
}

static struct code_window *window_at(struct pt_runtime_stubs *stubs,
                                     const struct pt_mapping *mapping, uint32_t pid,
                                     uint64_t address)
{
    bool in_file = mapping->module->kind == PT_MODULE_FILE;
    uint64_t owner = in_file ? mapping->bias : pid;
    uint64_t block = address / BLOCK_SIZE;
    uint64_t start = MAX(mapping->start, (MAX(block, 1) - 1) * BLOCK_SIZE);
    uint64_t end = start + MIN(mapping->end - start, 3 * BLOCK_SIZE);
    struct code_window *window = &stubs->windows[(block + owner) % WINDOWS];

    if (window->module != mapping->module || window->owner != owner || window->block != block) {
        replace_code(window, 0, 0, NULL);
        *window = (struct code_window){mapping->module, owner, .block = block};
        if (in_file)
            read_file(window, mapping, address, start, end);
    }
    if (!in_file && pid && pt_now() > window->read_time + REREAD_INTERVAL)
        read_memory(window, pid, start, end);
    return window;
}

enum pt_step pt_runtime_stubs_step(struct pt_runtime_stubs *stubs, struct pt_unwinder *unwinder,
                                   uint32_t pid, const struct pt_space *space,
                                   struct pt_cursor *cursor)
{
    uint64_t address = pt_cursor_code_addr(cursor);
    const struct pt_mapping *mapping = pt_space_find(space, address);

    if (!mapping || !pt_unwinder_lacks_data(unwinder, space, address))
        return PT_STEP_STUCK;

    struct pt_cursor caller = *cursor;
    enum pt_step step = pt_generated_emulate(&window_at(stubs, mapping, pid, address)->code,
                                             unwinder, space, &caller);
    if (step != PT_STEP_CALLER)
        return step;

    /* The unwinder takes any pointer into generated code for a return address. */
    address = pt_cursor_code_addr(&caller);
    mapping = pt_space_find(space, address);
    if (!mapping ||
        (mapping->module->kind == PT_MODULE_ANONYMOUS &&
         !pt_generated_has_call(&window_at(stubs, mapping, pid, address)->code, caller.pc)))
        return PT_STEP_STUCK;
    *cursor = caller;
    return PT_STEP_CALLER;
}

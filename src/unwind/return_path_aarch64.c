/* AArch64's conventions keep a frame record in every function that calls, so only the leaf that
 * makes no frame is left to find. */
#include "src/unwind/return_path.h"

#include <glib.h>

#include "src/unwind/aarch64.h"
#include "src/unwind/arch.h"

enum {
    LINK = 30,
    STACK = 31
};

struct pt_return_paths {
    const uint8_t *bytes;
    uint64_t start;
    uint64_t size;
    bool frameless;
};

static bool may_make_frame(uint32_t instruction)
{
    unsigned target = instruction & 31;
    unsigned base = instruction >> 5 & 31;
    bool accesses_memory = (instruction & 0x0a000000) == 0x08000000;
    bool adds = (instruction & 0x3f000000) == 0x11000000 || /* an immediate; an extended register */
                (instruction & 0x3fe00000) == 0x0b200000;

    return pt_aarch64_is_call(instruction) || (accesses_memory && base == STACK) ||
           (adds && target >= LINK);
}

struct pt_return_paths *pt_return_paths_create(const uint8_t *bytes, uint64_t start, uint64_t size)
{
    struct pt_return_paths *paths = g_new(struct pt_return_paths, 1);
    uint32_t instruction;

    *paths = (struct pt_return_paths){bytes, start, size, .frameless = true};
    for (uint64_t at = 0; paths->frameless && at + sizeof(instruction) <= size;
         at += sizeof(instruction)) {
        memcpy(&instruction, bytes + at, sizeof(instruction));
        paths->frameless = !may_make_frame(instruction);
    }
    return paths;
}

void pt_return_paths_destroy(struct pt_return_paths *paths)
{
    g_free(paths);
}

enum pt_step pt_return_paths_follow(struct pt_return_paths *paths, bool tail_calls,
                                    const struct pt_cursor *cursor, struct pt_cursor *caller)
{
    *caller = *cursor;
    caller->registers.valid &= pt_arch.preserved;
    return paths->frameless && !cursor->after_call && pt_cursor_link_register(cursor, &caller->pc)
               ? PT_STEP_CALLER
               : PT_STEP_STUCK;
}

bool pt_return_paths_has_call(struct pt_return_paths *paths, uint64_t return_addr)
{
    uint64_t end = return_addr - paths->start;
    uint32_t instruction;

    if (end < sizeof(instruction) || end > paths->size)
        return false;
    memcpy(&instruction, paths->bytes + end - sizeof(instruction), sizeof(instruction));
    return pt_aarch64_is_call(instruction);
}

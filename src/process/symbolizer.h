/* Turns addresses into names, lines and inlined frames, in the background. */
#pragma once

#include "src/process/module.h"

struct pt_source_frame {
    const char *name;      /* demangled, without parameters; or "module+0xSTART" */
    const char *signature; /* demangled in full, which tells overloads apart; or "" */
    const char *file;      /* or "" */
    uint32_t line;         /* or 0 */
    uint64_t twin;         /* tells it from unrelated functions of this name; or 0 */
    bool unnamed;          /* no symbol covers the address */
};

struct pt_symbol_answer {
    const struct pt_source_frame *frames; /* the physical function, then those inlined into it */
    uint32_t frame_count;                 /* at least 1 */
    uint32_t ticket;
};

/* Called on the symbolizer's threads, one call at a time, with arguments that last for the call.
 * The texts in a frame last as long as the symbolizer. */
struct pt_symbol_listener {
    /* A ticket may be answered again, each time better: symbols, then debug information, then
     * what debuginfod fetched. */
    void (*answer)(void *user, const struct pt_symbol_answer *answers, size_t count);
    void (*note)(void *user, enum pt_note_level level, const char *text, const char *remedy);
    void *user;
};

struct pt_symbolizer;

struct pt_symbolizer *pt_symbolizer_create(struct pt_symbol_listener listener);

/* Abandons open requests and downloads. Call it before the module set goes. NULL is fine. */
void pt_symbolizer_destroy(struct pt_symbolizer *symbolizer);

struct pt_symbol_request {
    uint64_t elf_addr; /* for a caller's frame, inside the call instruction */
    struct pt_module *module;
    uint32_t ticket;
};

/* Returns at once. Each call wakes a thread, so many requests are best made together. */
void pt_symbolizer_request(struct pt_symbolizer *symbolizer,
                           const struct pt_symbol_request *requests, size_t count);

/* Waits up to @timeout nanoseconds until every request has its last answer, and says if so. */
bool pt_symbolizer_wait(struct pt_symbolizer *symbolizer, uint64_t timeout);

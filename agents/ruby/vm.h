/* One process that runs CRuby. */
#pragma once

#include "agents/ruby/heap.h"
#include "src/base/agent.h"

enum pt_ruby_standing {
    PT_RUBY_BOOTING,    /* its layout has yet to be verified */
    PT_RUBY_READABLE,   /* from outside */
    PT_RUBY_UNREADABLE, /* and the user knows why */
};

struct pt_ruby_vm {
    struct pt_agent_host *host;
    struct pt_agent_process *process;
    struct pt_agent_module module; /* libruby, or a Ruby that is linked statically */
    uint64_t found_at;
    int version[3];
    uint64_t interpreter; /* the function that each entry from C into Ruby code passes through */
    uint64_t interpreter_size;
    uint64_t fiber_entry; /* the first function of each fiber; 0 if its name was stripped */
    uint64_t fiber_entry_size;
    bool has_generated_code;

    enum pt_ruby_standing standing;
    uint64_t address; /* these three once it is readable */
    uint64_t object_class;
    struct pt_ruby_heap heap;
    uint64_t next_check;
    uint32_t misfits;

    bool probed;                     /* or tried to be */
    struct pt_ruby_callees *callees; /* once it is probed */
    struct pt_ruby_frames *frames;
    struct pt_ruby_extension_stacks *reports;
};

/* NULL unless @module is CRuby. The caller frees it. */
struct pt_ruby_vm *pt_ruby_vm_create(struct pt_agent_host *host, struct pt_agent_process *process,
                                     const struct pt_agent_module *module);

/* Tries a booting VM against its layout. When it gives up, it tells the user unless @quietly. */
void pt_ruby_vm_verify(struct pt_ruby_vm *vm, bool quietly);

/* For what is shown of a Ruby frame. @file may be NULL or empty. With a @reserved id, it names
 * that. */
pt_agent_frame_id pt_ruby_intern(struct pt_agent_host *host, pt_agent_frame_id reserved,
                                 const char *label, const char *file, uint32_t line);
pt_agent_frame_id pt_ruby_marker(struct pt_agent_host *host, const char *name);

#define PT_RUBY_MODULE "ruby" /* of C methods; the others go by their files */
#define PT_RUBY_UNNAMED "[unknown Ruby frame]"
#define PT_RUBY_APPROXIMATE "[approximate]"

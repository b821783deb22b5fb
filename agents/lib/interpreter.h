/* What is particular to an interpreter, and one process that runs it. */
#pragma once

#include "agents/lib/stack_reader.h"
#include "src/base/agent.h"
#include "src/base/error.h"

struct pt_function_range {
    uint64_t start;
    uint64_t size; /* 0 if it has no symbol */
};

enum pt_vm_state {
    PT_VM_BOOTING,    /* its layout has yet to be checked */
    PT_VM_READABLE,   /* from outside */
    PT_VM_UNREADABLE, /* and the user knows why */
};

/* A process's data. It is the first member of the interpreter's own struct for a process. */
struct pt_vm {
    const struct pt_interpreter *interpreter;
    struct pt_agent_host *host;
    struct pt_agent_process *process;
    struct pt_agent_module module; /* the interpreter's library or program */
    /* A fork may end before its frames are named. Its memory is then read in the nearest of these
     * that lives, and the frames' stamps tell whether that has the same code. */
    struct pt_memory memory;
    uint32_t forked_from[PT_FORK_GENERATIONS];
    int version[2];
    struct pt_function_range entry_function; /* each call from native code passes through it */
    bool has_generated_code;

    enum pt_vm_state state;
    const void *layout; /* NULL for an unknown version */
    uint64_t address;   /* of what read_stack() starts from */
    uint64_t found_at;
    uint64_t next_check;
    uint32_t misfits;
    bool is_in_bpf;          /* its samples run the interpreter's program */
    bool is_told;            /* its version is among the facts */
    GHashTable *frame_cache; /* once a stack has been named */
};

enum pt_layout_fit {
    PT_LAYOUT_FITS,
    PT_LAYOUT_TOO_EARLY, /* there is no VM yet */
    PT_LAYOUT_MISFITS,   /* perhaps only because the VM is being set up */
    PT_LAYOUT_IS_WRONG,
};

struct pt_frame_name {
    char *label;
    char *file; /* may be NULL or empty */
    uint32_t line;
};

/* The stack of one sample, named. */
struct pt_logical_stack {
    uint32_t count;
    bool whole;
    bool approximate;
    bool entries_are_known;                          /* is_entry was read, not inferred */
    pt_agent_frame_id frames[PT_MAX_RAW_FRAMES + 2]; /* innermost first; with room for markers */
    bool is_entry[PT_MAX_RAW_FRAMES + 2];
};

struct pt_interpreter {
    const char *name;   /* for the user: "Ruby" */
    const char *id;     /* the fact that gives its version, and the module of frames with no file */
    const char *remedy; /* for a build that cannot be read */
    const char *routines; /* what its users call them, unless that is "methods" */
    size_t vm_size;

    /* One for each version, of up to PT_LARGEST_LAYOUT bytes. It starts like pt_vm.version. */
    const void *layouts;
    size_t layout_count;
    size_t layout_size;

    /* Whether vm->module is this interpreter. If so, it sets the version and the entry function. */
    bool (*detect)(struct pt_vm *vm);
    /* Tries vm->layout against the process, and sets vm->address. */
    enum pt_layout_fit (*check_layout)(struct pt_vm *vm);

    /* The two functions of its header for stack_reader.h, and PT_DEFINE_LOAD_BPF's. These and
     * name_frame() are NULL where all frames lie on the native stack, for step() to find. */
    bool (*read_stack)(const struct pt_stack_reader *reader);
    __u32 (*stamp_frame)(const struct pt_stack_reader *reader, const struct pt_raw_frame *frame);
    struct pt_error *(*load_bpf)(int output_fd, int *program_fd, int *vms_fd);
    /* PT_DEFINE_LOAD_BLOCK_PROGRAM's, or NULL. */
    struct pt_error *(*load_block_program)(int vms_fd, int *link_fd, int *ring_fd);
    /* Its frames are not in one piece. A late read_stack() then needs no windows: it is given a
     * snapshot of what it read the times before, and is repeated if it finds the stack torn. */
    bool has_scattered_frames;

    /* False if the frame does not lead to what it should. It @may_be_torn if it was read late.
     * Either way, the caller frees the strings. */
    bool (*name_frame)(struct pt_vm *vm, const struct pt_raw_frame *frame, bool may_be_torn,
                       struct pt_frame_name *name);

    /* The rest may be NULL. This one serves for frames in vm->module, which are otherwise glue, and
     * in generated code. @native_base is the raw stack's, or 0. */
    enum pt_agent_step (*step)(const struct pt_vm *vm, const struct pt_agent_walk *walk,
                               uint64_t native_base);
    /* Fills in the empty @stack, if code inside the target has sent one for this sample. */
    void (*sent_stack)(struct pt_vm *vm, const struct pt_agent_walk *walk,
                       struct pt_logical_stack *stack);
    /* Frees what its own struct for the process holds. */
    void (*clear)(struct pt_vm *vm);
};

static inline const char *pt_interpreter_routines(const struct pt_interpreter *interpreter)
{
    return interpreter->routines ?: "methods";
}

/* NULL unless @module is @interpreter. */
struct pt_vm *pt_vm_create(const struct pt_interpreter *interpreter, struct pt_agent_host *host,
                           struct pt_agent_process *process, const struct pt_agent_module *module);
void pt_vm_destroy(struct pt_vm *vm);

/* Tries a booting VM against its layout. When it gives up, it tells the user unless @quietly. */
void pt_vm_check(struct pt_vm *vm, bool quietly);

/* False if vm->module has no such symbol. */
bool pt_vm_find_function(const struct pt_vm *vm, const char *name, struct pt_function_range *range);

/* A frame whose module is its file. With a @reserved id, it names that. */
pt_agent_frame_id pt_vm_intern(const struct pt_vm *vm, pt_agent_frame_id reserved,
                               struct pt_frame_name name);

/* The context of @stack alone, without native frames. It is 0 if that is empty. */
pt_agent_context_id pt_vm_context(const struct pt_vm *vm, const struct pt_logical_stack *stack);

G_GNUC_PRINTF(2, 3) pt_agent_frame_id pt_vm_marker(const struct pt_vm *vm, const char *format, ...);

#define PT_APPROXIMATE "[approximate]"
#define PT_STACK_CUT "[%s stack cut]"

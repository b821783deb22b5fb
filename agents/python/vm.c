#include "agents/python/vm.h"

#include <pthread.h>

#include "agents/lib/block_stacks.h"
#include "agents/lib/own_tids.h"
#include "agents/python/correction.h"
#include "agents/python/read_stack.h"
#include "agents/python/thread_names.h"

#ifdef PT_HAVE_BPF
#include "agents/python/blocks.skel.h"
#include "agents/python/stack.skel.h"
#endif

#define TABLE_COOKIE "xdebugpy"
#define FIRST_STABLE_LEVEL 0xc /* a release candidate; until then layouts change */
#define LARGEST_OFFSET (1 << 20)
#define LARGEST_PTHREAD 1024

static const struct pt_python_build builds[] = {
#include "agents/python/layouts/3.10.inc"
#include "agents/python/layouts/3.11.inc"
#include "agents/python/layouts/3.12.inc"
#include "agents/python/layouts/3.13.inc"
#include "agents/python/layouts/3.13t.inc"
#include "agents/python/layouts/3.14.inc"
#include "agents/python/layouts/3.14t.inc"
#include "agents/python/layouts/3.15.inc"
#include "agents/python/layouts/3.15t.inc"
#include "agents/python/layouts/3.9.inc"
};

/* The start of _PyRuntime, from 3.13 on. */
struct offset_table {
    char cookie[8];
    uint64_t version;
    uint64_t is_free_threaded;
    uint64_t offsets[125];
};

/* Where glibc, and then musl since and before 1.2.1, keep a thread's id in its descriptor. */
#ifdef __x86_64__
static const int32_t tid_offsets[] = {720, 48, 56};
#else
static const int32_t tid_offsets[] = {208, 32, 56};
#endif

static uint64_t symbol(const struct pt_vm *vm, const char *name)
{
    return vm->host->find_symbol(vm->host, &vm->module, name, NULL);
}

/* As in PY_VERSION_HEX. Before 3.11 no variable has it, but each release added functions. */
static uint32_t version_of(const struct pt_vm *vm)
{
    static const struct {
        const char *function;
        uint32_t version;
    } firsts[] = {{"PyModule_AddObjectRef", 0x030a00f0},
                  {"PyCMethod_New", 0x030900f0},
                  {"Py_RunMain", 0x030800f0},
                  {"PyContext_New", 0x030700f0},
                  {"PyOS_FSPath", 0x030600f0},
                  {"PyString_FromString", 0x020700f0}};
    uint64_t variable = symbol(vm, "Py_Version");
    uint32_t version;

    if (variable &&
        vm->host->read_module(vm->host, &vm->module, variable, &version, sizeof version))
        return version;
    for (size_t i = 0; i < G_N_ELEMENTS(firsts); i++) {
        if (symbol(vm, firsts[i].function))
            return firsts[i].version;
    }
    return 0;
}

static uint64_t entry_of(const struct offset_table *table, int32_t place)
{
    uint64_t entry;

    memcpy(&entry, (const char *)table + place, sizeof entry);
    return entry;
}

static bool take_published_offsets(const struct pt_python_build *build,
                                   const struct offset_table *table,
                                   struct pt_python_layout *layout)
{
    bool fits = true;

#define TAKE(name, member)                                                                         \
    if (build->published.name) {                                                                   \
        fits &= entry_of(table, build->published.name) < LARGEST_OFFSET;                           \
        layout->name = (int32_t)entry_of(table, build->published.name);                            \
    }
#define CONFIRM(name, member)                                                                      \
    fits &= entry_of(table, build->published.name) == (uint64_t)layout->name;

    PT_PYTHON_PUBLISHED_FIELDS(TAKE)
    PT_PYTHON_CONFIRMED_FIELDS(CONFIRM)
    return fits;
}

static bool choose_layout(const struct pt_vm *vm, struct pt_python_layout *layout)
{
    bool has_table = vm->version[1] >= 13;
    struct offset_table table = {0};

    if (has_table &&
        (!vm->host->read_module(vm->host, &vm->module, vm->address, &table, sizeof table) ||
         memcmp(table.cookie, TABLE_COOKIE, sizeof table.cookie) != 0))
        return false;
    for (const struct pt_python_build *build = builds; build < builds + G_N_ELEMENTS(builds);
         build++) {
        if (memcmp(&build->layout, vm->version, sizeof vm->version) != 0 ||
            (uint64_t)build->layout.is_free_threaded != table.is_free_threaded)
            continue;
        *layout = build->layout;
        layout->pthread_tid = tid_offsets[0]; /* until there is a thread to check it on */
        layout->own_gil_to_stopper += 2 * sizeof(pthread_mutex_t); /* the GIL's, in between */
        return !has_table || take_published_offsets(build, &table, layout);
    }
    return false;
}

static bool detect(struct pt_vm *vm)
{
    struct pt_python_vm *python = (struct pt_python_vm *)vm;
    const char *name = vm->module.name;

    /* The name comes first, so that no other library has its symbols read for this. */
    python->is_within_program =
        !g_str_has_prefix(name, "libpython") && !g_str_has_prefix(name, "python");
    if (vm->module.anonymous ||
        (python->is_within_program && (strstr(name, ".so") || *name == '[')))
        return false;
    if (!pt_vm_find_function(vm, PT_PYTHON_LOOP, &vm->entry_function) &&
        (python->is_within_program || !symbol(vm, "PyEval_EvalFrameEx")))
        return false;

    uint32_t version = version_of(vm);
    vm->version[0] = (int)(version >> 24);
    vm->version[1] = (int)(version >> 16 & 0xff);
    vm->address = symbol(vm, "_PyRuntime");
    if (vm->address && (version >> 4 & 0xf) >= FIRST_STABLE_LEVEL &&
        choose_layout(vm, &python->layout))
        vm->layout = &python->layout;
    pt_vm_find_function(vm, PT_PYTHON_LOOP ".cold", &python->cold_loop);
    python->heap = (struct pt_python_heap){&python->layout, &vm->memory};
    return version;
}

/* A C library that is not known here is searched for the id that Python has noted. */
static bool find_tid_offset(struct pt_python_vm *python, uint64_t thread)
{
    struct pt_python_layout *layout = &python->layout;
    uint64_t pthread = pt_python_word(&python->heap, thread + layout->thread_pthread);
    uint64_t noted = pt_python_word(&python->heap, thread + layout->thread_tid);
    struct pt_own_tids tids = {.pid = python->base.process->pid};
    bool found = false;

    for (size_t i = 0; !found && i < G_N_ELEMENTS(tid_offsets); i++) {
        layout->pthread_tid = tid_offsets[i];
        found = pt_own_tids_find(&tids, pt_python_own_tid(&python->heap, pthread), 0);
    }
    pt_own_tids_clear(&tids);
    for (int32_t at = 0; !found && layout->thread_tid && noted && at < LARGEST_PTHREAD; at += 4) {
        layout->pthread_tid = at;
        found = pt_python_own_tid(&python->heap, pthread) == noted;
    }
    python->has_glibc = layout->pthread_tid == tid_offsets[0];
    return found;
}

/* The oldest interpreter must have a thread that points back to it, and a dict of modules. */
static enum pt_layout_fit check_layout(struct pt_vm *vm)
{
    struct pt_python_vm *python = (struct pt_python_vm *)vm;
    const struct pt_python_heap *heap = &python->heap;
    g_autoptr(GArray) interpreters = pt_python_interpreters(heap, vm->address);

    if (!interpreters->len)
        return PT_LAYOUT_TOO_EARLY;

    uint64_t interpreter = g_array_index(interpreters, uint64_t, interpreters->len - 1);
    uint64_t modules = pt_python_word(heap, interpreter + heap->layout->interpreter_modules);
    g_autoptr(GArray) threads = pt_python_threads(heap, interpreter);
    if (!pt_python_is_a(heap, modules, "dict"))
        return PT_LAYOUT_MISFITS;
    if (!threads->len)
        return PT_LAYOUT_TOO_EARLY;

    /* The thread that set Python up may have ended since. */
    uint64_t ends[] = {g_array_index(threads, uint64_t, threads->len - 1),
                       g_array_index(threads, uint64_t, 0)};
    for (size_t i = 0; i < G_N_ELEMENTS(ends); i++) {
        if (pt_python_word(heap, ends[i] + heap->layout->thread_interpreter) == interpreter &&
            find_tid_offset(python, ends[i]))
            return PT_LAYOUT_FITS;
    }
    return PT_LAYOUT_MISFITS;
}

static void clear(struct pt_vm *vm)
{
    struct pt_python_vm *python = (struct pt_python_vm *)vm;

    g_clear_pointer(&python->codes, pt_python_codes_destroy);
    g_clear_pointer(&python->corrector, pt_python_corrector_destroy);
    g_clear_pointer(&python->votes, pt_python_votes_destroy);
    g_clear_pointer(&python->thread_names, pt_python_thread_names_destroy);
}

PT_DEFINE_LOAD_BPF(stack, "Python stacks")
PT_DEFINE_LOAD_BLOCK_PROGRAM(blocks)

const struct pt_interpreter pt_python_interpreter = {
    .name = "Python",
    .id = "python",
    .remedy = "Python 3.12 and later name their functions if they are started with -X perf",
    .routines = "functions",
    .vm_size = sizeof(struct pt_python_vm),
    .layouts = builds, /* but detect() chooses, since the version alone does not decide */
    .layout_size = sizeof(struct pt_python_layout),
    .detect = detect,
    .check_layout = check_layout,
    .read_stack = read_stack,
    .stamp_frame = stamp_frame,
    .load_bpf = load_bpf,
    .load_block_program = load_block_program,
    .has_scattered_frames = true,
    .clear = clear,
};

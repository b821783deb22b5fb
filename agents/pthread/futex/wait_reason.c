#include "agents/pthread/futex/wait_reason.h"

#include <errno.h>
#include <glib.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#include "agents/lib/locks/name_roles.h"
#include "agents/lib/locks/runtimes.h"
#include "agents/pthread/call_reason.h"
#include "agents/pthread/mutex.h"
#include "agents/pthread/preload/report.h"
#include "agents/pthread/sync_libraries.h"
#include "src/process/demangle.h"

#define MOST_FRAMES 12
#define PRIMITIVE_FRAMES 6 /* more than lie between the kernel and the caller of any primitive */
#define MOST_NON_LOCKS 65536
#define TID_LIMIT (1 << 22)
#define LEAST_SURE_TID 1024 /* a smaller number may well be a count */
#define LEAST_ADDRESS 65536
#define LARGEST_LOCK 64
#define RWLOCK_FUTEXES_OFFSET 8
#define RWLOCK_WRITER_WORD 4

struct pt_futex_judge {
    struct pt_agent_host *host;
    GHashTable *roles;     /* a symbol to its role plus 1 */
    GHashTable *non_locks; /* contexts whose futex has shown that it is no lock */
};

/* One wait, with its frames from the innermost outwards. */
struct futex_wait {
    struct pt_futex_judge *judge;
    const struct pt_agent_process *process;
    const struct pt_futex_call *call;
    struct pt_agent_native_frame frames[MOST_FRAMES];
    uint32_t count;
};

/* Parts of symbols, so that aliases, clones and both Rust manglings match. The first counts. */
static const struct primitive {
    const char *symbol;
    enum pt_wait_reason wait;
    enum pt_futex_layout layout;
} primitives[] = {
    {"pthread_mutex_", PT_WAIT_LOCK, PT_FUTEX_MUTEX},
    {"pthread_rwlock_", PT_WAIT_LOCK, PT_FUTEX_RWLOCK},
    {"lll_lock_wait_private", PT_WAIT_LOCK, PT_FUTEX_PLAIN},
    {"pthread_cond_", .wait = PT_WAIT_CONDITION},
    {"pthread_barrier_", .wait = PT_WAIT_BARRIER},
    {"pthread_join", .wait = PT_WAIT_JOIN},
    {"pthread_clockjoin", .wait = PT_WAIT_JOIN},
    {"pthread_timedjoin", .wait = PT_WAIT_JOIN},
    {"pthread_once", .wait = PT_WAIT_FUTEX},
    {"sem_wait", .wait = PT_WAIT_SEMAPHORE},
    {"sem_timedwait", .wait = PT_WAIT_SEMAPHORE},
    {"sem_clockwait", .wait = PT_WAIT_SEMAPHORE},
    /* libstdc++ */
    {"__cxa_guard_acquire", PT_WAIT_LOCK, PT_FUTEX_PLAIN},
    {"__atomic_futex_unsigned", .wait = PT_WAIT_CONDITION},
    {"__tree_barrier", .wait = PT_WAIT_BARRIER},
    /* Rust */
    {"7Barrier4wait", .wait = PT_WAIT_BARRIER},
    {"7Condvar", .wait = PT_WAIT_CONDITION},
    {"6thread4park", .wait = PT_WAIT_CONDITION},
    /* Go's threads sleep here while no goroutine needs them. */
    {"runtime.notesleep", .wait = PT_WAIT_SLEEP},
    {"runtime.notetsleep", .wait = PT_WAIT_SLEEP},
    /* TBB's mutexes are inlined, and only this is left of them. */
    {"3tbb6detail2r115wait_on_address", PT_WAIT_LOCK, PT_FUTEX_PARKED},
};

struct pt_futex_judge *pt_futex_judge_create(struct pt_agent_host *host)
{
    struct pt_futex_judge *judge = g_new(struct pt_futex_judge, 1);

    *judge =
        (struct pt_futex_judge){host, g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL)};
    return judge;
}

void pt_futex_judge_destroy(struct pt_futex_judge *judge)
{
    g_hash_table_unref(judge->roles);
    g_hash_table_unref(judge->non_locks);
    g_free(judge);
}

static struct pt_futex_reason just(enum pt_wait_reason wait)
{
    return (struct pt_futex_reason){.wait = wait};
}

static struct pt_futex_reason lock_with(enum pt_futex_layout layout)
{
    return (struct pt_futex_reason){.wait = PT_WAIT_LOCK, .layout = layout};
}

static bool has_symbol(const struct pt_agent_native_frame *frame, const char *part)
{
    return frame->symbol && strstr(frame->symbol, part);
}

static const struct primitive *primitive_of(const struct pt_agent_native_frame *frame)
{
    for (size_t i = 0; i < G_N_ELEMENTS(primitives); i++) {
        if (has_symbol(frame, primitives[i].symbol))
            return &primitives[i];
    }
    return NULL;
}

static bool is_in_libc(const struct pt_agent_native_frame *frame)
{
    return pt_sync_libraries_is_libc(frame->module);
}

/* As opposed to a call that the C library only passes on. */
static bool is_made_by_libc(const struct futex_wait *wait)
{
    return wait->count && is_in_libc(wait->frames) &&
           g_strcmp0(wait->frames->symbol, "syscall") != 0;
}

static bool is_preloaded(const struct pt_agent_native_frame *frame)
{
    return g_str_equal(frame->module, PT_LOCKS_LIBRARY);
}

/* --- The C library --- */

/* Without debug information, the parts of it that wait have no names, and several are reached by a
 * jump. Their arguments still differ. */
static struct pt_futex_reason reason_in_libc(const struct pt_futex_call *call)
{
    bool shared = !(call->operation & FUTEX_PRIVATE_FLAG);
    bool plain = (call->operation & FUTEX_CMD_MASK) == FUTEX_WAIT;

    /* musl's own locks are one word, which holds a count or an id beside a high bit. */
    if (call->value & ~FUTEX_TID_MASK)
        return lock_with(shared ? PT_FUTEX_MUTEX : PT_FUTEX_PLAIN);
    if (!plain && shared && call->value && call->value < TID_LIMIT)
        return just(PT_WAIT_JOIN);
    if (call->value == PT_MUTEX_CONTENDED)
        return lock_with(plain ? PT_FUTEX_PLAIN : PT_FUTEX_MUTEX);
    return just(!plain && !call->value ? PT_WAIT_SEMAPHORE : PT_WAIT_FUTEX);
}

/* Barriers are built on conditions, and glibc's condition ends by taking its mutex back. A signal
 * may wait too, on an odd count of earlier waiters, which is no lock. musl's waiters sleep as if
 * at a mutex, but each on a word of its own stack. */
static struct pt_futex_reason reason_in_condition(const struct futex_wait *wait)
{
    const struct pt_futex_call *call = wait->call;

    if (is_made_by_libc(wait) && (call->operation & FUTEX_CMD_MASK) == FUTEX_WAIT &&
        !call->on_stack && (call->value == PT_MUTEX_CONTENDED || call->value & FUTEX_WAITERS))
        return lock_with(PT_FUTEX_MUTEX);
    for (uint32_t i = 0; i < MIN(wait->count, PRIMITIVE_FRAMES); i++) {
        const struct primitive *outer = primitive_of(&wait->frames[i]);

        if ((outer && outer->wait == PT_WAIT_BARRIER) ||
            pt_sync_libraries_is_openmp(wait->frames[i].module))
            return just(PT_WAIT_BARRIER);
    }
    return just(PT_WAIT_CONDITION);
}

/* --- Locks that are known by their functions' names --- */

static enum pt_name_role role_of(struct pt_futex_judge *judge,
                                 const struct pt_agent_native_frame *frame)
{
    if (pt_runtime_named(frame->module) || has_symbol(frame, "PyThread_"))
        return PT_NAME_SILENT;
    if (!frame->symbol || is_in_libc(frame) || is_preloaded(frame))
        return PT_NAME_HELPER;

    unsigned known = GPOINTER_TO_UINT(g_hash_table_lookup(judge->roles, frame->symbol));
    if (!known) {
        g_autofree char *name = pt_demangle_name(frame->symbol);
        bool passes_on = g_str_has_prefix(name, "std::") || g_str_has_prefix(name, "__");

        known = 1 + (pt_function_role(name) ?: passes_on ? PT_NAME_HELPER : PT_NAME_SILENT);
        g_hash_table_insert(judge->roles, (void *)frame->symbol, GUINT_TO_POINTER(known));
    }
    return known - 1;
}

static uint64_t argument_of(const struct futex_wait *wait, uint32_t depth, uint32_t index)
{
    struct pt_agent_host *host = wait->judge->host;
    uint64_t value;

    return host->frame_argument(host, depth, index, &value) ? value : 0;
}

/* Abseil waits for a mutex and a condition on it in one and the same loop. */
static bool awaits_condition(const struct futex_wait *wait, uint32_t depth)
{
    for (; depth < wait->count && has_symbol(&wait->frames[depth], "4absl"); depth++) {
        if (has_symbol(&wait->frames[depth], "5Mutex11AwaitCommon") ||
            has_symbol(&wait->frames[depth], "LockWhen") ||
            (has_symbol(&wait->frames[depth], "5Mutex20LockSlowWithDeadline") &&
             argument_of(wait, depth, 2)))
            return true;
    }
    return false;
}

/* A function that takes a lock gets it as its first argument, and so may those that call it. */
static uint64_t find_lock(const struct futex_wait *wait, uint32_t depth)
{
    for (;; depth++) {
        uint64_t lock = argument_of(wait, depth, 0);

        if (lock >= LEAST_ADDRESS)
            return lock;
        if (depth + 1 == wait->count ||
            role_of(wait->judge, &wait->frames[depth + 1]) != PT_NAME_LOCK)
            return 0;
    }
}

/* With @parks, the futex is that of a condition or a semaphore. */
static struct pt_futex_reason lock_taken_at(const struct futex_wait *wait, uint32_t depth,
                                            bool parks)
{
    const struct pt_futex_call *call = wait->call;
    struct pt_futex_reason reason = lock_with(PT_FUTEX_PLAIN);

    if (awaits_condition(wait, depth))
        return just(PT_WAIT_CONDITION);
    /* A mutex of three states is its word, and the argument may be a whole table of them. */
    if (call->value == PT_MUTEX_CONTENDED && !call->on_stack && !parks)
        return reason;

    uint64_t lock = find_lock(wait, depth);
    if (lock && call->address - lock < LARGEST_LOCK && !parks) {
        reason.lock = call->address - lock;
    } else if (lock) {
        reason.layout = PT_FUTEX_PARKED;
        reason.lock = lock;
    }
    return reason;
}

/* Goes outwards from @depth through the functions that only sleep for their callers. @inner is what
 * the thread is known to sleep on, and stands if they tell no more. */
static struct pt_futex_reason reason_by_names(const struct futex_wait *wait, uint32_t depth,
                                              enum pt_wait_reason inner)
{
    for (; depth < wait->count; depth++) {
        enum pt_name_role role = role_of(wait->judge, &wait->frames[depth]);
        bool parks = inner == PT_WAIT_CONDITION || inner == PT_WAIT_SEMAPHORE;

        if (role == PT_NAME_LOCK || (role == PT_NAME_WAITS_AT_LOCK && !parks))
            return lock_taken_at(wait, depth, parks);
        if (role == PT_NAME_BARRIER)
            return just(PT_WAIT_BARRIER);
        if (role == PT_NAME_SILENT)
            break;
        if (role == PT_NAME_CONDITION)
            inner = PT_WAIT_CONDITION;
        else if (role == PT_NAME_SEMAPHORE && !parks)
            inner = PT_WAIT_SEMAPHORE;
        else if (role == PT_NAME_SLEEPS && !inner)
            inner = PT_WAIT_FUTEX;
    }
    return just(inner);
}

/* --- Code that names nothing --- */

/* Whether the whole stack is one shared library's, as that of an idle worker of its pool is. */
static bool stays_in_library(const struct futex_wait *wait)
{
    const char *library = NULL;

    for (uint32_t i = 0; i < wait->count; i++) {
        if (is_in_libc(&wait->frames[i]))
            continue;
        library = library ?: wait->frames[i].module;
        if (!g_str_equal(library, wait->frames[i].module))
            return false;
    }
    return library && strstr(library, ".so") && wait->count < MOST_FRAMES;
}

static enum pt_wait_reason reason_by_variable(const struct futex_wait *wait)
{
    static const enum pt_wait_reason reasons[] = {[PT_NAME_SEMAPHORE] = PT_WAIT_SEMAPHORE,
                                                  [PT_NAME_CONDITION] = PT_WAIT_CONDITION,
                                                  [PT_NAME_BARRIER] = PT_WAIT_BARRIER,
                                                  [PT_NAME_LOCK] = PT_WAIT_LOCK};
    struct pt_agent_host *host = wait->judge->host;
    const char *name =
        wait->count ? host->find_variable(host, wait->process, wait->call->address) : NULL;

    return name ? reasons[pt_variable_role(name)] : PT_WAIT_UNKNOWN;
}

static bool is_in_tbb(const struct pt_agent_native_frame *frame)
{
    return g_str_has_prefix(frame->module, "libtbb") || has_symbol(frame, "3tbb6detail2r1");
}

/* For a call that is not the C library's own. A thread that is parked sleeps on a word of its own,
 * often with the value that a mutex has. */
static struct pt_futex_reason reason_outside_libc(const struct futex_wait *wait)
{
    const struct pt_futex_call *call = wait->call;

    for (uint32_t i = 0; i < MIN(wait->count, 2); i++) {
        /* libgomp's locks wait on -1, and its barriers on a count. */
        if (pt_sync_libraries_is_openmp(wait->frames[i].module))
            return just(call->value == UINT32_MAX ? PT_WAIT_LOCK : PT_WAIT_BARRIER);
        if (is_in_tbb(&wait->frames[i]))
            return just(PT_WAIT_CONDITION);
    }

    struct pt_futex_reason named = reason_by_names(wait, 0, PT_WAIT_UNKNOWN);
    if (named.wait && named.wait != PT_WAIT_FUTEX)
        return named;

    enum pt_wait_reason by_variable = reason_by_variable(wait);
    if (by_variable)
        return just(by_variable);
    if (call->value == PT_MUTEX_CONTENDED && !named.wait && !call->on_stack &&
        !stays_in_library(wait))
        return (struct pt_futex_reason){.wait = PT_WAIT_LOCK, .guessed = true};
    return just(PT_WAIT_FUTEX);
}

/* --- All together --- */

static struct pt_futex_reason reason_in_primitive(const struct futex_wait *wait, uint32_t depth,
                                                  const struct primitive *primitive)
{
    struct pt_futex_reason reason = {.wait = primitive->wait, .layout = primitive->layout};

    if (reason.layout == PT_FUTEX_PARKED) {
        reason.lock = argument_of(wait, depth, 0);
        reason.layout = reason.lock ? PT_FUTEX_PARKED : PT_FUTEX_PLAIN;
    }
    /* musl's has one futex, at its start. */
    if (reason.layout == PT_FUTEX_RWLOCK && wait->call->value & FUTEX_WAITERS)
        reason.layout = PT_FUTEX_PLAIN;
    if (reason.wait == PT_WAIT_CONDITION)
        reason = reason_in_condition(wait);
    while (depth < wait->count && primitive_of(&wait->frames[depth]))
        depth++;
    if (reason.wait == PT_WAIT_CONDITION || reason.wait == PT_WAIT_SEMAPHORE)
        return reason_by_names(wait, depth, reason.wait);
    return reason;
}

static struct pt_futex_reason reason_of_futex(const struct futex_wait *wait)
{
    uint32_t command = wait->call->operation & FUTEX_CMD_MASK;

    if (command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2)
        return lock_with(PT_FUTEX_MUTEX);
    for (uint32_t i = 0; i < MIN(wait->count, PRIMITIVE_FRAMES); i++) {
        const struct primitive *primitive = primitive_of(&wait->frames[i]);

        if (primitive)
            return reason_in_primitive(wait, i, primitive);
        /* Further out there may be a once, or a condition that takes its mutex back. */
        if (role_of(wait->judge, &wait->frames[i]) == PT_NAME_LOCK &&
            !has_symbol(&wait->frames[i], "lll_"))
            break;
    }
    if (!is_made_by_libc(wait))
        return reason_outside_libc(wait);

    struct pt_futex_reason reason = reason_in_libc(wait->call);
    return reason.wait == PT_WAIT_SEMAPHORE ? reason_by_names(wait, 0, reason.wait) : reason;
}

struct pt_futex_reason pt_futex_reason_of(struct pt_futex_judge *judge,
                                          const struct pt_agent_process *process,
                                          const struct pt_futex_call *call,
                                          pt_agent_context_id context)
{
    struct futex_wait wait = {.judge = judge, .process = process, .call = call};
    bool interposed = false;

    if (call->number != SYS_futex)
        return just(pt_call_reason(call->number, pt_descriptor_reason_of_mode(call->mode)));
    while (context && wait.count < MOST_FRAMES &&
           judge->host->message_frame(judge->host, wait.count, &wait.frames[wait.count]))
        interposed |= is_preloaded(&wait.frames[wait.count++]);

    struct pt_futex_reason reason = reason_of_futex(&wait);
    if (g_hash_table_size(judge->non_locks) == MOST_NON_LOCKS)
        g_hash_table_remove_all(judge->non_locks);
    if (context && reason.wait == PT_WAIT_FUTEX)
        g_hash_table_add(judge->non_locks, GSIZE_TO_POINTER(context));
    else if (reason.guessed && g_hash_table_contains(judge->non_locks, GSIZE_TO_POINTER(context)))
        reason = just(PT_WAIT_FUTEX);
    /* The library knows nothing of a lock that is built on one of its conditions. */
    reason.interposed = interposed && reason.layout != PT_FUTEX_PARKED;
    return reason;
}

uint64_t pt_futex_lock_address(const struct pt_futex_reason *reason, uint64_t address)
{
    switch (reason->layout) {
    case PT_FUTEX_MUTEX:
        return address & ~UINT64_C(7); /* musl's futex is its second word */
    case PT_FUTEX_RWLOCK:
        return (address & ~UINT64_C(7)) - RWLOCK_FUTEXES_OFFSET;
    case PT_FUTEX_PARKED:
        return reason->lock;
    default:
        return address - reason->lock;
    }
}

/* For a program without symbols: the lock, a depth, the owner, a count of users, and the kind. */
static bool looks_like_glibc_mutex(const uint32_t words[PT_FUTEX_WORDS])
{
    return words[0] == PT_MUTEX_CONTENDED && words[1] <= UINT8_MAX && words[3] &&
           words[3] <= UINT8_MAX && words[4] < 1024;
}

uint32_t pt_futex_holder(const struct pt_futex_reason *reason, const struct pt_futex_call *call,
                         const uint32_t words[PT_FUTEX_WORDS])
{
    bool is_second = call->address & sizeof(*words);
    uint32_t word = words[is_second], id = word & FUTEX_TID_MASK;
    uint32_t command = call->operation & FUTEX_CMD_MASK;
    uint32_t owner = words[PT_MUTEX_OWNER_OFFSET / sizeof(*words)];

    if (reason->layout == PT_FUTEX_RWLOCK)
        return words[RWLOCK_WRITER_WORD];
    if (reason->layout == PT_FUTEX_PARKED)
        return 0;
    if (reason->layout == PT_FUTEX_PLAIN) {
        if (!is_second && looks_like_glibc_mutex(words))
            return owner;
        return word & FUTEX_WAITERS && id >= LEAST_SURE_TID && id < TID_LIMIT ? id : 0;
    }
    /* musl's plain mutex holds an error number in place of an id. */
    if (is_second)
        return id == EBUSY ? 0 : id;
    return word & FUTEX_WAITERS || command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2 ? id
                                                                                         : owner;
}

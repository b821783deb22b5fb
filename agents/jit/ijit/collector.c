/* The library that iJIT clients load. It logs their events even before a profiler is there. */
#include "agents/jit/ijit/collector.h"

#include <errno.h>
#include <link.h>
#include <pthread.h>

#include "agents/jit/ijit/call_tree.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct pt_ijit_writer writer;
static __thread int saved_errno;

struct ijit_client {
    uintptr_t start; /* of its code */
    uintptr_t size;
};

static void lock(void)
{
    saved_errno = errno;
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
    errno = saved_errno;
}

static void start_child(void)
{
    pt_ijit_writer_disown(&writer);
    pt_ijit_forget_calls();
    unlock();
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(lock, unlock, start_child);
}

/* On entry, the client's start is the address to look for. */
static int find_client(struct dl_phdr_info *library, size_t size, void *data)
{
    struct ijit_client *client = data;

    for (int i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        uintptr_t start = library->dlpi_addr + segment->p_vaddr;

        if (segment->p_type == PT_LOAD && client->start - start < segment->p_memsz) {
            *client = (struct ijit_client){start, segment->p_memsz};
            return 1;
        }
    }
    return 0;
}

/* Each library that has a copy of the client gives out the same ids. Never 0. */
static uint64_t id_space_of(uintptr_t caller)
{
    static __thread struct ijit_client latest;

    if (caller - latest.start >= latest.size) {
        latest = (struct ijit_client){caller, 0};
        if (!dl_iterate_phdr(find_client, &latest))
            latest.start = 0;
    }
    return (uint64_t)(latest.start >> 12 << 1 | 1) << 32;
}

/* The four kinds of load share these members' names, though not their places. */
#define ADD_LOAD(load, space, parent, module)                                                      \
    ((load)->method_name && (load)->method_load_address && (load)->method_size &&                  \
     pt_ijit_writer_add(&writer,                                                                   \
                        (struct pt_ijit_record){.kind = PT_IJIT_LOAD,                              \
                                                .key = (space) | (load)->method_id,                \
                                                .parent_key = (parent),                            \
                                                .address = (uintptr_t)(load)->method_load_address, \
                                                .code_size = (load)->method_size,                  \
                                                .line_count = (load)->line_number_size},           \
                        (load)->line_number_table,                                                 \
                        (const char *[]){(load)->method_name, (load)->class_file_name,             \
                                         (load)->source_file_name, (module)}))

static bool add_change(enum pt_ijit_kind kind, uint64_t key, const void *address, uint32_t size)
{
    struct pt_ijit_record record = {
        .kind = kind, .key = key, .address = (uintptr_t)address, .code_size = size};

    return pt_ijit_writer_add(&writer, record, NULL, (const char *[PT_IJIT_STRINGS]){0});
}

static bool take_call(unsigned event, uint64_t space, const iJIT_Method_NIDS *call)
{
    if (!pt_ijit_is_counting(&writer, false))
        return false;
    if (event == iJVM_EVENT_TYPE_ENTER_NIDS)
        pt_ijit_enter(&writer, space | call->method_id, call->method_name);
    else
        pt_ijit_leave(&writer, space | call->method_id);
    return true;
}

static bool take_event(unsigned event, uint64_t space, const void *data)
{
    const iJIT_Method_Load *load = data;
    const iJIT_Method_Load_V2 *later_load = data;
    const iJIT_Method_Inline_Load *inlined = data;
    const iJIT_Method_Update *update = data;

    switch (event) {
    case iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED:
        return ADD_LOAD(load, space, 0, NULL);
    case iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED_V2:
    case iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED_V3:
        return ADD_LOAD(later_load, space, 0, later_load->module_name);
    case iJVM_EVENT_TYPE_METHOD_INLINE_LOAD_FINISHED:
        return ADD_LOAD(inlined, space, space | inlined->parent_method_id, NULL);
    case iJVM_EVENT_TYPE_METHOD_UNLOAD_START:
        return add_change(PT_IJIT_UNLOAD, space | *(const unsigned *)data, NULL, 0);
    case iJVM_EVENT_TYPE_METHOD_UPDATE:
        return add_change(PT_IJIT_UPDATE, 0, load->method_load_address, load->method_size);
    case iJVM_EVENT_TYPE_METHOD_UPDATE_V2:
        return add_change(PT_IJIT_UPDATE, 0, update->load_address, update->size);
    case iJVM_EVENT_TYPE_ENTER_NIDS:
    case iJVM_EVENT_TYPE_LEAVE_NIDS:
        return take_call(event, space, data);
    default:
        return false;
    }
}

unsigned NotifyEvent(unsigned event, void *data)
{
    /* Nothing waits to be written, and the process's other clients may go on. */
    if (event == iJVM_EVENT_TYPE_SHUTDOWN)
        return 1;

    uint64_t space = id_space_of((uintptr_t)__builtin_return_address(0));
    lock();
    bool taken = data && pt_ijit_writer_open(&writer) && take_event(event, space, data);
    unlock();
    return taken;
}

unsigned Initialize(void)
{
    unsigned activity = iJIT_NOTHING_RUNNING;

    lock();
    if (pt_ijit_writer_open(&writer))
        activity = pt_ijit_is_counting(&writer, true) ? iJIT_CALLGRAPH_ON : iJIT_SAMPLING_ON;
    unlock();
    return activity;
}

unsigned prof_top_jit_mode(void)
{
    unsigned flags = iJIT_NO_NOTIFICATIONS;

    lock();
    if (pt_ijit_writer_open(&writer) && pt_ijit_writer_is_locked(&writer, PT_IJIT_WATCHING))
        flags = iJIT_BE_NOTIFY_ON_LOAD | iJIT_BE_NOTIFY_ON_UNLOAD;
    if (flags && pt_ijit_is_counting(&writer, true))
        flags |= iJIT_BE_NOTIFY_ON_METHOD_ENTRY | iJIT_BE_NOTIFY_ON_METHOD_EXIT;
    unlock();
    return flags;
}

void prof_top_jit_end_thread(void)
{
    lock();
    if (pt_ijit_is_counting(&writer, false))
        pt_ijit_leave_all(&writer);
    unlock();
}

#include "agents/hotspot/chunk_capture.h"

#include <unistd.h>

#include "agents/hotspot/objects.h"
#include "agents/lib/capture.h"

#ifdef PT_HAVE_BPF
#include <bpf/bpf.h>

#include "chunks.skel.h"
#endif

struct pt_jvm_chunk_capture {
    struct pt_agent_host *host;
    bool has_tried;
    int program_fd; /* these two are -1 unless BPF is loaded */
    int layouts_fd;
    GHashTable *processes; /* by pid */
};

PT_DEFINE_LOAD_BPF(chunks, "the stacks of virtual threads")

struct pt_jvm_chunk_capture *pt_jvm_chunk_capture_create(struct pt_agent_host *host)
{
    struct pt_jvm_chunk_capture capture = {host, false, -1, -1, g_hash_table_new(NULL, NULL)};

    return g_memdup2(&capture, sizeof(capture));
}

void pt_jvm_chunk_capture_destroy(struct pt_jvm_chunk_capture *capture)
{
    close(capture->program_fd);
    close(capture->layouts_fd);
    g_hash_table_unref(capture->processes);
    g_free(capture);
}

/* With NULL, it removes the process. */
static bool tell_bpf(const struct pt_jvm_chunk_capture *capture, uint32_t pid,
                     const struct pt_jvm_chunk_layout *layout)
{
#ifdef PT_HAVE_BPF
    if (capture->layouts_fd >= 0)
        return !(layout ? bpf_map_update_elem(capture->layouts_fd, &pid, layout, BPF_ANY)
                        : bpf_map_delete_elem(capture->layouts_fd, &pid));
#endif
    return false;
}

static uint32_t offset_in(const struct pt_jvm *jvm, uint64_t variable)
{
    return pt_memory_number(&jvm->memory, variable, sizeof(uint32_t));
}

static bool read_layout(const struct pt_jvm *jvm, struct pt_jvm_chunk_layout *result)
{
    const struct pt_jvm_layout *layout = &jvm->layout;
    struct pt_jvm_objects objects;

    pt_jvm_objects_init(&objects, &jvm->memory, layout);
    *result = (struct pt_jvm_chunk_layout){
        .heap_base = objects.references.base,
        .heap_shift = objects.references.shift,
        .reference_size = objects.references.size,
        .stack_base = layout->thread.stack_base,
        .stack_size = layout->thread.stack_size,
        .platform_object = layout->thread.platform_object,
        .object = layout->thread.object,
        .anchor_sp = layout->thread.anchor + layout->anchor.sp,
        .state = layout->thread.state,
        .continuation = offset_in(jvm, layout->chunk_offsets.continuation),
        .tail = offset_in(jvm, layout->chunk_offsets.tail),
        .parent = offset_in(jvm, layout->chunk_offsets.parent),
        .size = offset_in(jvm, layout->chunk_offsets.size),
        .sp = offset_in(jvm, layout->chunk_offsets.sp),
        .bottom = offset_in(jvm, layout->chunk_offsets.bottom),
        .arguments = offset_in(jvm, layout->chunk_offsets.arguments),
        .first_word = offset_in(jvm, layout->chunk_offsets.first_word),
    };
    return objects.are_readable && !layout->lacking_for_locks && result->continuation &&
           result->tail && result->parent && result->size && result->sp && result->first_word &&
           (result->bottom || result->arguments);
}

bool pt_jvm_chunk_capture_add(struct pt_jvm_chunk_capture *capture, const struct pt_jvm *jvm,
                              const struct pt_agent_process *process)
{
    struct pt_agent_host *host = capture->host;
    struct pt_jvm_chunk_layout layout;

    if (!read_layout(jvm, &layout))
        return false;
    if (!capture->has_tried && host->overflow_output(host) >= 0)
        pt_error_destroy(
            load_bpf(host->overflow_output(host), &capture->program_fd, &capture->layouts_fd));
    capture->has_tried = true;
    g_hash_table_insert(capture->processes, GUINT_TO_POINTER(process->pid), (void *)process);
    return tell_bpf(capture, process->pid, &layout) &&
           host->run_at_overflow_for(host, process, capture->program_fd);
}

void pt_jvm_chunk_capture_remove(struct pt_jvm_chunk_capture *capture,
                                 const struct pt_agent_process *process)
{
    void *pid = GUINT_TO_POINTER(process->pid);

    /* A newer process may have its id by now. */
    if (g_hash_table_lookup(capture->processes, pid) != process)
        return;
    g_hash_table_remove(capture->processes, pid);
    tell_bpf(capture, process->pid, NULL);
}

const struct pt_jvm_chunk_snapshot *pt_jvm_chunk_snapshot(struct pt_agent_host *host)
{
    uint32_t size;
    const struct pt_jvm_chunk_snapshot *snapshot = host->overflow_bytes(host, &size);

    return size >= sizeof(*snapshot) && snapshot->tag == PT_JVM_SNAPSHOT_TAG &&
                   snapshot->count <= (size - sizeof(*snapshot)) / PT_WORD
               ? snapshot
               : NULL;
}

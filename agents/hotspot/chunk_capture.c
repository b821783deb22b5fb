#include "agents/hotspot/chunk_capture.h"

#include "agents/hotspot/objects.h"

#ifdef PT_HAVE_BPF
#include "chunks.skel.h"
#endif

PT_DEFINE_LOAD_BPF(chunks, "the stacks of virtual threads")

void pt_jvm_chunk_capture_init(struct pt_bpf_reader *capture, struct pt_agent_host *host)
{
    pt_bpf_reader_init(capture, host, load_bpf);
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

bool pt_jvm_chunk_capture_add(struct pt_bpf_reader *capture, const struct pt_jvm *jvm,
                              const struct pt_agent_process *process)
{
    struct pt_jvm_chunk_layout layout;

    if (!read_layout(jvm, &layout))
        return false;
    pt_bpf_reader_load(capture);
    return pt_bpf_reader_add(capture, process, &layout);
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

#include "agents/hotspot/virtual_threads.h"

#include "agents/hotspot/frame_search.h"
#include "agents/hotspot/stack_chunks.h"
#include "agents/hotspot/threads.h"
#include "src/base/clock.h"

#define TAG 0x6b6e6863
#define LATEST_GLANCE (10 * PT_MILLISECOND)
#define MAX_CARRIERS 4096
#define MAX_ARGUMENTS 256 /* words between the barrier's frame and the entry */

/* The part of a carrier's stack that is read with the chunks: around the entry, which moves a
 * little when the carrier's own frames are compiled. */
#define WORDS_BELOW 256
#define WORDS_ABOVE 128

struct carrier {
    struct pt_jvm_thread thread;
    uint64_t entry;
};

/* A message. The chunks follow. */
struct glanced_stack {
    uint32_t tag, tid;
    uint64_t time;
    uint64_t continuation;
    uint64_t start; /* of the words */
    uint64_t words[WORDS_BELOW + WORDS_ABOVE];
};

struct pt_jvm_carriers {
    struct pt_jvm *jvm; /* the first worker's */
    const struct pt_agent_process *process;
    struct pt_bpf_reader *capture;
    bool has_bpf;
    GPtrArray *latest; /* of GBytes: the messages that have the latest time */

    pthread_mutex_t lock; /* for the rest */
    GHashTable *by_tid;
    struct pt_jvm_chunk_reader reader;
};

/* The JVM makes the entry's code as it prepares its first virtual thread. */
void pt_jvm_carriers_look(struct pt_jvm_carriers *carriers)
{
    struct pt_jvm *jvm = carriers->jvm;

    if (jvm->entry_return || !jvm->layout.symbols.entry_return)
        return;
    jvm->entry_return = pt_memory_pointer(&jvm->memory, jvm->layout.symbols.entry_return);
    carriers->has_bpf =
        jvm->entry_return && pt_jvm_chunk_capture_add(carriers->capture, jvm, carriers->process);
}

struct pt_jvm_carriers *pt_jvm_carriers_create(struct pt_jvm *jvm,
                                               const struct pt_agent_process *process,
                                               struct pt_bpf_reader *capture)
{
    struct pt_jvm_carriers carriers = {
        jvm,
        process,
        capture,
        .latest = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .by_tid = g_hash_table_new_full(NULL, NULL, NULL, g_free)};

    pt_jvm_carriers_look(&carriers);
    return g_memdup2(&carriers, sizeof(carriers));
}

void pt_jvm_carriers_destroy(struct pt_jvm_carriers *carriers)
{
    if (!carriers)
        return;
    pt_bpf_reader_remove(carriers->capture, carriers->process);
    g_ptr_array_unref(carriers->latest);
    g_hash_table_unref(carriers->by_tid);
    g_free(carriers);
}

/* --- Just after the sample --- */

static void post_stack(struct pt_jvm_carriers *carriers, const struct carrier *carrier,
                       const struct pt_agent_glance *sample, struct pt_agent_outbox *outbox)
{
    struct pt_jvm_chunk_reader *reader = &carriers->reader;
    struct glanced_stack stack = {TAG, sample->tid, sample->time,
                                  pt_jvm_continuation_of(reader, carrier->thread.object),
                                  .start = carrier->entry - WORDS_BELOW * PT_WORD};
    g_autoptr(GByteArray) bytes = g_byte_array_set_size(g_byte_array_new(), sizeof(stack));

    /* The stack is read last. If it is still the sample's, so were the chunks. */
    if (!stack.continuation || !pt_jvm_copy_chunks(reader, stack.continuation, bytes) ||
        !pt_memory_read(reader->objects.memory, stack.start, stack.words, sizeof(stack.words)) ||
        !pt_jvm_chunks_are_unchanged(reader, stack.continuation) ||
        pt_now() > sample->time + LATEST_GLANCE)
        return;
    memcpy(bytes->data, &stack, sizeof(stack));
    outbox->post(outbox, &(struct pt_agent_message){sample->time, sample->pid, sample->tid,
                                                    bytes->data, .size = bytes->len});
}

void pt_jvm_carriers_glance(struct pt_jvm_carriers *carriers, const struct pt_agent_glance *sample,
                            struct pt_agent_outbox *outbox)
{
    pthread_mutex_lock(&carriers->lock);

    const struct carrier *carrier =
        g_hash_table_lookup(carriers->by_tid, GUINT_TO_POINTER(sample->tid));
    if (carrier && sample->sp < carrier->entry + WORDS_ABOVE * PT_WORD)
        post_stack(carriers, carrier, sample, outbox);
    pthread_mutex_unlock(&carriers->lock);
}

/* --- On the host's thread --- */

static const struct glanced_stack *latest_at(const struct pt_jvm_carriers *carriers, guint index,
                                             size_t *size)
{
    return g_bytes_get_data(carriers->latest->pdata[index], size);
}

bool pt_jvm_carriers_message(struct pt_jvm_carriers *carriers,
                             const struct pt_agent_message *message)
{
    const struct glanced_stack *stack = message->bytes;

    if (message->size < sizeof(*stack) || stack->tag != TAG)
        return false;
    if (carriers->latest->len && latest_at(carriers, 0, NULL)->time != message->time)
        g_ptr_array_set_size(carriers->latest, 0);
    g_ptr_array_add(carriers->latest, g_bytes_new(message->bytes, message->size));
    return true;
}

static uint64_t sampled_word(struct pt_agent_host *host, uint64_t address)
{
    uint64_t word;

    return host->read_stack(host, address, &word) ? word : 0;
}

/* The JVM's entry frame has the Continuation in its second or third word, then a chunk, and then a
 * flag for a virtual thread. This gives the address of that word. */
static uint64_t find_entry(struct pt_agent_host *host, uint64_t sp)
{
    for (uint64_t slot = sp + PT_WORD; slot < sp + MAX_ARGUMENTS * PT_WORD; slot += PT_WORD) {
        if ((uint32_t)sampled_word(host, slot + 2 * PT_WORD) == 1 &&
            !sampled_word(host, slot - PT_WORD) && sampled_word(host, slot) > UINT16_MAX)
            return slot;
    }
    return 0;
}

static bool find_thread(const struct pt_jvm *jvm, uint64_t sp, struct pt_jvm_thread *thread)
{
    g_autoptr(GArray) threads = g_array_new(false, false, sizeof(uint64_t));

    pt_jvm_list_threads(&jvm->memory, &jvm->layout, threads);
    for (guint i = threads->len; i-- > 0;) {
        *thread =
            pt_jvm_read_thread(&jvm->memory, &jvm->layout, g_array_index(threads, uint64_t, i));
        if (pt_jvm_is_on_stack(thread, sp))
            return true;
    }
    return false;
}

static void watch(struct pt_jvm_carriers *carriers, uint32_t tid, uint64_t entry)
{
    struct pt_jvm *jvm = carriers->jvm;

    pthread_mutex_lock(&carriers->lock);
    if (!carriers->reader.objects.memory)
        pt_jvm_objects_init(&carriers->reader.objects, &jvm->shared_memory, &jvm->layout);
    if (g_hash_table_size(carriers->by_tid) == MAX_CARRIERS)
        g_hash_table_remove_all(carriers->by_tid);

    struct carrier *carrier = g_hash_table_lookup(carriers->by_tid, GUINT_TO_POINTER(tid));
    struct pt_jvm_thread thread;
    if (carrier && pt_jvm_is_on_stack(&carrier->thread, entry))
        carrier->entry = entry;
    else if (find_thread(jvm, entry, &thread))
        g_hash_table_insert(carriers->by_tid, GUINT_TO_POINTER(tid),
                            g_memdup2(&(struct carrier){thread, entry}, sizeof(struct carrier)));
    pthread_mutex_unlock(&carriers->lock);
    jvm->host->start_glancing(jvm->host);
}

static uint64_t glanced_word(const struct glanced_stack *stack, uint64_t address)
{
    uint64_t index = (address - stack->start) / PT_WORD;

    return index < G_N_ELEMENTS(stack->words) ? stack->words[index] : 0;
}

/* Had @frame returned since the sample, one from the chunks would be in its place. */
static bool is_in_same_call(const struct pt_jvm *jvm, const struct glanced_stack *stack,
                            const struct pt_agent_walk *walk, const struct pt_jvm_frame *frame)
{
    if (frame->blob->kind == PT_JVM_INTERPRETER)
        return frame->at.method &&
               glanced_word(stack, walk->frame_pointer + PT_JVM_RETURN_SLOT * PT_WORD) ==
                   jvm->return_barrier &&
               glanced_word(stack, walk->frame_pointer + PT_JVM_METHOD_SLOT * PT_WORD) ==
                   frame->at.method;

    /* Below a compiled frame lies the return address of its present call, or of its last. */
    uint64_t end = frame->caller.sp;
    return glanced_word(stack, end - PT_WORD) == jvm->return_barrier &&
           pt_jvm_blob_has_code(frame->blob,
                                glanced_word(stack, end - frame->blob->frame_size - PT_WORD));
}

void pt_jvm_note_yield(struct pt_jvm *jvm, const struct pt_agent_walk *walk,
                       const struct pt_jvm_frame *frame)
{
    if (!jvm->entry_return || frame->blob->kind != PT_JVM_WRAPPER)
        return;

    const struct pt_jvm_method *method =
        pt_jvm_methods_get(jvm->methods, frame->blob->method, walk->time);
    jvm->is_yielding |=
        !method || g_str_equal(method->name, "doYield") || g_str_equal(method->name, "wait0");
}

static bool pass_chunks(struct pt_jvm *jvm, const struct pt_agent_walk *walk,
                        struct pt_jvm_frame *frame, uint64_t entry, const uint64_t *words,
                        size_t count)
{
    frame->caller = (struct pt_jvm_caller){jvm->entry_return, (entry - PT_WORD) / 16 * 16, 0};
    return pt_jvm_push_chunks(jvm, walk, words, count);
}

bool pt_jvm_pass_barrier(struct pt_jvm_carriers *carriers, struct pt_jvm *jvm,
                         const struct pt_agent_walk *walk, struct pt_jvm_frame *frame)
{
    uint64_t entry = find_entry(jvm->host, frame->caller.sp);

    if (!walk->ahead)
        pt_jvm_carriers_look(carriers);
    if (!entry || !walk->of_sample || !jvm->entry_return || jvm->layout.lacking_for_locks ||
        jvm->layout.options & PT_JVM_Z || jvm->is_yielding ||
        (frame->blob->kind != PT_JVM_COMPILED && frame->blob->kind != PT_JVM_INTERPRETER))
        return false;

    const struct pt_jvm_chunk_snapshot *exact =
        carriers->has_bpf ? pt_jvm_chunk_snapshot(jvm->host) : NULL;
    if (exact && exact->count)
        return exact->continuation == sampled_word(jvm->host, entry) &&
               pass_chunks(jvm, walk, frame, entry, (const uint64_t *)exact->words, exact->count);
    for (guint i = 0; i < carriers->latest->len; i++) {
        size_t size;
        const struct glanced_stack *stack = latest_at(carriers, i, &size);

        if (stack->time == walk->time && stack->tid == walk->thread->tid &&
            stack->continuation == sampled_word(jvm->host, entry) &&
            stack->continuation == glanced_word(stack, entry) &&
            is_in_same_call(jvm, stack, walk, frame))
            return pass_chunks(jvm, walk, frame, entry, (const uint64_t *)(stack + 1),
                               (size - sizeof(*stack)) / PT_WORD);
    }
    /* A glance can copy more than BPF, but costs the target time. */
    if (exact || !carriers->has_bpf)
        watch(carriers, walk->thread->tid, entry);
    return false;
}

#include "agents/hotspot/stack_chunks.h"

#include "agents/hotspot/machine.h"

#define CHUNK "jdk/internal/vm/StackChunk"
#define MAX_CHUNKS 64
#define MAX_WORDS (1 << 15)
#define LINK_WORDS 2 /* below each frame: its frame pointer, and its pc */

uint64_t pt_jvm_continuation_of(struct pt_jvm_chunk_reader *reader, uint64_t handle)
{
    const struct pt_jvm_objects *objects = &reader->objects;
    uint64_t thread = pt_jvm_resolve(objects, handle);
    uint64_t class = pt_jvm_class_of(objects, thread);

    if (!reader->thread_class) {
        reader->continuation = pt_jvm_find_field(objects, class, "java/lang/VirtualThread", "cont");
        reader->thread_class = reader->continuation.offset ? class : 0;
    }
    return class == reader->thread_class ? pt_jvm_reference(objects, thread, reader->continuation)
                                         : 0;
}

static bool find_fields(struct pt_jvm_chunk_reader *reader, uint64_t continuation)
{
    const struct pt_jvm_objects *objects = &reader->objects;

    if (reader->first_word)
        return true;
    reader->tail = pt_jvm_find_field(objects, pt_jvm_class_of(objects, continuation),
                                     "jdk/internal/vm/Continuation", "tail");

    uint64_t class =
        pt_jvm_class_of(objects, pt_jvm_reference(objects, continuation, reader->tail));
    reader->parent = pt_jvm_find_field(objects, class, CHUNK, "parent");
    reader->size = pt_jvm_find_field(objects, class, CHUNK, "size");
    reader->sp = pt_jvm_find_field(objects, class, CHUNK, "sp");
    reader->bottom = pt_jvm_find_field(objects, class, CHUNK, "bottom");
    reader->arguments = pt_jvm_find_field(objects, class, CHUNK, "argsize");
    if (reader->parent.offset && reader->size.offset && reader->sp.offset &&
        (reader->bottom.offset || reader->arguments.offset))
        reader->first_word =
            pt_memory_number(objects->memory, class + objects->layout->klass.instance_size, 4) &
            ~(PT_WORD - 1);
    return reader->first_word;
}

/* The index of the word after its frames. Early updates of JDK 21 count from the other end. */
static uint64_t bottom_of(const struct pt_jvm_chunk_reader *reader, uint64_t chunk)
{
    const struct pt_jvm_objects *objects = &reader->objects;

    if (reader->bottom.offset)
        return pt_jvm_number(objects, chunk, reader->bottom);
    return pt_jvm_number(objects, chunk, reader->size) -
           pt_jvm_number(objects, chunk, reader->arguments);
}

static bool copy_chunk(const struct pt_jvm_chunk_reader *reader, uint64_t chunk, uint64_t sp,
                       GByteArray *copy)
{
    uint64_t bottom = bottom_of(reader, chunk);
    uint64_t count = bottom - sp + LINK_WORDS;

    if (sp >= bottom)
        return true;
    if (count > MAX_WORDS || copy->len / PT_WORD > MAX_WORDS - count)
        return false;
    g_byte_array_append(copy, (const guint8 *)&count, sizeof(count));
    g_byte_array_set_size(copy, copy->len + count * PT_WORD);
    return pt_memory_read(reader->objects.memory,
                          chunk + reader->first_word + (sp - LINK_WORDS) * PT_WORD,
                          copy->data + copy->len - count * PT_WORD, count * PT_WORD);
}

bool pt_jvm_copy_chunks(struct pt_jvm_chunk_reader *reader, uint64_t continuation, GByteArray *copy)
{
    const struct pt_jvm_objects *objects = &reader->objects;

    if (!find_fields(reader, continuation))
        return false;

    uint64_t chunk = reader->copied = pt_jvm_reference(objects, continuation, reader->tail);
    for (unsigned i = 0; chunk && i < MAX_CHUNKS; i++) {
        uint64_t sp = pt_jvm_number(objects, chunk, reader->sp);

        reader->copied_sp = i ? reader->copied_sp : sp;
        if (!copy_chunk(reader, chunk, sp, copy))
            return false;
        chunk = pt_jvm_reference(objects, chunk, reader->parent);
    }
    return reader->copied && !chunk;
}

bool pt_jvm_chunks_are_unchanged(const struct pt_jvm_chunk_reader *reader, uint64_t continuation)
{
    return pt_jvm_reference(&reader->objects, continuation, reader->tail) == reader->copied &&
           pt_jvm_number(&reader->objects, reader->copied, reader->sp) == reader->copied_sp;
}

/* A place in a chunk. Pointers into it are counted in words from where they are stored, or from the
 * frame pointer. */
struct chunk_walk {
    const uint64_t *words;
    size_t count;
    uint64_t link; /* the index after the frame's link words */
    uint64_t sp;   /* differs if an interpreted callee has extended the frame */
};

static uint64_t chunk_word(const struct chunk_walk *chunk, uint64_t index)
{
    return index < chunk->count ? chunk->words[index] : 0;
}

static bool pass_interpreted(struct pt_jvm *jvm, struct chunk_walk *chunk, uint64_t time,
                             struct pt_jvm_position *at)
{
    uint64_t frame = chunk->link - LINK_WORDS + chunk_word(chunk, chunk->link - LINK_WORDS);

    at->method = chunk_word(chunk, frame + PT_JVM_METHOD_SLOT);

    const struct pt_jvm_method *method = pt_jvm_methods_get(jvm->methods, at->method, time);
    uint64_t index = method ? chunk_word(chunk, frame + PT_JVM_BYTECODE_SLOT) - method->code : 0;
    if (!method || index >= method->bytecodes.size || frame < chunk->link || frame > chunk->count)
        return false;
    at->index = index;

    bool is_last = frame + chunk_word(chunk, frame + PT_JVM_LOCALS_SLOT) + 1 >= chunk->count;
    chunk->link = is_last ? chunk->count : frame + LINK_WORDS;
    chunk->sp = frame + chunk_word(chunk, frame + PT_JVM_CALLERS_SP_SLOT);
    return true;
}

static bool pass_compiled(const struct pt_jvm *jvm, struct chunk_walk *chunk, uint64_t pc,
                          struct pt_jvm_frame *frame)
{
    const struct pt_jvm_blob *blob = frame->blob;

    if (pc == blob->deopt_handlers[0] || pc == blob->deopt_handlers[1])
        pc = chunk_word(chunk, chunk->sp + blob->original_pc_offset / PT_WORD);
    if (blob->kind != PT_JVM_COMPILED || !blob->frame_size || chunk->sp < chunk->link ||
        chunk->sp > chunk->count)
        return false;
    frame->at.scope = pt_jvm_blob_scope_at(blob, &jvm->layout, pc);
    chunk->link = chunk->sp += blob->frame_size / PT_WORD;
    return frame->at.scope;
}

/* The frame that yields is the first to leave the heap again. So chunks that still have it hold the
 * thread's whole stack, and are from after the sample. */
static bool is_in_yield(struct pt_jvm *jvm, const struct pt_jvm_frame *frame, uint64_t pc,
                        uint64_t time)
{
    bool is_interpreted = frame->blob->kind == PT_JVM_INTERPRETER;
    uint64_t target = is_interpreted ? 0 : pt_jvm_call_target(jvm, pc);
    const struct pt_jvm_blob *callee =
        target ? pt_jvm_code_cache_find(jvm->code_cache, target, time) : NULL;
    uint64_t address = callee ? callee->method : frame->at.method;
    const struct pt_jvm_method *method =
        address ? pt_jvm_methods_get(jvm->methods, address, time) : NULL;

    return method && g_str_equal(method->name, is_interpreted ? "yield0" : "doYield");
}

static bool push_chunk(struct pt_jvm *jvm, const struct pt_agent_walk *walk,
                       struct chunk_walk chunk)
{
    while (chunk.link + LINK_WORDS < chunk.count) {
        uint64_t pc = chunk.words[chunk.link - 1];
        bool is_innermost = chunk.link == LINK_WORDS;
        struct pt_jvm_frame frame = {
            .blob = pt_jvm_code_cache_find(jvm->code_cache, pc - 1, walk->time)};

        if (!frame.blob || !(frame.blob->kind == PT_JVM_INTERPRETER
                                 ? pass_interpreted(jvm, &chunk, walk->time, &frame.at)
                                 : walk->time >= frame.blob->doubtful_until &&
                                       pass_compiled(jvm, &chunk, pc, &frame)))
            return false;
        if (is_innermost && is_in_yield(jvm, &frame, pc, walk->time))
            return false;
        pt_jvm_push_frames(jvm, &frame, walk);
    }
    return true;
}

bool pt_jvm_push_chunks(struct pt_jvm *jvm, const struct pt_agent_walk *walk, const uint64_t *words,
                        size_t count)
{
    for (size_t at = 0; at < count; at += 1 + words[at]) {
        if (words[at] >= count - at ||
            !push_chunk(jvm, walk,
                        (struct chunk_walk){words + at + 1, words[at], LINK_WORDS, LINK_WORDS}))
            return false;
    }
    return count;
}

#include "agents/hotspot/blob.h"

#include "agents/hotspot/compressed_stream.h"

#define MAX_PART_SIZE (8 << 20)
#define MAX_FRAME_WORDS (1 << 17)

/* A blob's header with that of its block in the heap, which comes just before. */
struct blob_header {
    const struct pt_jvm_layout *layout;
    struct pt_memory_struct copy;
};

static uint64_t field(const struct blob_header *header, uint64_t offset, size_t size)
{
    return pt_memory_field(&header->copy, header->layout->block.size_of + offset, size);
}

static bool read_header(const struct pt_memory *memory, uint64_t start, struct blob_header *header,
                        struct pt_jvm_blob_identity *identity)
{
    const struct pt_jvm_layout *layout = header->layout;

    if (!pt_memory_read_struct(memory, start - layout->block.size_of,
                               layout->block.size_of + layout->nmethod.size_of, &header->copy))
        return false;
    *identity = (struct pt_jvm_blob_identity){
        .name = field(header, layout->blob.name, 8),
        .size = field(header, layout->blob.size, 4),
        .in_use = pt_memory_field(&header->copy, layout->block.used, 1)};
    if (identity->size >= layout->nmethod.size_of)
        identity->compile_id = field(header, layout->nmethod.compile_id, 4);
    return true;
}

bool pt_jvm_blob_identify(const struct pt_memory *memory, const struct pt_jvm_layout *layout,
                          uint64_t start, struct pt_jvm_blob_identity *identity)
{
    struct blob_header header = {.layout = layout};

    return read_header(memory, start, &header, identity);
}

static bool read_part(const struct pt_memory *memory, uint64_t start, uint64_t end,
                      struct pt_jvm_bytes *part)
{
    if (end - start > MAX_PART_SIZE)
        return false;
    part->size = end - start;
    part->data = g_malloc(part->size);
    return !part->size || pt_memory_read(memory, start, part->data, part->size);
}

static bool read_joined_parts(const struct pt_memory *memory, const struct blob_header *header,
                              struct pt_jvm_blob *blob)
{
    const struct pt_jvm_layout *layout = header->layout;
    uint64_t metadata = blob->start + field(header, layout->nmethod.metadata, 4);
    uint64_t scopes = field(header, layout->nmethod.scopes, 8);
    uint64_t points = blob->start + field(header, layout->nmethod.points, 4);
    uint64_t end = blob->start + field(header, layout->nmethod.dependencies, 4);

    blob->deopt_handlers[0] = field(header, layout->nmethod.deopt, 8);
    blob->deopt_handlers[1] = field(header, layout->nmethod.deopt_method_handle, 8);
    return read_part(memory, metadata, scopes, &blob->metadata) &&
           read_part(memory, scopes, points, &blob->scopes) &&
           read_part(memory, points, end, &blob->points);
}

static bool read_split_parts(const struct pt_memory *memory, const struct blob_header *header,
                             struct pt_jvm_blob *blob)
{
    const struct pt_jvm_layout *layout = header->layout;
    uint64_t changing = field(header, layout->blob.mutable_data, 8);
    uint64_t fixed = field(header, layout->nmethod.immutable_data, 8);
    uint64_t scopes = fixed + field(header, layout->nmethod.scopes, 4);

    blob->deopt_handlers[0] = blob->start + field(header, layout->nmethod.deopt, 4);
    blob->deopt_handlers[1] = blob->start + field(header, layout->nmethod.deopt_method_handle, 4);
    return read_part(memory, changing + field(header, layout->blob.relocation_size, 4),
                     changing + field(header, layout->blob.mutable_size, 4), &blob->metadata) &&
           read_part(memory, fixed + field(header, layout->nmethod.points, 4), scopes,
                     &blob->points) &&
           read_part(memory, scopes, fixed + field(header, layout->nmethod.immutable_size, 4),
                     &blob->scopes);
}

static bool read_method_parts(const struct pt_memory *memory, const struct blob_header *header,
                              struct pt_jvm_blob *blob)
{
    const struct pt_jvm_layout *layout = header->layout;

    /* Code that waits to be flushed may have lost its method. */
    blob->method = field(header, layout->nmethod.method, 8);
    if (!blob->method)
        return false;
    if (blob->kind == PT_JVM_WRAPPER)
        return true;
    blob->stubs = blob->start + field(header, layout->nmethod.stubs, 4);
    blob->original_pc_offset = field(header, layout->nmethod.original_pc, 4);
    return layout->split_blobs ? read_split_parts(memory, header, blob)
                               : read_joined_parts(memory, header, blob);
}

static enum pt_jvm_blob_kind kind_of(const char *name)
{
    if (g_str_equal(name, "nmethod"))
        return PT_JVM_COMPILED;
    if (g_str_equal(name, "native nmethod"))
        return PT_JVM_WRAPPER;
    if (g_str_equal(name, "Interpreter"))
        return PT_JVM_INTERPRETER;
    if (g_str_equal(name, "UncommonTrapBlob") || g_str_equal(name, "DeoptimizationBlob"))
        return PT_JVM_DEOPTIMISER;
    return g_str_has_prefix(name, "I2C/C2I") ? PT_JVM_ADAPTERS : PT_JVM_STUBS;
}

bool pt_jvm_blob_never_returns(const struct pt_memory *memory, const struct pt_jvm_layout *layout,
                               uint64_t start)
{
    struct pt_memory_text name;

    return pt_memory_read_text(memory, pt_memory_pointer(memory, start + layout->blob.name),
                               &name) &&
           (kind_of(name.text) == PT_JVM_DEOPTIMISER || strstr(name.text, "throw"));
}

static bool fill(const struct pt_memory *memory, struct blob_header *header,
                 struct pt_jvm_blob *blob)
{
    const struct pt_jvm_layout *layout = header->layout;

    if (!read_header(memory, blob->start, header, &blob->identity) || !blob->identity.in_use ||
        !pt_memory_read_text(memory, blob->identity.name, &blob->name))
        return false;

    uint64_t frame_words = field(header, layout->blob.frame_size, 4);
    int16_t frame_complete = (int16_t)field(header, layout->blob.frame_complete, 2);
    blob->kind = kind_of(blob->name.text);
    blob->code = layout->split_blobs ? blob->start + field(header, layout->blob.code, 4)
                                     : field(header, layout->blob.code, 8);
    blob->code_end = blob->start + field(header, layout->blob.data, 4);
    blob->frame_size = frame_words < MAX_FRAME_WORDS ? frame_words * PT_WORD : 0;
    blob->frame_complete = frame_complete < 0 ? 0 : blob->code + frame_complete;
    if (blob->code <= blob->start || blob->code >= blob->code_end ||
        blob->code_end - blob->start > blob->identity.size)
        return false;

    /* Stubs are added to their blobs later, so those are read as they are needed. */
    if ((blob->kind == PT_JVM_INTERPRETER || blob->kind == PT_JVM_COMPILED) &&
        !read_part(memory, blob->code, blob->code_end, &blob->text))
        return false;
    blob->instructions =
        (struct pt_x86_code){blob->code, blob->code_end - blob->code, .bytes = blob->text.data,
                             .only_frame = blob->kind == PT_JVM_COMPILED};
    return (blob->kind != PT_JVM_COMPILED && blob->kind != PT_JVM_WRAPPER) ||
           read_method_parts(memory, header, blob);
}

struct pt_jvm_blob *pt_jvm_blob_read(const struct pt_memory *memory,
                                     const struct pt_jvm_layout *layout, uint64_t start)
{
    struct pt_jvm_blob *blob = g_new0(struct pt_jvm_blob, 1);
    struct blob_header header = {.layout = layout};

    blob->start = start;
    if (!fill(memory, &header, blob))
        g_clear_pointer(&blob, pt_jvm_blob_destroy);
    return blob;
}

void pt_jvm_blob_destroy(struct pt_jvm_blob *blob)
{
    g_free(blob->text.data);
    g_free(blob->metadata.data);
    g_free(blob->scopes.data);
    g_free(blob->points.data);
    pt_x86_code_deinit(&blob->instructions);
    pt_int_map_clear(&blob->chains);
    pt_int_map_clear(&blob->places);
    pt_int_map_clear(&blob->settled);
    g_clear_pointer(&blob->positions, g_array_unref);
    g_clear_pointer(&blob->frames, g_array_unref);
    g_free(blob);
}

static int32_t point_field(const struct pt_jvm_blob *blob, const struct pt_jvm_layout *layout,
                           size_t index, uint64_t offset)
{
    int32_t value;

    memcpy(&value, blob->points.data + index * layout->point.size_of + offset, sizeof(value));
    return value;
}

static size_t points_before(const struct pt_jvm_blob *blob, const struct pt_jvm_layout *layout,
                            uint64_t pc)
{
    size_t low = 0;
    size_t high = blob->points.size / layout->point.size_of;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (point_field(blob, layout, middle, layout->point.pc_offset) < (int64_t)(pc - blob->code))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint32_t pt_jvm_blob_scope_at(const struct pt_jvm_blob *blob, const struct pt_jvm_layout *layout,
                              uint64_t pc)
{
    size_t index = points_before(blob, layout, pc);

    if (index == blob->points.size / layout->point.size_of ||
        blob->code + point_field(blob, layout, index, layout->point.pc_offset) != pc)
        return 0;
    return point_field(blob, layout, index, layout->point.scope);
}

bool pt_jvm_blob_read_scope(const struct pt_jvm_blob *blob, const struct pt_jvm_layout *layout,
                            uint32_t scope, struct pt_jvm_scope *result)
{
    struct pt_jvm_stream stream = {blob->scopes.data, blob->scopes.size, scope,
                                   .version = layout->version};

    /* Methods are counted from 1, and bytecodes from -1, which is the method's entry. */
    result->caller = pt_jvm_stream_number(&stream);
    uint32_t slot = pt_jvm_stream_number(&stream) - 1;
    uint32_t index = pt_jvm_stream_number(&stream);
    if (stream.overran || result->caller >= scope || slot >= blob->metadata.size / PT_WORD)
        return false;
    result->index = index ? index - 1 : 0;
    memcpy(&result->method, blob->metadata.data + slot * PT_WORD, PT_WORD);
    return true;
}

uint64_t pt_jvm_blob_record_near(const struct pt_jvm_blob *blob, const struct pt_jvm_layout *layout,
                                 uint64_t pc, int distance)
{
    size_t index = points_before(blob, layout, pc + 1) + distance;

    if (index >= blob->points.size / layout->point.size_of)
        return 0;

    /* The table begins and ends with a row that lies outside the code. */
    uint64_t address = blob->code + point_field(blob, layout, index, layout->point.pc_offset);
    return pt_jvm_blob_has_code(blob, address) ? address : 0;
}

const uint32_t *pt_jvm_known_chain(const struct pt_jvm_blob *blob, uint32_t scope)
{
    uint32_t known = pt_int_map_get(&blob->chains, scope);

    return known ? &g_array_index(blob->frames, uint32_t, known - 1) : NULL;
}

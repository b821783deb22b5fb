#include "src/annotate/kept_code.h"

#include "src/annotate/disassembly.h"

static void destroy_code(void *data)
{
    struct pt_kept_code *code = data;

    g_byte_array_unref(code->bytes);
    g_array_unref(code->frames);
    g_array_unref(code->pieces);
    g_free(code);
}

static uint64_t address_of(const struct pt_profile *profile, const struct pt_code *piece)
{
    return pt_profile_location(profile, piece->location)->address;
}

static bool holds_function(const struct pt_profile *profile, const struct pt_code *piece,
                           uint32_t function)
{
    const struct pt_frame *frames;
    uint32_t count = pt_profile_frames(profile, piece->location, &frames);

    return frames[pt_frames_find(frames, count, function)].function == function;
}

static void add_piece(struct pt_builder *builder, const struct pt_profile *profile,
                      const struct pt_code *row, struct pt_kept_code *code)
{
    const struct pt_frame *frames;
    struct pt_kept_piece piece = {address_of(profile, row), code->frames->len,
                                  pt_profile_frames(profile, row->location, &frames)};

    g_array_append_val(code->pieces, piece);
    for (uint32_t i = 0; i < piece.frame_count; i++) {
        const struct pt_function *function = pt_profile_function(profile, frames[i].function);
        struct pt_source_frame frame = {
            .name = pt_builder_text(builder, function->name),
            .signature = pt_builder_text(builder, function->signature),
            .file = pt_builder_text(builder, frames[i].line ? frames[i].file : ""),
            .line = frames[i].line};

        g_array_append_val(code->frames, frame);
    }
    for (const char *digits = row->bytes; digits[0] && digits[1]; digits += 2) {
        guint8 byte = g_ascii_xdigit_value(digits[0]) * 16 + g_ascii_xdigit_value(digits[1]);

        g_byte_array_append(code->bytes, &byte, 1);
    }
}

static struct pt_kept_code *copy_method(struct pt_builder *builder,
                                        const struct pt_profile *profile, uint32_t first,
                                        uint32_t end)
{
    const struct pt_code *head = pt_profile_code(profile, first);
    struct pt_kept_code *code = g_new(struct pt_kept_code, 1);

    *code =
        (struct pt_kept_code){.range.start = address_of(profile, head),
                              .machine = head->machine,
                              .bytes = g_byte_array_new(),
                              .frames = g_array_new(false, false, sizeof(struct pt_source_frame)),
                              .pieces = g_array_new(false, false, sizeof(struct pt_kept_piece))};
    for (uint32_t id = first; id < end; id++)
        add_piece(builder, profile, pt_profile_code(profile, id), code);
    code->range.end = code->range.start + code->bytes->len;
    return code;
}

static bool has_site_within(const struct pt_builder *builder, struct pt_address_range range)
{
    for (guint i = 0; i < builder->sites->len; i++) {
        uint64_t address = g_array_index(builder->sites, struct pt_site, i).row.address;

        if (address >= range.start && address < range.end)
            return true;
    }
    return false;
}

static bool differs_from_earlier(const struct pt_builder *builder, const struct pt_kept_code *code)
{
    for (guint i = 0; i < builder->kept->len; i++) {
        const struct pt_kept_code *earlier = builder->kept->pdata[i];

        if (earlier->range.end <= code->range.start || code->range.end <= earlier->range.start)
            continue;
        if (earlier->range.start != code->range.start || earlier->range.end != code->range.end ||
            memcmp(earlier->bytes->data, code->bytes->data, code->bytes->len) != 0)
            return true;
    }
    return false;
}

void pt_builder_gather_code(struct pt_builder *builder, const struct pt_profile *profile)
{
    uint32_t count = pt_profile_count(profile, PT_TABLE_CODE);
    bool changed = false;
    bool read_later = false;

    builder->kept = g_ptr_array_new_with_free_func(destroy_code);
    for (uint32_t first = 0, end = 0; first < count; first = end) {
        uint64_t start = address_of(profile, pt_profile_code(profile, first));
        struct pt_address_range range = {start, start};
        bool holds = false;

        for (const struct pt_code *row;
             end < count && (row = pt_profile_code(profile, end)) &&
             address_of(profile, row) == range.end && (end == first || row->entry == start);
             end++) {
            holds |= holds_function(profile, row, builder->annotation.function);
            range.end += strlen(row->bytes) / 2;
        }
        if (holds && has_site_within(builder, range)) {
            struct pt_kept_code *code = copy_method(builder, profile, first, end);

            read_later |= pt_profile_code(profile, first)->read_later;
            changed |= differs_from_earlier(builder, code);
            g_ptr_array_add(builder->kept, code);
        }
    }
    if (read_later)
        pt_builder_note(
            builder, PT_NOTE_WARNING, "have the runtime write a jitdump, which holds them",
            "these instructions were read after they were sampled, and may have changed "
            "in between");
    if (changed)
        pt_builder_note(builder, PT_NOTE_WARNING, "",
                        "the code changed in place: all samples are shown on its latest version");
}

const struct pt_kept_code *pt_builder_code_at(const struct pt_builder *builder, uint64_t address)
{
    for (guint i = builder->kept->len; i--;) {
        const struct pt_kept_code *code = builder->kept->pdata[i];

        if (address >= code->range.start && address < code->range.end)
            return code;
    }
    return NULL;
}

GArray *pt_kept_code_disassemble(const struct pt_kept_code *code)
{
    GArray *instructions = pt_disassemble_bytes(code->machine, code->bytes->data, code->range);
    const struct pt_kept_piece *piece = (const struct pt_kept_piece *)code->pieces->data;
    const struct pt_kept_piece *last = piece + code->pieces->len - 1;

    for (guint i = 0; i < instructions->len; i++) {
        struct pt_instruction *instruction = &g_array_index(instructions, struct pt_instruction, i);

        while (piece < last && piece[1].address <= instruction->address)
            piece++;
        instruction->frame_count = piece->frame_count;
        instruction->frames =
            g_memdup2(&g_array_index(code->frames, struct pt_source_frame, piece->first_frame),
                      piece->frame_count * sizeof(*instruction->frames));
    }
    return instructions;
}

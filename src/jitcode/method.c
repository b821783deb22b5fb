#include "src/jitcode/method.h"

#include "src/base/sort.h"
#include "src/process/demangle.h"

#define DEFAULT_MODULE "[jit]"
#define UNSURE_PREFIX "[maybe] "
#define MAX_INLINE_DEPTH 255

static size_t size_of(const char *text)
{
    return text ? strlen(text) + 1 : 0;
}

static const char *keep(char **room, const char *text)
{
    char *copy = *room;

    if (!text)
        return NULL;
    *room = stpcpy(copy, text) + 1;
    return copy;
}

static bool repeats_file(const struct pt_agent_code *code, uint32_t index)
{
    return index && g_strcmp0(code->lines[index].file, code->lines[index - 1].file) == 0;
}

static int compare_lines(const void *left, const void *right, void *unused)
{
    const struct pt_agent_line *a = left;
    const struct pt_agent_line *b = right;

    return (a->offset > b->offset) - (a->offset < b->offset);
}

struct pt_method_text *pt_method_text_create(const struct pt_agent_code *code)
{
    const struct pt_agent_frame *frame = &code->frame;
    size_t size = sizeof(struct pt_method_text) + code->line_count * sizeof(*code->lines) +
                  size_of(frame->name) + size_of(frame->signature) + size_of(frame->module) +
                  size_of(frame->file);

    for (uint32_t i = 0; i < code->line_count; i++)
        size += repeats_file(code, i) ? 0 : size_of(code->lines[i].file);

    struct pt_method_text *text = g_rc_box_alloc(size);
    char *room = (char *)&text->lines[code->line_count];
    text->name = keep(&room, frame->name);
    text->signature = keep(&room, frame->signature);
    text->module = keep(&room, frame->module);
    text->file = keep(&room, frame->file);
    text->line_count = code->line_count;
    for (uint32_t i = 0; i < code->line_count; i++) {
        text->lines[i] = code->lines[i];
        text->lines[i].file =
            repeats_file(code, i) ? text->lines[i - 1].file : keep(&room, code->lines[i].file);
    }
    /* Stable, so that of two entries for one offset the later counts. */
    g_sort_array(text->lines, text->line_count, sizeof(*text->lines), compare_lines, NULL);
    return text;
}

static struct pt_method *create_around(struct pt_generated code, struct pt_method_text *text)
{
    struct pt_method *method = g_rc_box_new0(struct pt_method);

    method->code = code;
    method->code.bytes = g_memdup2(code.bytes, code.size);
    method->code.eh_frame = g_memdup2(code.eh_frame, code.eh_frame_size);
    method->code.cfi = NULL;
    method->code.paths = NULL;
    method->text = text;
    return method;
}

struct pt_method *pt_method_create(const struct pt_agent_code *code)
{
    struct pt_generated generated = {
        code->start,    code->size,          code->bytes,
        code->eh_frame, code->eh_frame_size, .trampoline = code->flags & PT_AGENT_CODE_TRAMPOLINE};
    struct pt_method *method = create_around(generated, pt_method_text_create(code));

    method->key = code->key;
    method->time = code->time;
    method->flags = code->flags;
    return method;
}

static void clear_inlined(void *inlined)
{
    g_rc_box_release(((struct pt_inlined *)inlined)->text);
}

static void add_inlined(struct pt_method *method, struct pt_inlined inlined)
{
    if (!method->inlined) {
        method->inlined = g_array_new(false, false, sizeof(inlined));
        g_array_set_clear_func(method->inlined, clear_inlined);
        method->depths = g_hash_table_new(NULL, NULL);
    }
    g_array_append_val(method->inlined, inlined);
    g_hash_table_insert(method->depths, (void *)inlined.key, GUINT_TO_POINTER(inlined.depth));
}

static guint count_inlined(const struct pt_method *method)
{
    return method->inlined ? method->inlined->len : 0;
}

static const struct pt_inlined *inlined_at(const struct pt_method *method, guint index)
{
    return &g_array_index(method->inlined, struct pt_inlined, index);
}

struct pt_method *pt_method_copy(const struct pt_method *method, uint64_t start, uint64_t time)
{
    struct pt_method *copy = create_around(method->code, g_rc_box_acquire(method->text));

    copy->code.start = start;
    copy->key = method->key;
    copy->time = time;
    copy->flags = method->flags;
    copy->fetched = method->fetched;
    for (guint i = 0; i < count_inlined(method); i++) {
        struct pt_inlined inlined = *inlined_at(method, i);

        inlined.text = g_rc_box_acquire(inlined.text);
        add_inlined(copy, inlined);
    }
    return copy;
}

void pt_method_kill(struct pt_method *method)
{
    pt_generated_deinit(&method->code);
    g_free((void *)g_steal_pointer(&method->code.bytes));
    g_free((void *)g_steal_pointer(&method->code.eh_frame));
    g_clear_pointer(&method->text, g_rc_box_release);
    g_clear_pointer(&method->inlined, g_array_unref);
    g_clear_pointer(&method->depths, g_hash_table_unref);
    method->dead = true;
}

void pt_method_release(void *method)
{
    g_rc_box_release_full(method, (GDestroyNotify)pt_method_kill);
}

bool pt_method_adopt(struct pt_method *method, uint64_t parent_key, struct pt_inlined inlined)
{
    uint32_t parent_depth =
        method->depths ? GPOINTER_TO_UINT(g_hash_table_lookup(method->depths, (void *)parent_key))
                       : 0;

    inlined.offset -= method->code.start;
    inlined.depth = parent_key == method->key ? 1 : parent_depth + 1;
    if (inlined.offset >= method->code.size || inlined.depth > MAX_INLINE_DEPTH ||
        (parent_key != method->key && !parent_depth))
        return false;
    inlined.size = MIN(inlined.size, method->code.size - inlined.offset);
    add_inlined(method, inlined);
    return true;
}

static struct pt_frame frame_of(const struct pt_method_text *text, uint64_t offset, uint32_t image,
                                bool unsure, struct pt_profile *profile)
{
    bool mangled = g_str_has_prefix(text->name, "_Z") || g_str_has_prefix(text->name, "_R");
    g_autofree char *name = mangled ? pt_demangle_name(text->name) : NULL;
    g_autofree char *signature = mangled ? pt_demangle_signature(text->name) : NULL;
    g_autofree char *marked = unsure ? g_strconcat(UNSURE_PREFIX, name ?: text->name, NULL) : NULL;
    struct pt_function function = {
        .image = image, .name = marked ?: name ?: text->name, .signature = text->signature ?: signature};
    struct pt_frame frame = {pt_profile_intern_function(profile, &function), 0, text->file};
    uint32_t low = 0;

    for (uint32_t high = text->line_count; low < high;) {
        uint32_t middle = low + (high - low) / 2;

        if (text->lines[middle].offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    if (low) {
        frame.line = text->lines[low - 1].line;
        frame.file = text->lines[low - 1].file ?: text->file;
    }
    return frame;
}

void pt_method_name(const struct pt_method *method, uint64_t address, bool unsure,
                    struct pt_profile *profile, uint32_t location)
{
    struct pt_image module = {.kind = PT_MODULE_ANONYMOUS,
                              .name = method->text->module ?: DEFAULT_MODULE};
    uint32_t image = pt_profile_intern_image(profile, &module);
    uint64_t offset = address - method->code.start;
    const struct pt_inlined *by_depth[MAX_INLINE_DEPTH + 1] = {0};
    struct pt_frame frames[MAX_INLINE_DEPTH + 1];
    uint32_t count = 1;

    for (guint i = 0; i < count_inlined(method); i++) {
        const struct pt_inlined *inlined = inlined_at(method, i);

        if (offset - inlined->offset < inlined->size)
            by_depth[inlined->depth] = inlined;
    }
    frames[0] = frame_of(method->text, offset, image, unsure, profile);
    for (; count <= MAX_INLINE_DEPTH && by_depth[count]; count++)
        frames[count] = frame_of(by_depth[count]->text, offset - by_depth[count]->offset, image,
                                 unsure, profile);
    pt_profile_name_location(profile, location, frames, count);
}

static void add_boundaries(GArray *offsets, const struct pt_method_text *text, uint64_t start,
                           uint64_t size)
{
    g_array_append_vals(offsets, (uint64_t[]){start, start + size}, 2);
    for (uint32_t i = 0; i < text->line_count && text->lines[i].offset < size; i++)
        g_array_append_vals(offsets, &(uint64_t){start + text->lines[i].offset}, 1);
}

GArray *pt_method_boundaries(const struct pt_method *method)
{
    GArray *offsets = g_array_new(false, false, sizeof(uint64_t));

    add_boundaries(offsets, method->text, 0, method->code.size);
    for (guint i = 0; i < count_inlined(method); i++) {
        const struct pt_inlined *inlined = inlined_at(method, i);

        add_boundaries(offsets, inlined->text, inlined->offset, inlined->size);
    }
    pt_sort_by_key(offsets);
    return offsets;
}

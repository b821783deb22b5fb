/* Fills an annotation's lines in from the source files. */
#include "src/annotate/builder.h"

#include <errno.h>
#include <unistd.h>

#include "src/annotate/source_file.h"

#define CONTEXT_LINES 2
#define MAX_FILLED_GAP 30 /* a longer one is likely to be other functions */

static const char *line_text(struct pt_builder *builder, struct pt_source_file *source,
                             uint32_t number)
{
    g_autofree char *text = pt_source_file_line(source, number);

    return text ? pt_builder_text(builder, text) : NULL;
}

/* Adds the lines from @first up to but without @end, as far as the file has them. */
static void add_context(struct pt_builder *builder, struct pt_source_file *source, const char *file,
                        uint64_t first, uint64_t end)
{
    for (uint64_t number = MAX(first, source->next_number); number < end; number++) {
        struct pt_annotated_line line = {
            .file = file,
            .number = number,
            .text = line_text(builder, source, number),
            .self = builder->no_cells,
            .total = builder->no_cells,
        };

        if (!line.text)
            return;
        g_array_append_val(builder->lines, line);
    }
}

/* @file under the NEW of @mapping, or NULL if it is not under its OLD. The caller frees it. */
static char *map_path(const char *mapping, const char *file)
{
    const char *new = strchr(mapping, '=') + 1;
    size_t length = new - 1 - mapping;

    while (length > 1 && mapping[length - 1] == '/')
        length--;

    bool is_under = length ? !strncmp(file, mapping, length) &&
                                 (file[length - 1] == '/' || file[length] == '/' || !file[length])
                           : *file != '/';
    return is_under ? g_build_filename(new, file + length, NULL) : NULL;
}

/* The first mapped path that exists, or else the first; @file itself only if none is mapped, since
 * what lies there may be another version. The caller frees it. */
static char *choose_path(const struct pt_builder *builder, const char *file)
{
    g_autofree char *first = NULL;

    for (char *const *mapping = builder->source_paths; *file && mapping && *mapping; mapping++) {
        g_autofree char *path = map_path(*mapping, file);

        if (path && access(path, F_OK) == 0)
            return g_steal_pointer(&path);
        first = first ?: g_steal_pointer(&path);
    }
    return first ? g_steal_pointer(&first) : g_strdup(file);
}

static void note_absence(struct pt_builder *builder, const char *file, bool is_mapped)
{
    const char *remedy = is_mapped ? "that is where --source-path leads, so check its NEW"
                         : builder->source_paths && *builder->source_paths
                             ? "no --source-path applies: its OLD must be the start of this path"
                             : "give report or view --source-path OLD=NEW";

    if (errno == EACCES && geteuid() == 0)
        pt_builder_note(builder, PT_NOTE_INFO, "record, and open the recording as the file's owner",
                        "%s is not shown, since the target may not be allowed to read it", file);
    else
        pt_builder_note(builder, PT_NOTE_INFO, remedy, "%s is not at hand",
                        *file ? file : "the source");
}

/* Adds the @count lines at @known, which are of one file, and what lies between and around them. */
static void add_file(struct pt_builder *builder, struct pt_annotated_line *known, guint count,
                     int64_t built)
{
    const char *file = known->file;
    g_autofree char *path = choose_path(builder, file);
    struct pt_source_file source;

    if (!known->number || !pt_source_file_init(&source, path, builder->user)) {
        if (known->number)
            note_absence(builder, path, strcmp(path, file) != 0);
        g_array_append_vals(builder->lines, known, count);
        return;
    }

    for (guint index = 0; index < count; index++) {
        uint64_t number = known[index].number;
        bool runs_on = index + 1 < count && known[index + 1].number - number <= MAX_FILLED_GAP;

        add_context(builder, &source, file, number - MIN(number, CONTEXT_LINES), number);
        known[index].text = line_text(builder, &source, number);
        g_array_append_val(builder->lines, known[index]);
        add_context(builder, &source, file, number + 1,
                    runs_on ? known[index + 1].number : number + 1 + CONTEXT_LINES);
    }
    if (!known[count - 1].text)
        pt_builder_note(builder, PT_NOTE_WARNING, "restore the source that was built",
                        "%s has changed: it has no line %u", path, known[count - 1].number);
    else if (built && source.modified > built)
        pt_builder_note(builder, PT_NOTE_WARNING, "restore the source that was built",
                        "%s is newer than the binary, so its lines may have moved", path);
    pt_source_file_deinit(&source);
}

/* The sampled lines, and those of the sites, in order and once each. */
static GArray *take_known_lines(struct pt_builder *builder)
{
    GArray *known = builder->lines;
    guint kept = 0;

    builder->lines = g_array_new(false, false, sizeof(struct pt_annotated_line));
    for (guint index = 0; index < builder->sites->len; index++) {
        const struct pt_site *site = &g_array_index(builder->sites, struct pt_site, index);
        struct pt_annotated_line line = {.file = site->file,
                                         .number = site->line,
                                         .self = builder->no_cells,
                                         .total = builder->no_cells};

        if (line.number)
            g_array_append_val(known, line);
    }
    g_array_sort(known, pt_line_compare); /* stable, so a sampled line stays ahead of its twins */

    struct pt_annotated_line *lines = (struct pt_annotated_line *)known->data;
    for (guint index = 0; index < known->len; index++) {
        if (!kept || pt_line_compare(&lines[kept - 1], &lines[index]))
            lines[kept++] = lines[index];
    }
    return g_array_set_size(known, kept);
}

void pt_builder_read_sources(struct pt_builder *builder, int64_t built)
{
    g_autoptr(GArray) known = take_known_lines(builder);
    struct pt_annotated_line *lines = (struct pt_annotated_line *)known->data;

    for (guint first = 0, end = 0; first < known->len; first = end) {
        while (end < known->len && lines[end].file == lines[first].file)
            end++;
        add_file(builder, &lines[first], end - first, built);
    }
}

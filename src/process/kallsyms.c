#include "src/process/kallsyms.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "src/process/kernel_code.h"

#define PAGE 4096
#define PADDING "__pfx_"

struct kallsyms_reader {
    const struct pt_kallsyms *source;
    struct pt_symbol_table *built_in, *loaded;
    GHashTable *units; /* numbers, from 1, by "[module]" */
    bool anchored;
};

static uint32_t unit_of(struct kallsyms_reader *reader, const char *owner)
{
    void *unit = g_hash_table_lookup(reader->units, owner);

    if (!unit) {
        unit = GUINT_TO_POINTER(g_hash_table_size(reader->units) + 1);
        g_hash_table_insert(reader->units, g_strdup(owner), unit);
    }
    return GPOINTER_TO_UINT(unit);
}

/* There are a hundred thousand lines, and strtoull is slow. */
static uint64_t take_hexadecimal(char **text)
{
    uint64_t value = 0;

    for (; g_ascii_isxdigit(**text); ++*text)
        value = value << 4 | ((**text & 0xf) + (**text > '9' ? 9 : 0));
    return value;
}

/* These share their address with a function, and must not name it. */
static bool is_linkers_mark(const char *name)
{
    static const char *const marks[] = {"_text",      "_stext",     "_etext",
                                        "_sinittext", "_einittext", NULL};

    return name[0] == '_' && strstr(name, "text") &&
           (g_strv_contains(marks, name) || g_str_has_suffix(name, "__text") ||
            g_str_has_suffix(name, "text_start") || g_str_has_suffix(name, "text_end"));
}

/* A line is "ADDRESS TYPE NAME", with a tab and "[MODULE]" after it for what is not built in. */
static void read_line(struct kallsyms_reader *reader, char *rest, char *end)
{
    if (!reader->built_in && (end == rest || end[-1] != ']'))
        return;

    const char *anchor = reader->source->anchor_name;
    uint64_t address = take_hexadecimal(&rest);

    if (!address || end - rest < 4)
        return;
    *end = '\0';

    char type = g_ascii_tolower(rest[1]);
    char *name = rest + 3;
    char *owner = strchr(name, '\t');
    size_t length = (owner ?: end) - name;
    if (owner)
        *owner++ = '\0';
    if (anchor && !owner && g_str_equal(name, anchor))
        reader->anchored = address == reader->source->anchor_address;

    struct pt_symbol_table *table = owner ? reader->loaded : reader->built_in;
    if (!table || (type != 't' && type != 'w') || name[0] == '$' ||
        strncmp(name, PADDING, strlen(PADDING)) == 0)
        return;

    struct pt_symbol symbol = {
        .start = address,
        .name = g_string_chunk_insert_len(table->names, name, (gssize)length),
        .unit = owner ? unit_of(reader, owner) : 0,
        .local = rest[1] == 't',
        .untyped = is_linkers_mark(name),
    };
    g_array_append_val(table->symbols, symbol);
}

static void read_lines(struct kallsyms_reader *reader, int fd)
{
    char buffer[4 * PAGE];
    size_t held = 0;

    for (ssize_t size;
         (size = TEMP_FAILURE_RETRY(read(fd, buffer + held, sizeof(buffer) - held))) > 0;) {
        char *line = buffer, *limit = buffer + held + size;

        for (char *end; (end = memchr(line, '\n', limit - line)); line = end + 1)
            read_line(reader, line, end);
        held = limit - line;
        memmove(buffer, line, held);
    }
}

/* BPF programs lie side by side with later ones, so one of unknown length names nothing. Other code
 * that is generated at run time has a page to itself. */
static uint64_t end_of_owner(const struct kallsyms_reader *reader, const struct pt_symbol *symbol)
{
    bool is_bpf = symbol->unit == GPOINTER_TO_UINT(g_hash_table_lookup(reader->units, "[bpf]"));
    const struct pt_kernel_code *owner =
        pt_kernel_code_at(reader->source->loaded_code, symbol->start);

    if (owner && owner->is_bpf == is_bpf)
        return owner->range.end;
    return symbol->start + (is_bpf ? 0 : PAGE);
}

/* The list has no sizes, but it leaves no function out, so each reaches to its neighbour. */
static void assign_sizes(const struct kallsyms_reader *reader, struct pt_symbol_table *table)
{
    pt_symbol_table_sort(table);

    struct pt_symbol *symbols = (struct pt_symbol *)table->symbols->data;
    uint64_t next = UINT64_MAX;

    for (size_t i = table->symbols->len; i--;) {
        struct pt_symbol *symbol = &symbols[i];
        uint64_t end = symbol->unit ? MIN(next, end_of_owner(reader, symbol)) : next;

        if (!symbol->untyped && end != UINT64_MAX)
            symbol->size = MIN(end - symbol->start, UINT32_MAX);
        if (i && symbols[i - 1].start != symbol->start)
            next = symbol->start;
    }
}

void pt_kallsyms_read(const struct pt_kallsyms *source, struct pt_symbol_table *built_in,
                      struct pt_symbol_table *loaded)
{
    g_autoptr(GHashTable) units = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct kallsyms_reader reader = {source, built_in, source->anchor_name ? NULL : loaded, units,
                                     false};
    int fd = open(source->symbols_path, O_RDONLY | O_CLOEXEC);

    if (fd >= 0) {
        read_lines(&reader, fd);
        close(fd);
    }
    pt_kernel_code_release(source->loaded_code);
    assign_sizes(&reader, loaded);
    if (!built_in)
        return;
    if (!built_in->symbols->len) {
        built_in->problem = "/proc/kallsyms does not show its addresses";
        built_in->remedy = "run as root, or: sudo sysctl kernel.kptr_restrict=0 "
                           "kernel.perf_event_paranoid=1";
    } else if (source->anchor_name && !reader.anchored) {
        g_array_set_size(built_in->symbols, 0);
        built_in->problem = "it has been started again, at another address, since the recording";
    }
    assign_sizes(&reader, built_in);
}

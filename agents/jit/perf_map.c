#include "agents/jit/perf_map.h"

#include <inttypes.h>

#include "agents/lib/java_names.h"
#include "src/base/clock.h"

#define MAX_LINE 65536
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static bool read_number(char **text, uint64_t *number)
{
    char *next = *text + strspn(*text, " \t");

    if (next[0] == '0' && g_ascii_tolower(next[1]) == 'x')
        next += 2;

    const char *digits = next;
    for (*number = 0; g_ascii_isxdigit(*next) && !(*number >> 60); next++)
        *number = *number << 4 | g_ascii_xdigit_value(*next);
    *text = next;
    return next > digits && (*next == ' ' || *next == '\t');
}

/* "long Split.heavy(int)" gives "Split.heavy"; anything else, NULL. */
static char *java_name(const char *signature)
{
    const char *space = strchr(signature, ' ');
    size_t length = space ? strcspn(space + 1, " (") : 0;

    if (!length || space[1 + length] != '(' || !memchr(space, '.', length))
        return NULL;

    g_autofree char *name = g_strndup(space + 1, length);
    return pt_java_stable_text(name);
}

/* False if it is no entry, comment or blank line. It was written between @earliest and @time. */
static bool use_line(struct pt_perf_map *map, const uint8_t *bytes, size_t size, uint64_t earliest,
                     uint64_t time)
{
    g_autofree char *line = g_strndup((const char *)bytes, size);
    struct pt_agent_code code = {.time = earliest, .flags = map->flags | PT_AGENT_CODE_UNSURE};

    if (memchr(bytes, '\0', size))
        return false;

    char *rest = g_strstrip(g_str_has_prefix(line, BYTE_ORDER_MARK) ? line + 3 : line);
    if (!*rest || *rest == '#')
        return true;
    if (!read_number(&rest, &code.start) || !read_number(&rest, &code.size) ||
        code.size > UINT64_MAX - code.start)
        return false;
    rest += strspn(rest, " \t");

    g_autofree char *name = map->java ? java_name(rest) : NULL;
    code.frame = (struct pt_agent_frame){.name = name ?: rest, .signature = name ? rest : NULL};
    if (earliest < time)
        pt_jit_declare(&map->sink, code);
    code.time = time;
    code.flags = map->flags;
    if (time != PT_TIME_END)
        pt_jit_declare(&map->sink, code);
    return true;
}

static void refuse_line(struct pt_perf_map *map)
{
    pt_jit_warn(&map->sink, "write each line as: START SIZE NAME, with both numbers in hexadecimal",
                "is damaged at line %" PRIu64 ": such lines are left out", map->line_count + 1);
}

static void take_line(struct pt_perf_map *map, const uint8_t *bytes, size_t size, bool last)
{
    uint64_t earliest = last ? map->last_line_time : map->time;
    uint64_t time = MAX(earliest, map->latest);

    if (map->provisional)
        earliest = time = map->provisional_time;
    if (map->skipping || size > MAX_LINE || !use_line(map, bytes, size, earliest, time))
        refuse_line(map);
    map->skipping = map->provisional = false;
    map->line_count++;
}

size_t pt_perf_map_take(void *user, const uint8_t *bytes, size_t size)
{
    struct pt_perf_map *map = user;
    size_t taken = 0;

    for (size_t end = 0; end < size; end++) {
        bool before_newline = end + 1 < size && bytes[end + 1] == '\n';

        if (bytes[end] == '\n' || (bytes[end] == '\r' && !before_newline)) {
            take_line(map, bytes + taken, end - taken, map->offset + end + 1 == map->file_size);
            map->last_line_offset = map->offset + taken;
            taken = end + 1;
        }
    }
    if (size - taken > MAX_LINE) {
        refuse_line(map);
        map->skipping = true;
        taken = size;
    }
    map->offset += taken;
    return taken;
}

void pt_perf_map_try_unfinished(struct pt_perf_map *map, const uint8_t *bytes, size_t size,
                                bool final)
{
    if (!size || map->skipping)
        return;
    if (!map->provisional)
        map->provisional_time = MAX(map->last_line_time, map->latest);
    if (use_line(map, bytes, size, map->provisional ? map->provisional_time : map->last_line_time,
                 map->provisional_time))
        map->provisional = true;
    else if (final)
        refuse_line(map);
}

#include "agents/jit/jitdump.h"

#include <inttypes.h>

#include "src/base/machine.h"

#define MAGIC 0x4a695444
#define FLAG_TICKS 1
#define MAX_HEADER_SIZE 4096
#define MAX_RECORD_SIZE (64 << 20)
#define MAX_RECORD_KIND 255
#define MAX_NAME 65535
#define MAX_KEPT_CODE (1 << 20)
#define MAX_FILE_NAME 4095

/* V8 and LLVM add the size of the ELF header that `perf inject` puts before the code. */
#define INJECT_BIAS 0x40

enum record_kind {
    LOAD,
    MOVE,
    LINES,
    CLOSE,
    UNWINDING
};

struct jitdump_header {
    uint32_t magic, version, size, machine, padding, pid;
    uint64_t time, flags;
};

/* Records are not aligned. */
struct __attribute__((packed)) record {
    uint32_t kind, size;
    uint64_t time;
};

struct __attribute__((packed)) load {
    struct record record;
    uint32_t pid, tid;
    uint64_t vma, address, size, index;
    char name[]; /* then the code */
};

struct __attribute__((packed)) move {
    struct record record;
    uint32_t pid, tid;
    uint64_t vma, from, to, size, index;
};

struct __attribute__((packed)) lines {
    struct record record;
    uint64_t address, count;
};

struct __attribute__((packed)) line {
    uint64_t address;
    uint32_t number, discriminator;
    char file[];
};

struct __attribute__((packed)) unwinding {
    struct record record;
    uint64_t size, index_size, mapped_size;
    uint8_t data[];
};

void pt_jitdump_init(struct pt_jitdump *dump, struct pt_jit_sink sink)
{
    *dump = (struct pt_jitdump){.sink = sink, .until = UINT64_MAX, .line_bias = -1};
}

void pt_jitdump_deinit(struct pt_jitdump *dump)
{
    g_clear_pointer(&dump->lines, g_bytes_unref);
    g_clear_pointer(&dump->unwinding, g_bytes_unref);
}

static void warn_of_damage(struct pt_jitdump *dump)
{
    pt_jit_warn(&dump->sink, NULL,
                "is cut short or damaged at byte %" PRIu64
                ": some generated code may lack its name",
                dump->offset);
}

/* A live record that seems to come from the future goes by some other clock. */
static uint64_t time_of(struct pt_jitdump *dump, const struct record *record)
{
    uint64_t time = dump->in_ticks ? pt_jit_time_of_ticks(dump->first, dump->latest, record->time)
                                   : record->time;

    if (dump->latest.time && (!time || time > dump->latest.time))
        return dump->latest.time;
    return dump->timed ? time : 0;
}

static void remove_bias(struct pt_jitdump *dump, GArray *lines, uint64_t code_size)
{
    struct pt_agent_line *line = (struct pt_agent_line *)lines->data;
    uint32_t lowest = UINT32_MAX;
    uint32_t highest = 0;

    for (guint i = 0; i < lines->len; i++) {
        lowest = MIN(lowest, line[i].offset);
        highest = MAX(highest, line[i].offset);
    }
    if (lowest < INJECT_BIAS)
        dump->line_bias = 0;
    else if (dump->line_bias < 0 && (lowest == INJECT_BIAS || highest > code_size))
        dump->line_bias = INJECT_BIAS;
    for (guint i = 0; dump->line_bias > 0 && i < lines->len; i++)
        line[i].offset -= dump->line_bias;
}

/* The entries point into the waiting record. */
static void read_lines(struct pt_jitdump *dump, const struct load *load, GArray *lines)
{
    const struct lines *table = g_bytes_get_data(dump->lines, NULL);
    const char *next = (const char *)(table + 1);
    const char *end = (const char *)table + table->record.size;
    const char *file = NULL;

    for (uint64_t i = 0; table->address == load->address && i < table->count; i++) {
        const struct line *line = (const struct line *)next;
        size_t room = end - next > (ptrdiff_t)sizeof(*line) ? end - line->file : 0;
        const char *name_end = room ? memchr(line->file, '\0', MIN(room, MAX_FILE_NAME + 1)) : NULL;

        if (!name_end) {
            warn_of_damage(dump);
            break;
        }
        file = strcmp(line->file, "\xff") == 0 ? file : line->file; /* stands for "the same" */
        if (line->address - load->address <= UINT32_MAX)
            g_array_append_vals(
                lines, &(struct pt_agent_line){line->address - load->address, line->number, file},
                1);
        next = name_end + 1;
    }
    remove_bias(dump, lines, load->size);
}

/* The specification puts the index first, while perf and the runtimes put it last. An index starts
 * with its version, 1, and no entry's length is odd. */
static void read_unwinding(const struct pt_jitdump *dump, struct pt_agent_code *code)
{
    const struct unwinding *unwinding = g_bytes_get_data(dump->unwinding, NULL);

    code->eh_frame_size = unwinding->size - unwinding->index_size;
    if (code->eh_frame_size)
        code->eh_frame = unwinding->data + (unwinding->data[0] == 1 ? unwinding->index_size : 0);
}

/* NULL unless the name and the code both fit. */
static const uint8_t *code_of(const struct load *load)
{
    if (load->record.size <= sizeof(*load))
        return NULL;

    size_t room = load->record.size - sizeof(*load);
    size_t length = strnlen(load->name, MIN(room, MAX_NAME));
    return length < MIN(room, MAX_NAME) && load->size < room - length
               ? (const uint8_t *)load->name + length + 1
               : NULL;
}

static bool take_load(struct pt_jitdump *dump, const struct load *load, uint64_t time)
{
    g_autoptr(GArray) lines = NULL;
    const uint8_t *bytes = code_of(load);
    if (!bytes)
        return false;

    struct pt_agent_code code = {
        .start = load->address, .size = load->size, .time = time, .frame.name = load->name};
    if (dump->our_machine && load->size <= MAX_KEPT_CODE)
        code.bytes = bytes;
    if (dump->our_machine && dump->unwinding)
        read_unwinding(dump, &code);
    if (dump->lines) {
        lines = g_array_new(false, false, sizeof(struct pt_agent_line));
        read_lines(dump, load, lines);
        code.lines = (const struct pt_agent_line *)lines->data;
        code.line_count = lines->len;
    }
    if (*load->name)
        pt_jit_declare(&dump->sink, code);
    pt_jitdump_deinit(dump);
    return true;
}

static bool hold(GBytes **slot, const struct record *record)
{
    g_clear_pointer(slot, g_bytes_unref);
    *slot = g_bytes_new(record, record->size);
    return true;
}

/* False if it is damaged. */
static bool take_record(struct pt_jitdump *dump, const struct record *record)
{
    const struct move *move = (const struct move *)record;
    const struct unwinding *unwinding = (const struct unwinding *)record;
    uint64_t time = time_of(dump, record);

    if (time > dump->until)
        return true;
    switch (record->kind) {
    case LOAD:
        return take_load(dump, (const struct load *)record, time);
    case MOVE:
        if (record->size >= sizeof(*move))
            pt_jit_move(&dump->sink, move->from, move->to, move->size, time);
        return record->size >= sizeof(*move);
    case LINES:
        return record->size >= sizeof(struct lines) && hold(&dump->lines, record);
    case UNWINDING:
        return record->size >= sizeof(*unwinding) &&
               unwinding->size <= record->size - sizeof(*unwinding) &&
               unwinding->index_size <= unwinding->size && hold(&dump->unwinding, record);
    default:
        return true;
    }
}

static size_t take_header(struct pt_jitdump *dump, const uint8_t *bytes, size_t size)
{
    struct jitdump_header header;

    if (size < sizeof(header))
        return 0;
    memcpy(&header, bytes, sizeof(header));
    if (header.magic != MAGIC || header.size < sizeof(header) || header.size > MAX_HEADER_SIZE) {
        pt_jit_warn(&dump->sink, NULL, "is left out: it is %s",
                    header.magic == GUINT32_SWAP_LE_BE(MAGIC) ? "in the other byte order"
                                                              : "damaged, or no jitdump");
        dump->stage = PT_JITDUMP_REFUSED;
        return size;
    }
    if (size < header.size)
        return 0;
    dump->stage = PT_JITDUMP_RECORDS;
    dump->pid = header.pid;
    dump->in_ticks = header.flags & FLAG_TICKS;
    dump->our_machine = header.machine == PT_ELF_MACHINE;
    return header.size;
}

static bool looks_like_load(const struct pt_jitdump *dump, const struct load *load)
{
    return load->record.kind == LOAD && load->pid == dump->pid && load->size &&
           load->size < load->record.size && load->record.size <= MAX_RECORD_SIZE &&
           load->vma == load->address;
}

static size_t lose_track(struct pt_jitdump *dump)
{
    warn_of_damage(dump);
    pt_jitdump_deinit(dump);
    dump->stage = PT_JITDUMP_LOST;
    return 1;
}

/* 0 if more bytes are needed. */
static size_t take_next(struct pt_jitdump *dump, const uint8_t *bytes, size_t size)
{
    const struct record *record = (const struct record *)bytes;

    if (dump->stage == PT_JITDUMP_REFUSED)
        return size;
    if (dump->stage == PT_JITDUMP_HEADER)
        return take_header(dump, bytes, size);
    if (size < (dump->stage == PT_JITDUMP_LOST ? sizeof(struct load) : sizeof(*record)))
        return 0;
    if (dump->stage == PT_JITDUMP_LOST && !looks_like_load(dump, (const struct load *)bytes))
        return 1;

    dump->stage = PT_JITDUMP_RECORDS;
    if (record->size < sizeof(*record) || record->size > MAX_RECORD_SIZE ||
        record->kind > MAX_RECORD_KIND)
        return lose_track(dump);
    if (record->size > size)
        return 0;
    return take_record(dump, record) ? record->size : lose_track(dump);
}

size_t pt_jitdump_take(void *user, const uint8_t *bytes, size_t size)
{
    struct pt_jitdump *dump = user;
    size_t taken = 0;

    for (size_t step; (step = take_next(dump, bytes + taken, size - taken)); taken += step)
        dump->offset += step;
    return taken;
}

/* A damaged length can make whole records look like the start of one that never ended. */
void pt_jitdump_end(struct pt_jitdump *dump, const uint8_t *bytes, size_t size)
{
    if (size && dump->stage == PT_JITDUMP_HEADER)
        warn_of_damage(dump);
    for (size_t taken = 0; taken < size && dump->stage == PT_JITDUMP_RECORDS;) {
        taken += lose_track(dump);
        taken += pt_jitdump_take(dump, bytes + taken, size - taken);
    }
}

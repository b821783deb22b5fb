/* Turns the records in one of perf's files into events. */
#include "counters/perf_data/perf_data.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include "counters/events/attr.h"
#include "counters/perf_data/counters.h"
#include "counters/perf_data/file.h"
#include "counters/perf_data/format.h"
#include "counters/perf_data/stream.h"
#include "src/base/clock.h"
#include "src/base/machine.h"
#include "src/os/kernel_version.h"

#define BYTES_PER_READ ((size_t)1024 * 1024)
#define LATEST_REAL_TIME (UINT64_C(1) << 62) /* perf dates its off-CPU summaries after this */
#define LOST_TO_FILTER (1 << 15)             /* dropped on purpose, by --filter */

/* What compressed records may expand to: an allowance, and so much more for each byte of the file.
 * A real record has a time, which takes a few bytes. A round is held in memory until sorted. */
#define FREE_RECORDS (1 << 18)
#define RECORDS_PER_BYTE 1
#define FREE_ROUND_SIZE (UINT64_C(256) << 20)
#define ROUND_SIZE_PER_BYTE 256

struct perf_data_reader {
    struct pt_source source;
    struct pt_perf_file file;
    struct pt_description description;
    struct pt_stream *stream;
    struct pt_decoder *decoder; /* NULL until the kernel's first record */
    struct pt_sink *sink;       /* that of the current read */
    GHashTable *said;           /* the texts of the notes so far */
    atomic_bool stopped;
    uint64_t written_at; /* nanoseconds since 1970; 0 for a pipe */
    uint32_t registered; /* events that the decoder knows */
    uint32_t announced;  /* events that the sink knows */

    /* perf drains each ring once a round, so nothing after one round can precede the latest
     * time of the round before it. */
    uint64_t latest;
    uint64_t latest_of_last_round;
    uint64_t horizon;

    uint64_t records;
    uint64_t round_size; /* of the events since the horizon was last moved on */
    uint64_t samples;
    uint64_t lost;
    uint64_t lost_by_summary;
    const char *trace_kind; /* of the hardware trace in the file; or NULL */
    bool holds_counts;
    struct pt_counter_value values[PT_MAX_GROUP];
};

static void G_GNUC_PRINTF(4, 5) note(struct perf_data_reader *reader, enum pt_note_level level,
                                     const char *remedy, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    struct pt_event event = {
        .kind = PT_EVENT_NOTE,
        .time = reader->horizon,
        .note = {.level = level, .text = text, .remedy = remedy},
    };
    if (g_hash_table_add(reader->said, text))
        reader->sink->emit(reader->sink, &event);
}

/* What x86's counters do to a sample, and a file has nothing to undo. */
static void note_faults_of_x86(struct perf_data_reader *reader, const struct perf_event_attr *attr)
{
    const char *name = reader->file.name;

    if (pt_description_machine(&reader->description) != EM_X86_64 ||
        (!pt_attr_is_generic(attr) && attr->type != PERF_TYPE_RAW))
        return;
    if (attr->freq && !(attr->sample_type & PERF_SAMPLE_READ))
        note(reader, PT_NOTE_INFO, "record with prof-top, or with perf record -c PERIOD",
             "%s weighs its samples as perf does: on x86, many kernels give each the period of "
             "the next, which matters where an event's rate changes",
             name);
    if (attr->precise_ip && attr->sample_type & PERF_SAMPLE_STACK_USER &&
        attr->exclude_callchain_user)
        note(reader, PT_NOTE_WARNING, "record with prof-top, or with perf record -e cycles",
             "%s holds precise samples, whose stacks were copied a moment late: the callers of "
             "very short functions may be cut or wrong",
             name);
}

static void note_limits(struct perf_data_reader *reader, const struct perf_event_attr *attr)
{
    const char *name = reader->file.name;

    if (attr->sample_type & PERF_SAMPLE_STACK_USER &&
        pt_description_machine(&reader->description) != PT_ELF_MACHINE)
        note(reader, PT_NOTE_WARNING,
             "convert it where it was recorded: prof-top merge -o run.prof perf.data",
             "%s is from another architecture, so its stack copies are not unwound", name);
    if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK &&
        attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)
        note(reader, PT_NOTE_WARNING, "record with --call-graph dwarf",
             "%s holds LBR call stacks, which are not read", name);
    if (!(attr->sample_type & PERF_SAMPLE_TIME))
        note(reader, PT_NOTE_INFO, "record with -T",
             "%s holds no times, so durations and rates mean nothing", name);
}

static void begin_scheduling(struct perf_data_reader *reader)
{
    const char *kernel = g_hash_table_lookup(reader->description.facts, "kernel");
    uint64_t version = pt_kernel_version_parse(kernel ?: "", NULL);

    reader->sink->emit(reader->sink,
                       &(struct pt_event){.kind = PT_EVENT_SCHEDULING, .time = reader->horizon});
    if (version && version < PT_LINUX(4, 17, 0))
        note(reader, PT_NOTE_INFO, "record on Linux 4.17 or later",
             "%s does not tell preemption from blocking, so off-cpu includes it",
             reader->file.name);
}

static struct pt_error *register_events(struct perf_data_reader *reader)
{
    const struct pt_description *description = &reader->description;

    if (!reader->decoder)
        reader->decoder = pt_decoder_create(pt_description_machine(description));
    for (; reader->registered < description->events->len; reader->registered++) {
        const struct pt_recorded_event *event = description->events->pdata[reader->registered];
        const char *obstacle = pt_recorded_event_obstacle(description, reader->registered);

        if (obstacle)
            return pt_error_advise(
                pt_error_create("%s is not supported: %s", reader->file.name, obstacle),
                "read it with `perf report`");
        pt_recorded_event_register(description, reader->registered, reader->decoder);
        if (event->attr.context_switch && event->attr.sample_type & PERF_SAMPLE_TIME)
            begin_scheduling(reader);
        note_limits(reader, &event->attr);
        note_faults_of_x86(reader, &event->attr);
    }
    return NULL;
}

/* As late as can be, since a piped file names its events after its first mappings. */
static void announce(struct perf_data_reader *reader)
{
    GHashTableIter facts;
    void *key, *value;

    if (reader->announced == reader->description.events->len)
        return;
    reader->announced = reader->description.events->len;
    pt_recorded_events_announce(&reader->description, reader->sink, reader->horizon);

    /* Other files tell the time by this clock, and a jitdump is one. */
    const struct pt_recorded_event *first = reader->description.events->pdata[0];
    if (first->attr.use_clockid && first->attr.clockid == CLOCK_MONOTONIC)
        g_hash_table_insert(reader->description.facts, "clock", g_strdup("monotonic"));

    g_hash_table_iter_init(&facts, reader->description.facts);
    while (g_hash_table_iter_next(&facts, &key, &value)) {
        struct pt_event event = {
            .kind = PT_EVENT_FACT, .time = reader->horizon, .fact = {.key = key, .value = value}};

        reader->sink->emit(reader->sink, &event);
    }
}

/* Without times, the order in the file is the only one there is. */
static void place_in_time(struct perf_data_reader *reader, struct pt_event *event)
{
    const struct pt_recorded_event *first = reader->description.events->pdata[0];

    if (!(first->attr.sample_type & PERF_SAMPLE_TIME))
        event->time = reader->horizon = reader->latest + 1;
    else if (event->time > LATEST_REAL_TIME || (!event->time && !first->attr.sample_id_all))
        event->time = reader->latest;
    event->time = MAX(event->time, reader->horizon);
    reader->latest = MAX(reader->latest, event->time);
}

/* For perf, a group member that has not moved has no sample. */
static void drop_idle_members(struct perf_data_reader *reader, struct pt_sample_event *sample)
{
    uint32_t kept = 0;

    for (uint32_t member = 0; member < sample->value_count; member++) {
        if (!member || sample->values[member].value)
            reader->values[kept++] = sample->values[member];
    }
    sample->values = reader->values;
    sample->value_count = kept;
}

/* At the end perf adds untimed totals, which include the losses that the kernel reported. */
static uint64_t count_new_losses(struct perf_data_reader *reader,
                                 const struct perf_event_header *record,
                                 const struct pt_event *event)
{
    uint64_t before = MAX(reader->lost, reader->lost_by_summary);

    if (record->type == PERF_RECORD_LOST_SAMPLES && record->misc & LOST_TO_FILTER)
        return 0;
    if (record->type == PERF_RECORD_LOST_SAMPLES && !event->time)
        reader->lost_by_summary += event->lost;
    else
        reader->lost += event->lost;
    return MAX(reader->lost, reader->lost_by_summary) - before;
}

/* False on damage. */
static bool take_kernel_record(struct perf_data_reader *reader,
                               const struct perf_event_header *record)
{
    struct pt_event event;
    enum pt_decoded decoded =
        pt_decoder_decode_parts(reader->decoder, record, pt_stream_body(reader->stream), &event);

    if (decoded == PT_DECODED_UNKNOWN_ID)
        note(reader, PT_NOTE_WARNING, NULL,
             "%s has samples of an event that it does not describe, which are left out",
             reader->file.name);
    if (decoded != PT_DECODED_EVENT)
        return decoded != PT_DECODED_MALFORMED;

    if (event.kind == PT_EVENT_SAMPLE || event.kind == PT_EVENT_THROTTLE ||
        event.kind == PT_EVENT_SWITCH)
        announce(reader);
    if (event.kind == PT_EVENT_SAMPLE) {
        reader->samples++;
        drop_idle_members(reader, &event.sample);
    }
    if (event.kind == PT_EVENT_MAPPING) {
        event.mapping.recorded_at = reader->written_at;
        pt_description_identify(&reader->description, &event.mapping);
    }
    if (event.kind == PT_EVENT_LOST)
        event.lost = count_new_losses(reader, record, &event);
    place_in_time(reader, &event);
    reader->round_size += event.time > reader->horizon ? pt_event_size(&event) : 0;
    reader->sink->emit(reader->sink, &event);
    return true;
}

static const char *trace_kind(const struct perf_event_header *record)
{
    static const char *const kinds[] = {"hardware", "Intel PT", "Intel BTS", "CoreSight",
                                        "Arm SPE"};
    struct pt_bytes body = pt_record_body(record);
    uint32_t kind = pt_bytes_u32(&body);

    return kinds[kind < G_N_ELEMENTS(kinds) ? kind : 0];
}

/* False on damage. */
static bool take_own_record(struct perf_data_reader *reader, const struct perf_event_header *record)
{
    switch (record->type) {
    case PT_PERF_FINISHED_ROUND:
        reader->horizon = MAX(reader->horizon, reader->latest_of_last_round);
        reader->latest_of_last_round = reader->latest;
        reader->round_size = 0;
        if (reader->decoder)
            pt_decoder_settle(reader->decoder, reader->horizon);
        return true;
    case PT_PERF_AUXTRACE_INFO:
        reader->trace_kind = trace_kind(record);
        return true;
    case PT_PERF_STAT_CONFIG:
        reader->holds_counts = true;
        return true;
    default:
        return pt_description_add_record(&reader->description, record);
    }
}

static void note_if_unknown(struct perf_data_reader *reader, uint32_t type)
{
    if (type == PT_PERF_DEFERRED_CHAIN)
        note(reader, PT_NOTE_WARNING, "record with --call-graph dwarf",
             "%s holds deferred call chains, which are not read", reader->file.name);
    else if (type > PT_PERF_LAST_KNOWN_RECORD ||
             (type > PT_PERF_DEFERRED_CHAIN && type < PT_PERF_FIRST_OWN_RECORD))
        note(reader, PT_NOTE_WARNING, "it is damaged, or from a newer perf",
             "%s has records of the unknown type %u, which are left out", reader->file.name, type);
}

static void note_damage(struct perf_data_reader *reader, enum pt_stream_status status)
{
    const char *name = reader->file.name;
    uint64_t offset = pt_stream_offset(reader->stream);

    if (reader->file.unfinished)
        note(reader, PT_NOTE_WARNING, "end perf with Ctrl-C rather than SIGKILL",
             "perf never finished %s: its last samples and its build ids are missing", name);
    if (status == PT_STREAM_DAMAGED)
        note(reader, PT_NOTE_WARNING, "copy it again, or record again",
             "%s is damaged at byte %" PRIu64 ": only what comes before is shown", name, offset);
    else if (status == PT_STREAM_CUT)
        note(reader, PT_NOTE_WARNING, "copy it again, or record again",
             "%s is cut short at byte %" PRIu64 ": only what comes before is shown", name, offset);
    else if (reader->file.tail_damaged)
        note(reader, PT_NOTE_WARNING, "copy it again, or record again",
             "%s is cut short or damaged after its samples: names and build ids may be missing",
             name);
}

static struct pt_error *finish(struct perf_data_reader *reader, enum pt_stream_status status)
{
    static const char trace_remedy[] =
        "turn the trace into samples: perf inject --itrace=i100usg --strip -i FILE -o samples.data";
    const char *name = reader->file.name;

    if (status == PT_STREAM_FAILED)
        return pt_error_from_errno(errno, "cannot read %s", name);
    if (!reader->description.events->len)
        return pt_error_advise(pt_error_create("%s ends before it describes any event", name),
                               "copy it again, or record again");
    if (reader->holds_counts && !reader->samples)
        return pt_error_advise(
            pt_error_create("%s holds counts from `perf stat`, not samples", name),
            "read it with `perf stat report`");
    if (reader->trace_kind && !reader->samples)
        return pt_error_advise(pt_error_create("%s holds only %s trace, which is not supported",
                                               name, reader->trace_kind),
                               "%s", trace_remedy);

    announce(reader);
    if (reader->trace_kind)
        note(reader, PT_NOTE_WARNING, trace_remedy, "%s holds %s trace, which is left out", name,
             reader->trace_kind);
    note_damage(reader, status);
    reader->horizon = PT_TIME_END;
    return NULL;
}

static struct pt_error *check_expansion(struct perf_data_reader *reader)
{
    uint64_t offset = pt_stream_offset(reader->stream) - reader->file.data_offset;

    if (++reader->records <= FREE_RECORDS + offset * RECORDS_PER_BYTE &&
        reader->round_size <= FREE_ROUND_SIZE + offset * ROUND_SIZE_PER_BYTE)
        return NULL;
    return pt_error_advise(
        pt_error_create("%s expands past the limit for a file of its size", reader->file.name),
        "record again without -z");
}

static struct pt_error *read_some(struct perf_data_reader *reader)
{
    for (size_t size = 0; size < BYTES_PER_READ;) {
        const struct perf_event_header *record;
        enum pt_stream_status status = pt_stream_next(reader->stream, &record);

        if (status != PT_STREAM_RECORD)
            return status == PT_STREAM_IDLE ? NULL : finish(reader, status);
        size += record->size;
        note_if_unknown(reader, record->type);

        bool is_own = record->type >= PT_PERF_FIRST_OWN_RECORD;
        struct pt_error *error = check_expansion(reader) ?: is_own ? NULL : register_events(reader);
        if (error)
            return error;
        if (!(is_own ? take_own_record : take_kernel_record)(reader, record))
            return finish(reader, PT_STREAM_DAMAGED);
    }
    return NULL;
}

static struct pt_error *read_source(struct pt_source *source, struct pt_sink *sink,
                                    uint64_t *horizon)
{
    struct perf_data_reader *reader = (struct perf_data_reader *)source;
    struct pt_error *error = NULL;

    reader->sink = sink;
    if (reader->stopped)
        reader->horizon = PT_TIME_END;
    if (reader->horizon != PT_TIME_END)
        error = read_some(reader);
    *horizon = reader->horizon;
    return error;
}

static void stop_source(struct pt_source *source)
{
    ((struct perf_data_reader *)source)->stopped = true;
}

static void destroy_source(struct pt_source *source)
{
    struct perf_data_reader *reader = (struct perf_data_reader *)source;

    pt_decoder_destroy(reader->decoder);
    pt_stream_destroy(reader->stream);
    pt_perf_file_deinit(&reader->file);
    pt_description_deinit(&reader->description);
    g_hash_table_unref(reader->said);
    g_free(reader);
}

struct pt_error *pt_perf_data_open(const char *path, struct pt_source **source)
{
    struct perf_data_reader *reader = g_new0(struct perf_data_reader, 1);

    reader->source =
        (struct pt_source){.read = read_source, .stop = stop_source, .destroy = destroy_source};
    reader->said = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    pt_description_init(&reader->description);

    struct pt_error *error = pt_perf_file_init(&reader->file, path, &reader->description);
    if (error) {
        destroy_source(&reader->source);
        return error;
    }

    struct stat status;
    if (fstat(reader->file.fd, &status) == 0 && S_ISREG(status.st_mode))
        reader->written_at = status.st_mtim.tv_sec * PT_SECOND + status.st_mtim.tv_nsec;
    reader->stream =
        pt_stream_create(reader->file.fd, reader->file.data_offset, reader->file.data_size);
    reader->source.lasting = pt_stream_lasting_bytes(reader->stream, &reader->source.lasting_size);
    *source = &reader->source;
    return NULL;
}

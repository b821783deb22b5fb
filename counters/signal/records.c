#include "counters/signal/records.h"

#include "src/base/machine.h"
#include "src/os/procfs.h"

/* More than one sample can stand for, and little enough that no sum overflows in earnest use. */
#define MAX_VALUE (UINT64_C(1) << 48)
#define MAX_PID (1U << 22)

struct decoding {
    const struct pt_signal_settings *settings;
    const struct pt_agent_message *message;
    struct pt_sink *sink;
};

static bool emit(const struct decoding *decoding, struct pt_event event)
{
    event.pid = decoding->message->pid;
    event.tid = decoding->message->tid;
    event.time = decoding->message->time;
    decoding->sink->emit(decoding->sink, &event);
    return true;
}

static bool decode_task(const struct decoding *decoding)
{
    const struct pt_signal_task *task = decoding->message->bytes;
    g_autofree char *name = g_strndup(task->name, sizeof(task->name) - 1);

    if (task->kind == PT_SIGNAL_EXEC)
        return emit(decoding, (struct pt_event){.kind = PT_EVENT_EXEC, .name = name});
    if (task->kind == PT_SIGNAL_FORK)
        emit(decoding, (struct pt_event){.kind = PT_EVENT_FORK,
                                         .fork = {task->parent_pid, task->parent_tid}});
    emit(decoding, (struct pt_event){.kind = PT_EVENT_NAME, .name = name});
    return task->kind != PT_SIGNAL_EXIT || emit(decoding, (struct pt_event){.kind = PT_EVENT_EXIT});
}

static bool decode_mapping(const struct decoding *decoding)
{
    const struct pt_signal_mapping *record = decoding->message->bytes;
    g_autofree char *line = g_strndup(record->line, decoding->message->size - sizeof(*record));
    struct pt_event event = {.kind = PT_EVENT_MAPPING};

    if (!pt_procfs_parse_mapping(line, &event.mapping))
        return false;
    event.mapping.is_hearsay = true;
    event.mapping.head_hash = record->head_hash;
    return emit(decoding, event);
}

static bool decode_pages(const struct decoding *decoding)
{
    const struct pt_signal_pages *record = decoding->message->bytes;
    uint32_t count = (decoding->message->size - sizeof(*record)) / sizeof(*record->pages);

    return emit(decoding, (struct pt_event){.kind = PT_EVENT_STACK_PAGES,
                                            .stack_pages = {record->pages, count}});
}

static bool is_plausible(const struct decoding *decoding, const struct pt_signal_sample *sample)
{
    const struct pt_signal_settings *settings = decoding->settings;
    uint64_t last = 0;
    size_t room = (decoding->message->size - sizeof(*sample)) / sizeof(*sample->values);

    if (!sample->value_count || sample->value_count > MIN(room, PT_SIGNAL_MAX_EVENTS) ||
        (sample->run_time | sample->enabled | sample->running) >= MAX_VALUE)
        return false;
    for (uint64_t i = 0; i < settings->event_count; i++)
        last = MAX(last, settings->events[i].counter);
    for (uint32_t i = 0; i < sample->value_count; i++) {
        if (sample->values[i].counter > last || sample->values[i].value >= MAX_VALUE)
            return false;
    }
    return true;
}

static bool decode_sample(const struct decoding *decoding)
{
    const struct pt_agent_message *message = decoding->message;
    const struct pt_signal_sample *record = message->bytes;
    struct pt_registers registers = {.valid =
                                         message->register_mask & ((1ULL << PT_MAX_REGISTERS) - 1)};

    if (!is_plausible(decoding, record))
        return false;
    for (int i = 0; i < PT_MAX_REGISTERS; i++)
        registers.value[i] = registers.valid >> i & 1 ? message->registers[i] : 0;

    const uint8_t *copy = (const uint8_t *)&record->values[record->value_count];
    struct pt_sample_event sample = {
        .values = record->values,
        .value_count = record->value_count,
        .ip = record->ip,
        .run_time = record->run_time,
        .data_address = record->data_address,
        .registers = &registers,
        .stack = copy,
        .stack_size = (const uint8_t *)record + message->size - copy,
        .deep = {registers.value[PT_REGISTER_SP], record->top, record->digest},
        .mark = record->mark,
    };
    for (uint32_t i = 0; record->enabled && i < record->value_count; i++)
        emit(decoding, (struct pt_event){.kind = PT_EVENT_COUNTER_TIME,
                                         .counter_time = {record->values[i].counter,
                                                          record->enabled, record->running}});
    return emit(decoding, (struct pt_event){.kind = PT_EVENT_SAMPLE, .sample = sample});
}

static bool decode_return(const struct decoding *decoding)
{
    const struct pt_signal_return *record = decoding->message->bytes;

    return emit(decoding, (struct pt_event){.kind = PT_EVENT_RETURN, .returned = record->event});
}

static bool decode_trouble(const struct decoding *decoding)
{
    static const struct {
        const char *text;
        const char *remedy;
    } problems[PT_SIGNAL_PROBLEMS] = {
        [PT_SIGNAL_NO_COUNTER] = {"some threads are not sampled, since they got no counter",
                                  "raise ulimit -l and ulimit -i, or use -e cpu-clock"},
        [PT_SIGNAL_TIMER_INSTEAD] = {"some threads got no perf event, and sample CPU time alone "
                                     "with a slower timer",
                                     "raise ulimit -l and ulimit -n"},
        [PT_SIGNAL_NO_SIGNAL] = {"some threads are no longer sampled, since they have blocked both "
                                 "SIGURG and SIGWINCH, and got both",
                                 "use --engine kernel"},
        [PT_SIGNAL_NO_MAPS] = {"a process cannot read its mappings, so samples in new libraries "
                               "are lost",
                               "mount /proc where it runs, or raise ulimit -n"},
        [PT_SIGNAL_PID_NAMESPACE] = {"processes in a PID namespace of their own are not sampled",
                                     "run prof-top inside it, or use --engine kernel"},
        [PT_SIGNAL_SHADOW_STACK] = {"returns are not counted in a process with a shadow stack, "
                                    "which would take the trampoline for an attack",
                                    "run it with GLIBC_TUNABLES=glibc.cpu.hwcaps=-SHSTK, or on Arm "
                                    "glibc.cpu.aarch64_gcs=0"},
        [PT_SIGNAL_GO] = {"returns are not counted in a process with Go code, whose runtime moves "
                          "stacks"},
        [PT_SIGNAL_OCAML] = {"returns are not counted in a process with OCaml code, whose "
                             "collector reads return addresses"},
        [PT_SIGNAL_SIGNED_FRAMES] = {"returns are not counted for functions that sign their return "
                                     "address",
                                     "build with -mbranch-protection=none"},
        [PT_SIGNAL_FOREIGN_STACK] = {"returns are not counted on the stacks of coroutines and "
                                     "signal handlers"},
        [PT_SIGNAL_NO_STUBS] = {"returns to some call sites are not counted: the trampoline has no "
                                "stub left for them",
                                "profile a shorter run, or sample less often (-F)"},
        [PT_SIGNAL_UNSEEN_JUMPS] =
            {"some returns are not counted: the program jumps or switches stacks "
             "by means of its own, so their callers are not certain"},
    };
    const struct pt_signal_trouble *record = decoding->message->bytes;

    if (record->problem >= PT_SIGNAL_PROBLEMS || (uint32_t)record->os_errno > UINT8_MAX)
        return false;

    g_autofree char *text = g_strjoin(": ", problems[record->problem].text,
                                      record->os_errno ? g_strerror(record->os_errno) : NULL, NULL);
    struct pt_event note = {.kind = PT_EVENT_NOTE,
                            .time = decoding->message->time,
                            .note = {PT_NOTE_WARNING, text, problems[record->problem].remedy}};
    decoding->sink->emit(decoding->sink, &note);
    return true;
}

bool pt_signal_decode(const struct pt_signal_settings *settings,
                      const struct pt_agent_message *message, struct pt_sink *sink)
{
    static const struct {
        size_t least_size;
        bool (*decode)(const struct decoding *decoding);
    } kinds[] = {
        [PT_SIGNAL_FORK] = {sizeof(struct pt_signal_task), decode_task},
        [PT_SIGNAL_EXEC] = {sizeof(struct pt_signal_task), decode_task},
        [PT_SIGNAL_NAME] = {sizeof(struct pt_signal_task), decode_task},
        [PT_SIGNAL_EXIT] = {sizeof(struct pt_signal_task), decode_task},
        [PT_SIGNAL_MAPPING] = {sizeof(struct pt_signal_mapping), decode_mapping},
        [PT_SIGNAL_PAGES] = {sizeof(struct pt_signal_pages), decode_pages},
        [PT_SIGNAL_SAMPLE] = {sizeof(struct pt_signal_sample), decode_sample},
        [PT_SIGNAL_RETURN] = {sizeof(struct pt_signal_return), decode_return},
        [PT_SIGNAL_TROUBLE] = {sizeof(struct pt_signal_trouble), decode_trouble},
    };

    if (message->size < sizeof(uint32_t) || message->pid - 1 >= MAX_PID ||
        message->tid - 1 >= MAX_PID)
        return false;

    uint32_t kind = *(const uint32_t *)message->bytes;
    return kind < G_N_ELEMENTS(kinds) && message->size >= kinds[kind].least_size &&
           kinds[kind].decode(&(struct decoding){settings, message, sink});
}

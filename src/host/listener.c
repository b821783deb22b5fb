/* Makes a source of an agent's listen() or channel, so that messages take their place in time. */
#include "src/host/hosted_agent.h"

#include "src/base/clock.h"
#include "src/unwind/cursor.h"

/* Waking up costs more than reading does, so a channel that carries little is read less often. */
#define LONGEST_PAUSE (5 * PT_CHANNEL_PAUSE)
#define BYTES_WORTH_WAKING ((size_t)1 << 20)

struct listener {
    struct pt_source source;
    struct pt_hosted_agent *hosted;
    struct pt_channel_reader *channel; /* or NULL */
    uint64_t pause;
    atomic_bool stopping;
};

struct outbox {
    struct pt_agent_outbox shown;
    struct pt_sink *sink;
    const char *agent;
    bool from_target;
    size_t posted_bytes;
};

static void post(struct pt_agent_outbox *shown, const struct pt_agent_message *message)
{
    struct outbox *outbox = (struct outbox *)shown;
    struct pt_registers registers;
    struct pt_event event = {.kind = PT_EVENT_MESSAGE,
                             .pid = message->pid,
                             .tid = message->tid,
                             .time = message->time,
                             .message = {.agent = outbox->agent,
                                         .bytes = message->bytes,
                                         .size = message->size,
                                         .from_target = outbox->from_target}};

    if (message->register_mask) {
        registers = (struct pt_registers){.valid = message->register_mask &
                                                   ((UINT64_C(1) << PT_MAX_REGISTERS) - 1)};
        for (int i = 0; i < PT_MAX_REGISTERS; i++)
            registers.value[i] = registers.valid >> i & 1 ? message->registers[i] : 0;
        event.message.stack = (struct pt_sample_event){
            .registers = &registers, .stack = message->stack, .stack_size = message->stack_size};
    }
    outbox->posted_bytes += (size_t)message->size + message->stack_size;
    outbox->sink->emit(outbox->sink, &event);
}

static void lost(struct pt_agent_outbox *shown, uint64_t time, uint64_t count)
{
    struct pt_sink *sink = ((struct outbox *)shown)->sink;

    sink->emit(sink, &(struct pt_event){.kind = PT_EVENT_LOST, .time = time, .lost = count});
}

static struct pt_error *read_messages(struct pt_source *source, struct pt_sink *sink,
                                      uint64_t *horizon)
{
    struct listener *listener = (struct listener *)source;
    struct pt_hosted_agent *hosted = listener->hosted;
    struct outbox outbox = {
        {post, lost}, sink, hosted->agent->name, .from_target = listener->channel != NULL};
    bool last = listener->stopping;

    if (hosted->failed) {
        *horizon = PT_TIME_END;
    } else if (listener->channel) {
        g_usleep(last ? 0 : listener->pause / PT_MICROSECOND);
        *horizon = pt_channel_reader_drain(listener->channel, &outbox.shown);
        listener->pause = outbox.posted_bytes > BYTES_WORTH_WAKING
                              ? PT_CHANNEL_PAUSE
                              : MIN(listener->pause + PT_CHANNEL_PAUSE, LONGEST_PAUSE);
    } else {
        *horizon = hosted->agent->listen(hosted->self, &outbox.shown);
    }
    if (last)
        *horizon = PT_TIME_END;
    if (*horizon == PT_TIME_END)
        g_clear_pointer(&listener->channel, pt_channel_reader_destroy);
    return NULL;
}

static void stop(struct pt_source *source)
{
    ((struct listener *)source)->stopping = true;
}

static void destroy(struct pt_source *source)
{
    g_free(source);
}

struct pt_source *pt_hosted_listener(struct pt_hosted_agent *hosted,
                                     struct pt_channel_reader *channel)
{
    struct listener *listener = g_new0(struct listener, 1);

    listener->source =
        (struct pt_source){.live = true, .read = read_messages, .stop = stop, .destroy = destroy};
    listener->hosted = hosted;
    listener->channel = channel;
    return &listener->source;
}

void pt_host_glance(void *user, const struct pt_event *event, struct pt_sink *sink)
{
    const struct pt_host *host = user;
    struct pt_cursor cursor;

    if (!pt_cursor_init(&cursor, &event->sample))
        return;

    struct pt_agent_glance sample = {event->time,
                                     event->pid,
                                     event->tid,
                                     cursor.sp,
                                     event->sample.registers->valid,
                                     event->sample.registers->value};
    for (uint32_t i = 0; i < host->count; i++) {
        const struct pt_hosted_agent *hosted = host->agents[i];
        struct outbox outbox = {{post, lost}, sink, hosted->agent->name, .from_target = false};

        if (hosted->glances && !hosted->failed)
            hosted->agent->glance(hosted->self, &sample, &outbox.shown);
    }
}

#include "counters/signal/signal_feed.h"

#include <sys/stat.h>

#include "counters/signal/programs.h"
#include "counters/signal/records.h"
#include "src/base/channel_reader.h"
#include "src/base/locate.h"

#define LARGEST_RECORD                                                                             \
    (sizeof(struct pt_signal_pages) + PT_SIGNAL_PAGES_PER_RECORD * sizeof(struct pt_stack_page))

struct signal_feed {
    struct pt_feed feed;
    struct pt_channel_reader *reader;
    struct pt_signal_settings settings;
    uint64_t unsafe_samples;
    uint64_t record[LARGEST_RECORD / sizeof(uint64_t)]; /* out of the target's reach */
};

struct outbox {
    struct pt_agent_outbox shown;
    struct signal_feed *feed;
    struct pt_sink *sink;
};

static void lost(struct pt_agent_outbox *shown, uint64_t time, uint64_t count)
{
    struct outbox *outbox = (struct outbox *)shown;

    outbox->sink->emit(outbox->sink,
                       &(struct pt_event){.kind = PT_EVENT_LOST, .time = time, .lost = count});
}

static void post(struct pt_agent_outbox *shown, const struct pt_agent_message *message)
{
    struct outbox *outbox = (struct outbox *)shown;
    struct pt_agent_message copy = *message;
    bool fits = message->size <= LARGEST_RECORD;

    if (fits)
        copy.bytes = memcpy(outbox->feed->record, message->bytes, message->size);
    if (message->size == sizeof(uint32_t) && *(const uint32_t *)copy.bytes == PT_SIGNAL_UNSAFE)
        outbox->feed->unsafe_samples++;
    else if (!fits || !pt_signal_decode(&outbox->feed->settings, &copy, outbox->sink))
        lost(shown, message->time, 1);
}

static uint64_t drain(struct pt_feed *shown, struct pt_sink *sink)
{
    struct signal_feed *feed = (struct signal_feed *)shown;
    struct outbox outbox = {{.post = post, .lost = lost}, feed, sink};

    return pt_channel_reader_drain(feed->reader, &outbox.shown);
}

/* They are no loss to the profile, and a lower rate would not make them a smaller share. */
static void conclude(struct pt_feed *shown, struct pt_sink *sink)
{
    uint64_t count = ((struct signal_feed *)shown)->unsafe_samples;
    g_autofree char *text = g_strdup_printf(
        "samples that landed in the signal engine's own code, and were dropped: %ju",
        (uintmax_t)count);

    if (count)
        sink->emit(sink, &(struct pt_event){.kind = PT_EVENT_NOTE, .note = {PT_NOTE_INFO, text}});
}

static bool has_reporters(struct pt_feed *feed)
{
    return pt_channel_reader_has_writers(((struct signal_feed *)feed)->reader);
}

static struct pt_error *explain_silence(struct pt_feed *feed, uint32_t pid)
{
    return pt_signal_check_process(pid);
}

static void destroy(struct pt_feed *feed)
{
    pt_channel_reader_destroy(((struct signal_feed *)feed)->reader);
    g_free(feed);
}

static struct pt_error *find_library(bool with_trampoline, char **path)
{
    const char *name = with_trampoline ? "libprof-top-returns.so" : "libprof-top-signal.so";

    *path = pt_agent_file(name);
    if (!*path)
        return pt_error_advise(pt_error_create("the signal engine is not installed: no %s", name),
                               "build prof-top with glibc 2.35 or later, and run: meson install");
    if (strpbrk(*path, ": "))
        return pt_error_advise(
            pt_error_create("%s cannot be preloaded: its path has a space or a colon", *path),
            "install prof-top in another folder");
    return NULL;
}

static void prepend(char ***environment, const char *name, const char *value)
{
    const char *before = g_environ_getenv(*environment, name);
    g_autofree char *joined = g_strjoin(":", value, before && *before ? before : NULL, NULL);

    *environment = g_environ_setenv(*environment, name, joined, true);
}

static void tell_settings(char ***environment, const struct pt_signal_settings *settings)
{
    g_autoptr(GString) text = g_string_new(NULL);
    const uint8_t *end = (const uint8_t *)&settings->events[settings->event_count];

    for (const uint8_t *byte = (const uint8_t *)settings; byte < end; byte++)
        g_string_append_printf(text, "%02x", *byte);
    *environment = g_environ_setenv(*environment, PT_SIGNAL_SETTINGS_VARIABLE, text->str, true);
}

struct pt_error *pt_signal_feed_create(const struct pt_signal_settings *settings,
                                       bool with_trampoline, char ***environment,
                                       struct pt_feed **ret)
{
    g_autofree struct signal_feed *feed = g_new0(struct signal_feed, 1);
    g_autofree char *library = NULL;
    struct stat pid_namespace = {0};
    struct pt_error *error = find_library(with_trampoline, &library)
                                 ?: pt_channel_reader_create(LARGEST_RECORD, &feed->reader);

    if (error)
        return error;
    stat("/proc/self/ns/pid", &pid_namespace);
    feed->feed = (struct pt_feed){drain, conclude, has_reporters, explain_silence, destroy};
    feed->settings = *settings;
    feed->settings.pid_namespace = pid_namespace.st_ino;

    prepend(environment, "LD_PRELOAD", library);
    /* AddressSanitizer refuses to start behind any preloaded library. */
    prepend(environment, "ASAN_OPTIONS", "verify_asan_link_order=0");
    tell_settings(environment, &feed->settings);
    *environment = g_environ_setenv(*environment, PT_SIGNAL_CHANNEL_VARIABLE,
                                    pt_channel_reader_address(feed->reader), true);
    *ret = &g_steal_pointer(&feed)->feed;
    return NULL;
}

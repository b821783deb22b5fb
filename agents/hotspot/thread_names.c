#include "agents/hotspot/thread_names.h"

#include "src/base/clock.h"
#include "src/os/procfs.h"

#define TAG 0x656d616e
#define MAX_NAME 1024
#define MAX_OTHER_THREADS 1024
#define KERNEL_NAME 15

/* How often a name is read again. */
#define WHILE_ACTIVE (200 * PT_MILLISECOND)
#define WHILE_STILL (5 * PT_SECOND)

/* A message. A name may follow, with its 0. */
struct name_report {
    uint32_t tag;
    uint32_t tid;
    uint32_t is_main;
};

struct known_thread {
    uint64_t os_thread, anchor;
    uint64_t named_at, listed_at;
    bool was_active;
};

struct pt_jvm_thread_names {
    struct pt_jvm_field name, value, coder; /* of a Thread, and of its String */
    GHashTable *known;                      /* by address */
    bool seeks_main;
    uint64_t next_review, first_other;
};

struct pt_jvm_thread_names *pt_jvm_thread_names_create(void)
{
    struct pt_jvm_thread_names names = {.known = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                        .seeks_main = true};

    return g_memdup2(&names, sizeof(names));
}

void pt_jvm_thread_names_destroy(struct pt_jvm_thread_names *names)
{
    g_hash_table_unref(names->known);
    g_free(names);
}

/* It goes to the process, because a message from a thread would add that to the profile. */
static void post(struct pt_lock_poll *poll, uint64_t time, struct name_report report,
                 const char *name)
{
    g_autoptr(GByteArray) bytes = g_byte_array_new();

    g_byte_array_append(bytes, (const guint8 *)&report, sizeof(report));
    g_byte_array_append(bytes, (const guint8 *)name, strlen(name) + 1);
    poll->outbox->post(poll->outbox, &(struct pt_agent_message){time, poll->pid, 0, bytes->data,
                                                                .size = bytes->len});
}

static bool find_fields(struct pt_jvm_thread_names *names, const struct pt_jvm_objects *objects,
                        const struct pt_jvm_thread *thread)
{
    if (names->value.offset && names->coder.offset)
        return true;

    uint64_t object = pt_jvm_resolve(objects, thread->platform_object);
    names->name =
        pt_jvm_find_field(objects, pt_jvm_class_of(objects, object), "java/lang/Thread", "name");

    uint64_t string = pt_jvm_class_of(objects, pt_jvm_reference(objects, object, names->name));
    names->value = pt_jvm_find_field(objects, string, "java/lang/String", "value");
    names->coder = pt_jvm_find_field(objects, string, "java/lang/String", "coder");
    return names->value.offset && names->coder.offset;
}

/* A String is in Latin-1, or else in UTF-16. */
static char *read_text(const struct pt_jvm_thread_names *names,
                       const struct pt_jvm_objects *objects, uint64_t string)
{
    uint8_t bytes[MAX_NAME];
    gunichar2 units[MAX_NAME];
    size_t size = pt_jvm_read_bytes(objects, pt_jvm_reference(objects, string, names->value), bytes,
                                    sizeof(bytes));

    if (!size)
        return NULL;
    if (pt_memory_number(objects->memory, string + names->coder.offset, 1))
        return g_utf16_to_utf8(memcpy(units, bytes, size), (glong)size / 2, NULL, NULL, NULL);
    for (size_t i = 0; i < size; i++)
        units[i] = bytes[i];
    return g_utf16_to_utf8(units, (glong)size, NULL, NULL, NULL);
}

static uint64_t string_of(const struct pt_jvm_thread_names *names,
                          const struct pt_jvm_objects *objects, const struct pt_jvm_thread *thread)
{
    return pt_jvm_reference(objects, pt_jvm_resolve(objects, thread->platform_object), names->name);
}

static bool post_java_name(const struct pt_jvm_thread_names *names, struct pt_lock_poll *poll,
                           const struct pt_jvm_objects *objects, const struct pt_jvm_thread *thread)
{
    uint64_t string = string_of(names, objects, thread);
    g_autofree char *name = read_text(names, objects, string);
    uint32_t own_tid = pt_jvm_own_tid(objects->memory, objects->layout, thread->os_thread);
    uint64_t time = pt_now();

    /* It had the name at that time, and no collection has moved it under the reads. */
    if (!name || string_of(names, objects, thread) != string)
        return false;
    post(poll, time, (struct name_report){TAG, .tid = pt_lock_poll_find_tid(poll, own_tid)}, name);
    return true;
}

static struct known_thread *note_thread(struct pt_jvm_thread_names *names, uint64_t time,
                                        const struct pt_jvm_thread *thread)
{
    struct known_thread *known = g_hash_table_lookup(names->known, (void *)thread->address);

    if (!known || known->os_thread != thread->os_thread) {
        known = g_new0(struct known_thread, 1);
        known->os_thread = thread->os_thread;
        g_hash_table_insert(names->known, (void *)thread->address, known);
    }
    known->was_active |= !thread->anchor.sp || thread->anchor.sp != known->anchor;
    known->anchor = thread->anchor.sp;
    known->listed_at = time;
    return known;
}

static gboolean has_ended(void *address, void *known, void *poll)
{
    return ((struct known_thread *)known)->listed_at != ((struct pt_lock_poll *)poll)->time;
}

/* Not every one of the JVM's own threads has a name, so it must complete the kernel's. */
static void post_other_name(struct pt_lock_poll *poll, const struct pt_jvm_layout *layout,
                            uint64_t thread)
{
    const struct pt_memory *memory = &poll->memory;
    struct pt_memory_text name = {"VM Periodic Task Thread"};

    if (thread != pt_memory_pointer(memory, layout->symbols.watcher))
        pt_memory_read_text(memory, pt_memory_pointer(memory, thread + layout->named_thread.name),
                            &name);
    if (strlen(name.text) <= KERNEL_NAME)
        return;

    uint32_t tid = pt_lock_poll_find_tid(
        poll, pt_jvm_own_tid(memory, layout,
                             pt_memory_pointer(memory, thread + layout->thread.os_thread)));
    g_autofree char *kernel_name = tid ? pt_procfs_read_all(poll->pid, tid, "comm", NULL) : NULL;
    if (kernel_name && !strncmp(kernel_name, name.text, KERNEL_NAME))
        post(poll, pt_now(), (struct name_report){TAG, .tid = tid}, name.text);
}

/* The link to the next lies just before the name. */
static void post_other_names(struct pt_lock_poll *poll, const struct pt_jvm_layout *layout,
                             uint64_t thread)
{
    for (unsigned i = 0; thread && i < MAX_OTHER_THREADS; i++) {
        post_other_name(poll, layout, thread);
        thread = pt_memory_pointer(&poll->memory, thread + layout->named_thread.name - PT_WORD);
    }
}

/* The thread that has made the JVM is the first of its list. Once main() has returned, it comes
 * last, and its id is lower than the first one's. */
static void post_main_thread(struct pt_lock_poll *poll, const struct pt_jvm_layout *layout,
                             const GArray *threads)
{
    uint32_t main_tid = 0;

    for (uint32_t i = 0; i < threads->len; i++) {
        uint64_t os_thread = g_array_index(threads, struct pt_jvm_thread, i).os_thread;
        uint32_t tid =
            pt_lock_poll_find_tid(poll, pt_jvm_own_tid(&poll->memory, layout, os_thread));

        if (!i)
            main_tid = tid;
        else if (tid - poll->pid < main_tid - poll->pid)
            return;
    }
    post(poll, pt_now(), (struct name_report){TAG, main_tid, true}, "");
}

void pt_jvm_post_thread_names(struct pt_jvm_thread_names *names, struct pt_lock_poll *poll,
                              const struct pt_jvm_objects *objects, const GArray *threads)
{
    const struct pt_jvm_thread *first = (const struct pt_jvm_thread *)threads->data;
    bool can_read = objects->are_readable && find_fields(names, objects, first);
    uint64_t other = pt_memory_pointer(&poll->memory, objects->layout->symbols.other_threads);

    for (const struct pt_jvm_thread *thread = first; thread < first + threads->len; thread++) {
        struct known_thread *known = note_thread(names, poll->time, thread);

        if (can_read &&
            poll->time >= known->named_at + (known->was_active ? WHILE_ACTIVE : WHILE_STILL) &&
            post_java_name(names, poll, objects, thread)) {
            known->named_at = poll->time;
            known->was_active = false;
        }
    }
    if (g_hash_table_size(names->known) > threads->len)
        g_hash_table_foreach_remove(names->known, has_ended, poll);
    if (names->seeks_main)
        post_main_thread(poll, objects->layout, threads);
    names->seeks_main = false;
    if (other != names->first_other || poll->time >= names->next_review) {
        post_other_names(poll, objects->layout, other);
        names->first_other = other;
        names->next_review = poll->time + WHILE_STILL;
    }
}

bool pt_jvm_take_thread_name(struct pt_agent_host *host, struct pt_agent_process *process,
                             const struct pt_agent_message *message, bool has_launcher)
{
    const struct name_report *report = message->bytes;

    if (message->size <= sizeof(*report) || report->tag != TAG)
        return false;

    struct pt_agent_thread *thread =
        report->tid ? host->find_thread(host, process, report->tid) : NULL;
    if (thread && report->is_main && has_launcher)
        host->set_main_thread(host, thread);
    if (thread && !report->is_main)
        host->name_thread(host, thread, (const char *)(report + 1));
    return true;
}

#include "agents/hotspot/locks.h"

#include "agents/hotspot/thread_names.h"
#include "agents/lib/java_names.h"
#include "src/base/clock.h"

#define THREAD "java/lang/Thread"
#define LOCKS "java/util/concurrent/locks/"

#define ANONYMOUS_OWNER 1 /* it took the lock before that had a monitor */
#define STATUS_BLOCKED 0x401
#define STATUS_PARKED_FOR_EVER 0x291

#define CLASS_LIFETIME PT_SECOND /* classes get unloaded */

/* The class of what a thread is parked on. */
struct blocker_class {
    char *name;        /* of the lock, for the user; NULL if it cannot have an owner */
    bool is_sure_lock; /* others, such as a latch's, are locks only while they have an owner */
    struct pt_jvm_field owner, first_reader, state;
};

struct jvm_locks {
    struct pt_jvm *jvm; /* for the host's thread only */
    const struct pt_jvm_layout *layout;
    struct pt_lock_poll *poll;
    struct pt_jvm_objects objects;                     /* from the first poll that finds a thread */
    struct pt_jvm_field blocker, field_holder, status; /* of a Thread */
    GArray *addresses;                                 /* of the threads */
    GArray *threads; /* the same, once this poll has had to search them */
    GArray *polled;  /* the same, as each was when its turn came */
    struct pt_jvm_thread_names *names;
    GHashTable *blocker_classes;
    uint64_t next_review;
    bool has_virtual_threads;
    struct pt_jvm_stack_copy waiters_stack, holders_stack;
};

static struct pt_jvm_thread read_thread(const struct jvm_locks *locks, uint32_t index)
{
    return pt_jvm_read_thread(&locks->poll->memory, locks->layout,
                              g_array_index(locks->addresses, uint64_t, index));
}

/* For searches, which go by what does not change. Ask for them in order. */
static const struct pt_jvm_thread *thread_at(struct jvm_locks *locks, uint32_t index)
{
    if (index == locks->threads->len) {
        struct pt_jvm_thread thread = read_thread(locks, index);

        g_array_append_val(locks->threads, thread);
    }
    return &g_array_index(locks->threads, struct pt_jvm_thread, index);
}

static struct pt_agent_message party_of(struct jvm_locks *locks, const struct pt_jvm_thread *thread,
                                        struct pt_jvm_stack_copy *stack)
{
    const struct pt_memory *memory = &locks->poll->memory;
    struct pt_agent_message party = {0};

    pt_jvm_copy_stack(memory, locks->layout, thread, stack, &party);
    party.tid = pt_lock_poll_find_tid(locks->poll,
                                      pt_jvm_own_tid(memory, locks->layout, thread->os_thread));
    return party;
}

static struct pt_agent_message holder_of(struct jvm_locks *locks, const struct pt_jvm_thread *found)
{
    if (!found)
        return (struct pt_agent_message){0};

    struct pt_jvm_thread thread =
        pt_jvm_read_thread(&locks->poll->memory, locks->layout, found->address);
    return party_of(locks, &thread, &locks->holders_stack);
}

static uint64_t status_of(const struct jvm_locks *locks, uint64_t thread_object)
{
    uint64_t fields = locks->field_holder.offset
                          ? pt_jvm_reference(&locks->objects, thread_object, locks->field_holder)
                          : thread_object;

    return pt_jvm_number(&locks->objects, fields, locks->status);
}

/* --- Monitors --- */

static const struct pt_jvm_thread *find_monitor_owner(struct jvm_locks *locks, uint64_t monitor,
                                                      uint64_t owner, uint64_t object)
{
    const struct pt_memory *memory = &locks->poll->memory;
    const struct pt_jvm_layout *layout = locks->layout;
    bool anonymous = owner == ANONYMOUS_OWNER;

    /* With the older kind of locking, an owner from before the monitor is known by its stack. */
    uint64_t slot = !layout->monitor.stack_locker ? owner
                    : anonymous ? pt_memory_pointer(memory, monitor + layout->monitor.stack_locker)
                                : 0;
    for (uint32_t i = 0; i < locks->addresses->len; i++) {
        const struct pt_jvm_thread *thread = thread_at(locks, i);

        if (pt_jvm_is_on_stack(thread, slot) ||
            (anonymous ? pt_jvm_has_light_lock(memory, layout, thread, object)
                       : owner == (thread->owner_id ?: thread->address)))
            return thread;
    }
    return NULL;
}

static char *name_monitor(const struct pt_jvm_objects *objects, uint64_t object)
{
    g_autofree char *class = pt_jvm_class_name(objects, pt_jvm_class_of(objects, object));
    g_autofree char *mirrored =
        g_strcmp0(class, "java/lang/Class") == 0
            ? pt_jvm_class_name(objects, pt_jvm_mirrored_class(objects, object))
            : NULL;

    if (!class)
        return g_strdup("[unknown class]");

    g_autofree char *name = pt_java_class_name(mirrored ?: class);
    return g_strconcat(name, mirrored ? ".class" : "", NULL);
}

static void post_monitor(struct jvm_locks *locks, uint64_t monitor)
{
    const struct pt_memory *memory = &locks->poll->memory;
    const struct pt_jvm_layout *layout = locks->layout;
    uint64_t field = monitor + layout->monitor.object;
    uint64_t object = pt_jvm_resolve(
        &locks->objects, layout->has_handles ? pt_memory_pointer(memory, field) : field);
    uint64_t owner = pt_memory_pointer(memory, monitor + layout->monitor.owner);
    struct pt_agent_message holder =
        holder_of(locks, owner ? find_monitor_owner(locks, monitor, owner, object) : NULL);
    bool is_free = !owner || pt_memory_pointer(memory, monitor + layout->monitor.owner) != owner;
    g_autofree char *name = name_monitor(&locks->objects, object);

    pt_lock_poll_post_lock(
        locks->poll, &(struct pt_polled_lock){monitor, name, "Java monitor", is_free}, &holder);
}

static void post_monitor_wait(struct jvm_locks *locks, const struct pt_jvm_thread *thread,
                              uint64_t monitor)
{
    /* The waiter's stack comes first, as the wait may be about to end. */
    struct pt_agent_message waiter = party_of(locks, thread, &locks->waiters_stack);

    if (!pt_lock_poll_has_lock(locks->poll, monitor))
        post_monitor(locks, monitor);
    pt_lock_poll_post_waiter(locks->poll, monitor, 0, &waiter);
}

/* --- java.util.concurrent --- */

static void free_blocker_class(void *data)
{
    g_free(((struct blocker_class *)data)->name);
    g_free(data);
}

static void read_blocker_class(const struct pt_jvm_objects *objects, uint64_t address,
                               struct blocker_class *class)
{
    g_autofree char *name = pt_jvm_class_name(objects, address);

    if (!name)
        return;
    class->owner = pt_jvm_find_field(objects, address, LOCKS "AbstractOwnableSynchronizer",
                                     "exclusiveOwnerThread");
    class->is_sure_lock =
        g_str_has_prefix(name, LOCKS "Reentrant") || g_str_equal(name, LOCKS "StampedLock");
    if (!class->owner.offset && !class->is_sure_lock)
        return;
    class->first_reader =
        pt_jvm_find_field(objects, address, LOCKS "ReentrantReadWriteLock$Sync", "firstReader");
    class->state = pt_jvm_find_field(objects, address, LOCKS "AbstractQueuedSynchronizer", "state");
    if (!class->state.offset)
        class->state =
            pt_jvm_find_field(objects, address, LOCKS "AbstractQueuedLongSynchronizer", "state");
    if (class->is_sure_lock)
        name[strcspn(name, "$")] = 0; /* users never see the inner class */
    class->name = pt_java_class_name(name);
}

static const struct blocker_class *blocker_class_of(struct jvm_locks *locks, uint64_t blocker)
{
    uint64_t address = pt_jvm_class_of(&locks->objects, blocker);
    struct blocker_class *class = g_hash_table_lookup(locks->blocker_classes, (void *)address);

    if (!class) {
        class = g_new0(struct blocker_class, 1);
        read_blocker_class(&locks->objects, address, class);
        g_hash_table_insert(locks->blocker_classes, (void *)address, class);
    }
    return class;
}

/* Of a lock's readers, only the one that came first is noted. */
static uint64_t lock_owner(const struct jvm_locks *locks, uint64_t lock,
                           const struct blocker_class *class)
{
    return pt_jvm_reference(&locks->objects, lock, class->owner)
               ?: pt_jvm_reference(&locks->objects, lock, class->first_reader);
}

static const struct pt_jvm_thread *thread_of_object(struct jvm_locks *locks, uint64_t object)
{
    for (uint32_t i = 0; i < locks->addresses->len; i++) {
        const struct pt_jvm_thread *thread = thread_at(locks, i);

        if (pt_jvm_resolve(&locks->objects, thread->object) == object)
            return thread;
    }
    return NULL;
}

static void post_lock(struct jvm_locks *locks, uint64_t lock, const struct blocker_class *class)
{
    uint64_t owner = lock_owner(locks, lock, class);
    struct pt_agent_message holder =
        holder_of(locks, owner ? thread_of_object(locks, owner) : NULL);
    bool is_free = lock_owner(locks, lock, class) != owner ||
                   (class->state.offset && !pt_jvm_number(&locks->objects, lock, class->state));

    pt_lock_poll_post_lock(
        locks->poll, &(struct pt_polled_lock){lock, class->name, "Java lock", is_free}, &holder);
}

static void post_park(struct jvm_locks *locks, const struct pt_jvm_thread *thread, uint64_t object,
                      uint64_t lock)
{
    const struct blocker_class *class = blocker_class_of(locks, lock);

    if (!class->name || (!class->is_sure_lock && !lock_owner(locks, lock, class)))
        return;

    struct pt_agent_message waiter = party_of(locks, thread, &locks->waiters_stack);
    if (!pt_lock_poll_has_lock(locks->poll, lock))
        post_lock(locks, lock, class);

    /* A reader that asks to write waits for itself. */
    bool for_ever = status_of(locks, object) == STATUS_PARKED_FOR_EVER;
    bool is_reader = pt_jvm_reference(&locks->objects, lock, class->first_reader) == object;
    pt_lock_poll_post_waiter(locks->poll, lock,
                             (for_ever && class->is_sure_lock ? 0 : PT_AGENT_LOCK_MAY_END) |
                                 (is_reader ? PT_AGENT_LOCK_NOT_REENTRANT : 0),
                             &waiter);
}

/* --- A poll --- */

static void poll_thread(struct jvm_locks *locks, const struct pt_jvm_thread *thread)
{
    if (thread->pending_monitor) {
        post_monitor_wait(locks, thread, thread->pending_monitor);
        return;
    }

    uint64_t object = thread->anchor.sp ? pt_jvm_resolve(&locks->objects, thread->object) : 0;
    if (thread->waiting_monitor) {
        /* Object.wait() is a wait for the lock only from the notification on. */
        if (status_of(locks, object) == STATUS_BLOCKED)
            post_monitor_wait(locks, thread, thread->waiting_monitor);
        return;
    }

    uint64_t blocker = pt_jvm_reference(&locks->objects, object, locks->blocker);
    if (blocker)
        post_park(locks, thread, object, blocker);
}

/* From JDK 19 on, some of a Thread's fields are in an object of their own. */
static void find_thread_fields(struct jvm_locks *locks, uint64_t object)
{
    const struct pt_jvm_objects *objects = &locks->objects;
    uint64_t class = pt_jvm_class_of(objects, object);

    locks->blocker = pt_jvm_find_field(objects, class, THREAD, "parkBlocker");
    locks->field_holder = pt_jvm_find_field(objects, class, THREAD, "holder");

    uint64_t fields = pt_jvm_reference(objects, object, locks->field_holder);
    locks->status = fields ? pt_jvm_find_field(objects, pt_jvm_class_of(objects, fields),
                                               THREAD "$FieldHolder", "threadStatus")
                           : pt_jvm_find_field(objects, class, THREAD, "threadStatus");
}

/* A virtual thread that waits is on no thread of the JVM's. */
static void look_for_virtual_threads(struct jvm_locks *locks)
{
    const struct pt_jvm_objects *objects = &locks->objects;

    for (uint32_t i = 0; i < locks->addresses->len; i++) {
        const struct pt_jvm_thread *thread = thread_at(locks, i);
        g_autofree char *class = pt_jvm_class_name(
            objects, pt_jvm_class_of(objects, pt_jvm_resolve(objects, thread->platform_object)));

        locks->has_virtual_threads |= g_strcmp0(class, "jdk/internal/misc/CarrierThread") == 0;
    }
    if (locks->has_virtual_threads)
        pt_lock_poll_post_unseen(locks->poll, "virtual threads");
}

static void learn(struct jvm_locks *locks)
{
    if (!locks->objects.memory) {
        pt_jvm_objects_init(&locks->objects, &locks->poll->memory, locks->layout);
        if (!locks->objects.are_readable)
            pt_lock_poll_post_unseen(locks->poll, "java.util.concurrent under ZGC");
    }
    if (locks->objects.are_readable && !locks->status.offset)
        find_thread_fields(locks,
                           pt_jvm_resolve(&locks->objects, thread_at(locks, 0)->platform_object));
    if (locks->poll->time < locks->next_review)
        return;
    locks->next_review = locks->poll->time + CLASS_LIFETIME;
    g_hash_table_remove_all(locks->blocker_classes);
    if (locks->layout->thread.object && !locks->has_virtual_threads)
        look_for_virtual_threads(locks);
}

static bool poll_jvm(void *state, struct pt_lock_poll *poll)
{
    struct jvm_locks *locks = state;
    const struct pt_jvm_layout *layout = locks->layout;
    uint64_t heap = pt_memory_pointer(&poll->memory, layout->statics.java_heap);

    /* While a collection moves objects, no lock changes hands. */
    if (pt_memory_number(&poll->memory, heap + layout->java_heap.is_collecting, 1))
        return false;
    locks->poll = poll;
    pt_jvm_list_threads(&poll->memory, layout, locks->addresses);
    g_array_set_size(locks->threads, 0);
    if (!locks->addresses->len)
        return false;
    learn(locks);
    for (uint32_t i = 0; i < locks->addresses->len; i++) {
        struct pt_jvm_thread thread = read_thread(locks, i);

        poll_thread(locks, &thread);
        g_array_append_val(locks->polled, thread);
    }
    pt_jvm_post_thread_names(locks->names, poll, &locks->objects, locks->polled);
    g_array_set_size(locks->polled, 0);
    return true;
}

static pt_agent_context_id context_of(void *state, const void *bytes, size_t size)
{
    struct pt_jvm *jvm = ((struct jvm_locks *)state)->jvm;

    jvm->walks_from_anchor = true;

    pt_agent_context_id context = jvm->host->message_context(jvm->host);
    jvm->walks_from_anchor = false;
    return context;
}

static void destroy(void *state)
{
    struct jvm_locks *locks = state;

    g_array_unref(locks->addresses);
    g_array_unref(locks->threads);
    g_array_unref(locks->polled);
    pt_jvm_thread_names_destroy(locks->names);
    g_hash_table_unref(locks->blocker_classes);
    g_free(locks);
}

void pt_jvm_poll_locks(struct pt_jvm *jvm, struct pt_lock_poller *poller,
                       struct pt_agent_process *process)
{
    static const struct pt_polled_runtime java = {"Java", poll_jvm, context_of, destroy};

    if (jvm->layout.lacking_for_locks) {
        g_autofree char *text = g_strconcat("Java's locks cannot be seen: this JVM's tables lack ",
                                            jvm->layout.lacking_for_locks, NULL);

        jvm->host->note(jvm->host, true, text, NULL);
        return;
    }

    struct jvm_locks *locks = g_new0(struct jvm_locks, 1);
    locks->jvm = jvm;
    locks->layout = &jvm->layout;
    locks->addresses = g_array_new(false, false, sizeof(uint64_t));
    locks->threads = g_array_new(false, false, sizeof(struct pt_jvm_thread));
    locks->polled = g_array_new(false, false, sizeof(struct pt_jvm_thread));
    locks->names = pt_jvm_thread_names_create();
    locks->blocker_classes = g_hash_table_new_full(NULL, NULL, NULL, free_blocker_class);
    pt_lock_poller_add(poller, process, &java, locks);
}

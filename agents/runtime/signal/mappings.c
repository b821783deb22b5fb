/*
 * dlopen() cannot be wrapped, since it looks at its caller, and libc loads libraries by itself too.
 * Instead every word that leaves the stack is looked up with _dl_find_object(), which takes no
 * lock. One that points into an object which has not been told of starts a scan of /proc.
 */
#include "agents/runtime/signal/mappings.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agents/runtime/signal/engine.h"
#include "agents/runtime/signal/mix.h"
#include "src/base/clock.h"
#include "src/base/file_head.h"

#define SET_SIZE 8192
#define MAX_PROBES 32
#define LOWEST_CODE (UINT64_C(1) << 16)
#define HIGHEST_CODE (UINT64_C(1) << 48)

/* Code that the loader does not know of is found by scanning at intervals. */
#define GENERATED_CODE_PAUSE (10 * PT_MILLISECOND)
#define IDLE_PAUSE PT_SECOND
#define COST_DIVISOR 100

struct set {
    _Atomic uint64_t keys[SET_SIZE];
};

static struct set first_objects; /* which are never unloaded */
static struct set scans[2];      /* the lines and objects of the latest scan, and the next's */
static atomic_uint latest;
static atomic_flag scanning;
static _Atomic uint64_t scanned_at;
static _Atomic uint64_t scan_cost;
static bool starting;
static bool with_data;

/* One library can replace another and look the same to _dl_find_object(). */
static _Atomic uint64_t unloads;
static atomic_uint unloading;

static bool has(const struct set *set, uint64_t key)
{
    for (unsigned i = 0; i < MAX_PROBES; i++) {
        uint64_t found = set->keys[((key >> 1) + i) % SET_SIZE];

        if (!found || found == (key | 1))
            return found;
    }
    return false;
}

static void add(struct set *set, uint64_t key)
{
    for (unsigned i = 0; i < MAX_PROBES; i++) {
        _Atomic uint64_t *slot = &set->keys[((key >> 1) + i) % SET_SIZE];

        if (!*slot || *slot == (key | 1)) {
            *slot = key | 1;
            return;
        }
    }
}

static uint64_t key_of(const struct dl_find_object *object, uint64_t era)
{
    return pt_mix(pt_mix((uint64_t)object->dlfo_link_map, (uint64_t)object->dlfo_eh_frame), era);
}

static uint64_t read_address(const char *line)
{
    uint64_t address = 0;

    for (; *line && *line != '-'; line++)
        address = address * 16 + (*line <= '9' ? *line - '0' : *line - 'a' + 10);
    return address;
}

/* The object may be unloaded at any moment, so the kernel does the reading. Opening its file
 * instead would drop the program's locks on it, and a sandbox may forbid process_vm_readv(). */
static uint64_t hash_head(const void *start)
{
    static uint8_t head[PT_FILE_HEAD];
    int fd = (int)syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/mem", O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return 0;

    bool whole = syscall(SYS_pread64, fd, head, sizeof(head), start) == sizeof(head);
    syscall(SYS_close, fd);
    return whole ? pt_file_head_hash(head) : 0;
}

/* @head is where the start of its file is mapped, or NULL. */
static bool tell(const char *line, size_t length, const void *head)
{
    static union {
        struct pt_signal_mapping record;
        char room[2 * PATH_MAX + sizeof(struct pt_signal_mapping)];
    } out;

    out.record.kind = PT_SIGNAL_MAPPING;
    out.record.head_hash = head ? hash_head(head) : 0;
    memcpy(out.record.line, line, length);
    return pt_signal_send(&out, sizeof(out.record) + length);
}

static bool take_line(const char *line, size_t length, uint64_t era)
{
    const char *access = memchr(line, ' ', length);
    struct set *next = &scans[!latest];
    struct dl_find_object object;
    const void *head = NULL;
    uint64_t key = 0;

    if (!_dl_find_object((void *)read_address(line), &object)) {
        head = object.dlfo_map_start;
        add(next, key_of(&object, era));
        if (starting)
            add(&first_objects, key_of(&object, 0));
    }
    if (!access || (access[3] != 'x' && !with_data))
        return true;
    for (size_t i = 0; i < length; i++)
        key = pt_mix(key, (uint8_t)line[i]);
    add(next, key);
    return has(&scans[latest], key) || tell(line, length, head);
}

/* Calls the kernel directly, since open() and read() are cancellation points. */
static bool take_lines(int fd, uint64_t era)
{
    static char text[2 * PATH_MAX];
    size_t held = 0;
    bool told = true;

    for (long got; (got = syscall(SYS_read, fd, text + held, sizeof(text) - held)) > 0;) {
        char *line = text;
        const char *end = text + held + got;

        for (char *stop; (stop = memchr(line, '\n', end - line)); line = stop + 1) {
            *stop = '\0';
            told &= take_line(line, stop - line, era);
        }
        held = (end - line) % sizeof(text);
        memmove(text, line, held);
    }
    return told;
}

static bool scan(void)
{
    if (atomic_flag_test_and_set(&scanning))
        return false;

    uint64_t cpu_before = pt_clock_read(CLOCK_THREAD_CPUTIME_ID);
    uint64_t era = unloads;
    int fd = (int)syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
    bool told = false;

    if (fd < 0) {
        pt_signal_complain(PT_SIGNAL_NO_MAPS, errno);
    } else {
        memset(&scans[!latest], 0, sizeof(struct set));
        told = take_lines(fd, era);
        syscall(SYS_close, fd);
        if (!told) /* then nothing counts as told */
            memset(&scans[!latest], 0, sizeof(struct set));
        latest = !latest;
    }
    scan_cost = pt_clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
    scanned_at = pt_now();
    atomic_flag_clear(&scanning);
    return told;
}

void pt_mappings_start(void)
{
    with_data = pt_signal_engine.settings.data_mappings;
    for (unsigned i = 0; i < pt_signal_engine.settings.event_count; i++)
        with_data |= pt_signal_engine.settings.events[i].gives_data_address;
    starting = true;
    scan();
    starting = false;
}

void pt_mappings_forget(void)
{
    atomic_flag_clear(&scanning);
    latest = !latest;
    memset(&scans[latest], 0, sizeof(struct set));
    unloading = 0;
    scanned_at = 0;
}

static bool cover_object(const struct dl_find_object *object)
{
    return has(&first_objects, key_of(object, 0)) ||
           (!unloading && has(&scans[latest], key_of(object, unloads))) || scan();
}

bool pt_mappings_cover_pc(uint64_t pc)
{
    struct dl_find_object object;
    bool generated = _dl_find_object((void *)pc, &object);
    uint64_t pause = generated || with_data ? GENERATED_CODE_PAUSE : IDLE_PAUSE;

    if (!scanned_at || pt_now() > scanned_at + pause + scan_cost * COST_DIVISOR)
        scan();
    return generated || cover_object(&object);
}

bool pt_mappings_cover_words(const uint64_t *words, size_t count)
{
    uint64_t covered_start = 0;
    uint64_t covered_size = 0;

    for (const uint64_t *word = words; word < words + count; word++) {
        struct dl_find_object object;

        if (*word < LOWEST_CODE || *word >= HIGHEST_CODE || *word - covered_start < covered_size ||
            _dl_find_object((void *)*word, &object))
            continue;
        if (!cover_object(&object))
            return false;
        covered_start = (uint64_t)object.dlfo_map_start;
        covered_size = (uint64_t)object.dlfo_map_end - covered_start;
    }
    return true;
}

PT_EXPORTED int dlclose(void *handle)
{
    unloading++;
    int result = PT_NEXT(dlclose)(handle);
    unloads++;
    /* A destructor may have forked, which resets the count. */
    for (unsigned count = unloading;
         count && !atomic_compare_exchange_weak(&unloading, &count, count - 1);)
        continue;
    return result;
}

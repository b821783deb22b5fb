#include "agents/runtime/signal/counters.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agents/runtime/channel_stack.h"
#include "src/base/clock.h"

#define MOST_SKID UINT64_C(512) /* of the stack pointer; a signal's frame is larger */

/* The calling thread's time in user code, as the kernel's ticks count it. */
#define CLOCK_THREAD_USER_TIME (-3)

static const struct pt_signal_settings *const settings = &pt_signal_engine.settings;

static bool takes_samples(const struct pt_signal_event *event)
{
    return event->attr.sample_period;
}

static int open_event(const struct pt_signal_event *event, int leader_fd)
{
    struct perf_event_attr attr = event->attr;

    attr.size = sizeof(attr);
    attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING |
                       (event->reads_group ? PERF_FORMAT_GROUP : 0);
    attr.disabled = !event->follows;
    if (event->follows)
        attr.pinned = attr.exclusive = 0;
    if (takes_samples(event)) {
        /* With a fixed period, asking for it makes software events sample every time. */
        attr.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_ADDR | PERF_SAMPLE_READ |
                           PERF_SAMPLE_REGS_USER | (attr.freq ? PERF_SAMPLE_PERIOD : 0);
        attr.sample_regs_user = UINT64_C(1) << PT_REGISTER_SP;
    }
    return (int)syscall(SYS_perf_event_open, &attr, 0, -1, leader_fd, PERF_FLAG_FD_CLOEXEC);
}

/* The mapping keeps the event alive, so its descriptor can be closed before the program sees it. */
static bool hold_event(struct pt_thread_event *event, int fd, bool with_records)
{
    size_t size = (size_t)getpagesize() * (1 + with_records);
    void *ring = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    if (ring != MAP_FAILED)
        *event = (struct pt_thread_event){.ring = ring, .mapped_size = size};
    return ring != MAP_FAILED;
}

static bool arm_event(int fd, int signal_number)
{
    struct f_owner_ex owner = {F_OWNER_TID, (pid_t)pt_signal_tid};

    return !fcntl(fd, F_SETOWN_EX, &owner) && !fcntl(fd, F_SETSIG, signal_number) &&
           !fcntl(fd, F_SETFL, O_ASYNC) && !ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
}

/* Returns 0 or the errno. */
static int open_events(struct pt_thread_counters *counters, int signal_number)
{
    int fds[PT_SIGNAL_MAX_EVENTS];
    unsigned open = 0;
    int leader_fd = -1;
    bool works = true;

    for (unsigned i = 0; works && i < settings->event_count; i++) {
        const struct pt_signal_event *event = &settings->events[i];
        int fd = open_event(event, event->follows ? leader_fd : -1);

        if (fd >= 0)
            fds[open++] = fd;
        if (!event->follows)
            leader_fd = fd;
        works = fd >= 0 && hold_event(&counters->events[i], fd, takes_samples(event));
    }
    /* Leaders last, since each starts its group. */
    for (unsigned i = open; works && i-- > 0;)
        works = !takes_samples(&settings->events[i]) || arm_event(fds[i], signal_number);

    int failure = works ? 0 : errno;
    while (open)
        syscall(SYS_close, fds[--open]); /* close() is a cancellation point */
    return failure;
}

static void read_clocks(struct pt_thread_counters *counters)
{
    counters->cpu_time = pt_clock_read(CLOCK_THREAD_CPUTIME_ID);
    counters->user_time = pt_clock_read(CLOCK_THREAD_USER_TIME);
}

static int start_timer(struct pt_thread_counters *counters, int signal_number)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                             .sigev_signo = signal_number,
                             .sigev_value.sival_ptr = &pt_signal_engine,
                             ._sigev_un._tid = (pid_t)pt_signal_tid};
    struct timespec period = {(time_t)(settings->timer_period / PT_SECOND),
                              (long)(settings->timer_period % PT_SECOND)};

    if (syscall(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &counters->timer))
        return errno;
    counters->has_timer = true;
    read_clocks(counters);
    syscall(SYS_timer_settime, counters->timer, 0, &(struct itimerspec){period, period}, NULL);
    return 0;
}

void pt_counters_start(struct pt_thread_counters *counters, int signal_number)
{
    *counters = (struct pt_thread_counters){0};
    if (!signal_number)
        return;

    int failure = open_events(counters, signal_number);
    if (settings->event_count && !failure)
        return;
    pt_counters_stop(counters);

    int last_failure = settings->timer_period ? start_timer(counters, signal_number) : failure;
    if (last_failure)
        pt_signal_complain(PT_SIGNAL_NO_COUNTER, last_failure);
    else if (failure)
        pt_signal_complain(PT_SIGNAL_TIMER_INSTEAD, failure);
}

void pt_counters_stop(struct pt_thread_counters *counters)
{
    for (unsigned i = 0; i < settings->event_count; i++) {
        if (counters->events[i].ring)
            munmap(counters->events[i].ring, counters->events[i].mapped_size);
    }
    if (counters->has_timer)
        syscall(SYS_timer_delete, counters->timer);
    *counters = (struct pt_thread_counters){0};
}

bool pt_counters_sent(const siginfo_t *info)
{
    return info->si_code == POLL_IN ||
           (info->si_code == SI_TIMER && info->si_value.sival_ptr == &pt_signal_engine);
}

/* Records are whole words, so only a record can wrap round the ring, and never a word. */
static uint64_t read_word(const struct perf_event_mmap_page *ring, uint64_t *position)
{
    const char *data = (const char *)ring + ring->data_offset;
    uint64_t word = *(const uint64_t *)(data + (*position & (ring->data_size - 1)));

    *position += sizeof(word);
    return word;
}

/* Gives the stack pointer at the overflow. */
static uint64_t parse_sample(struct pt_thread_counters *counters, unsigned index, uint64_t position,
                             bool after_loss, struct pt_signal_sample *sample)
{
    const struct pt_signal_event *wanted = &settings->events[index];
    struct pt_thread_event *event = &counters->events[index];
    uint64_t ip = read_word(event->ring, &position);
    uint64_t data_address = read_word(event->ring, &position);
    uint64_t period =
        wanted->attr.freq ? read_word(event->ring, &position) : wanted->attr.sample_period;

    *sample = (struct pt_signal_sample){
        .ip = wanted->attr.precise_ip ? ip : 0,
        .data_address = wanted->gives_data_address ? data_address : 0,
    };
    uint64_t first_word = read_word(event->ring, &position);
    sample->value_count = wanted->reads_group ? first_word : 1;
    sample->enabled = read_word(event->ring, &position) - event->enabled;
    sample->running = read_word(event->ring, &position) - event->running;
    event->enabled += sample->enabled;
    event->running += sample->running;
    if (!wanted->scales)
        sample->enabled = sample->running;

    /* x86 may give the next period. After a loss, the count has that of other samples in it. */
    bool count_is_truer = wanted->attr.freq && wanted->is_hardware && !after_loss;
    double scale = sample->running ? (double)sample->enabled / (double)sample->running : 1;
    for (unsigned i = 0; i < sample->value_count; i++) {
        uint64_t total = wanted->reads_group ? read_word(event->ring, &position) : first_word;
        uint64_t value = i || count_is_truer ? total - event[i].count : period;

        event[i].count = total;
        sample->values[i] =
            (struct pt_counter_value){wanted[i].counter, (uint64_t)(scale * (double)value)};
    }
    if (wanted->keeps_time)
        sample->run_time = wanted->attr.type == PERF_TYPE_SOFTWARE ? period : sample->enabled;
    return read_word(event->ring, &position) != PERF_SAMPLE_REGS_ABI_NONE
               ? read_word(event->ring, &position)
               : 0;
}

static void note_heads(struct pt_thread_counters *counters)
{
    for (unsigned i = 0; i < settings->event_count; i++) {
        struct pt_thread_event *event = &counters->events[i];

        if (event->ring)
            event->head = __atomic_load_n(&event->ring->data_head, __ATOMIC_ACQUIRE);
    }
}

/* Leaves in @overflow the latest that came in the frame at @sp (any, for 0), and says whether there
 * is one. Any other came while the signal was blocked, and its stack is gone. *count includes those
 * for which the ring had no room, of which the kernel tells along with the next one. */
static bool drain_ring(struct pt_thread_counters *counters, unsigned index, uint64_t sp,
                       union pt_signal_sample_room *overflow, uint64_t *count)
{
    struct perf_event_mmap_page *ring = counters->events[index].ring;
    uint64_t lost = 0;
    bool found = false;

    *count = 0;
    if (!ring || !takes_samples(&settings->events[index]))
        return false;

    uint64_t head = counters->events[index].head;
    for (uint64_t start = ring->data_tail; start < head;) {
        struct perf_event_header header;
        uint64_t position = start;
        uint64_t word = read_word(ring, &position);

        memcpy(&header, &word, sizeof(header));
        if (header.type == PERF_RECORD_SAMPLE) {
            union pt_signal_sample_room room;
            uint64_t its_sp = parse_sample(counters, index, position, lost, &room.sample);

            if (!sp || its_sp + MOST_SKID - sp <= 2 * MOST_SKID) {
                *overflow = room;
                found = true;
            }
            ++*count;
        } else if (header.type == PERF_RECORD_LOST) {
            position += sizeof(uint64_t); /* the event's id */
            lost += read_word(ring, &position);
        }
        start += header.size;
    }
    __atomic_store_n(&ring->data_tail, head, __ATOMIC_RELEASE);
    *count += *count ? lost : 0;
    return found;
}

/* How many samples the timer missed while its signal was blocked. One that a system call held up is
 * that call's, so it takes time in user code to tell. */
static uint64_t missed_ticks(const struct pt_thread_counters *counters, uint64_t used)
{
    struct timespec tick = {0};

    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);

    uint64_t interval = settings->timer_period + tick.tv_nsec;
    uint64_t longest = interval + tick.tv_nsec;
    return used > longest && pt_clock_read(CLOCK_THREAD_USER_TIME) - counters->user_time > longest
               ? used / interval
               : 0;
}

/* The timer fires at the kernel's tick at best, so the thread's clock gives the weight. */
static bool take_timer(struct pt_thread_counters *counters, struct pt_signal_sample *sample)
{
    uint64_t used = pt_clock_read(CLOCK_THREAD_CPUTIME_ID) - counters->cpu_time;

    /* It ran out while the previous sample was being taken, and the program has yet to move. */
    if (used < 50 * PT_MICROSECOND)
        return false;

    uint64_t missed = missed_ticks(counters, used);
    if (missed) {
        pt_channel_count_drops(&pt_signal_engine.channel, missed);
        return false;
    }
    counters->cpu_time += used;
    *sample = (struct pt_signal_sample){
        .value_count = 1, .run_time = used, .enabled = used, .running = used};
    sample->values[0] = (struct pt_counter_value){0, used};
    return true;
}

bool pt_counters_take(struct pt_thread_counters *counters, uint64_t sp, unsigned *next,
                      union pt_signal_sample_room *overflow)
{
    if (counters->has_timer)
        return (*next)++ == 0 && take_timer(counters, &overflow->sample);

    /* Sending one event's sample may overflow the next, which is none of the program's doing. */
    if (*next == 0)
        note_heads(counters);
    while (*next < settings->event_count) {
        uint64_t count;
        bool found = drain_ring(counters, (*next)++, sp, overflow, &count);

        if (count > found)
            pt_channel_count_drops(&pt_signal_engine.channel, count - found);
        if (found)
            return true;
    }
    return false;
}

void pt_counters_skip(struct pt_thread_counters *counters)
{
    union pt_signal_sample_room unwanted;

    if (counters->has_timer)
        read_clocks(counters);
    note_heads(counters);
    for (unsigned i = 0; i < settings->event_count; i++)
        drain_ring(counters, i, 0, &unwanted, &(uint64_t){0});
}

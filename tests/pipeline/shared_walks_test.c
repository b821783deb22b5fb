/* Workers walk an agent's frames only as far as it has allowed, and change no stack. */
#include <stdatomic.h>
#include <stdlib.h>

#include "src/base/clock.h"
#include "src/profile/samples.h"
#include "src/unwind/arch.h"
#include "tests/pipeline/script.h"
#include "tests/support/check.h"

#define CODE 0x1000
#define STACK 0x8000
#define PROCESSES 2
#define THREADS 3 /* of each */
#define ROUNDS 2000
#define PATIENCE (20 * PT_SECOND)

/* The one word of each stack. */
enum sample_kind {
    PLAIN,
    REFUSED,      /* ahead of its turn */
    WITH_MESSAGE, /* which the walk needs */
    KINDS
};

static struct observations {
    struct pt_agent_host *host;
    enum pt_agent_sharing sharing;
    uint64_t message_time;

    atomic_uint in_process[PROCESSES], in_worker[PT_AGENT_MAX_WORKERS];
    _Atomic uint64_t latest_ahead[PROCESSES * THREADS];
    atomic_uint walking, ahead, faults;
    atomic_bool saw_two, saw_two_in_process;
    uint32_t unstepped;
} seen;

static uint32_t pid_of(uint32_t thread)
{
    return 100 * (1 + thread / THREADS);
}

static void *start(struct pt_agent_host *host)
{
    return seen.host = host;
}

static void claim(void *self, struct pt_agent_process *process,
                  const struct pt_agent_module *module, uint64_t time)
{
    seen.host->claim(seen.host, process, module->start, module->end);
    seen.host->share_walks(seen.host, process, seen.sharing);
}

/* The first walk that is ahead goes on until another has joined it. */
static void observe_ahead(const struct pt_agent_walk *walk)
{
    uint32_t process = walk->thread->process->pid / 100 - 1;
    uint32_t thread = process * THREADS + walk->thread->tid % 100;
    const atomic_bool *awaited =
        seen.sharing == PT_AGENT_ONE_PER_THREAD ? &seen.saw_two_in_process : &seen.saw_two;

    seen.faults += seen.in_worker[walk->worker]++ != 0;
    seen.faults += atomic_exchange(&seen.latest_ahead[thread], walk->time) >= walk->time;
    if (seen.in_process[process]++)
        seen.saw_two_in_process = true;
    if (seen.walking++)
        seen.saw_two = true;

    bool is_first = !seen.ahead++;
    for (uint64_t end = pt_now() + PATIENCE; is_first && !*awaited && pt_now() < end;)
        g_usleep(100);
    seen.walking--;
    seen.in_process[process]--;
    seen.in_worker[walk->worker]--;
}

static enum pt_agent_step step(void *self, const struct pt_agent_walk *walk)
{
    uint64_t kind = KINDS;

    seen.host->read_stack(seen.host, walk->sp, &kind);
    if (walk->ahead)
        observe_ahead(walk);
    if (walk->ahead && kind == REFUSED)
        return PT_AGENT_IN_TURN;

    bool lacks_message = kind == WITH_MESSAGE && seen.message_time != walk->time;
    g_autofree char *name =
        g_strdup_printf("%u %d%s", walk->thread->tid, (int)kind, lacks_message ? " alone" : "");
    seen.host->push_frame(
        seen.host,
        seen.host->intern_frame(seen.host, &(struct pt_agent_frame){name, .module = "made up"}));
    return PT_AGENT_ROOT;
}

static void take_sample(void *self, struct pt_agent_thread *thread, struct pt_agent_sample *sample)
{
    seen.unstepped += !sample->was_stepped;
}

static void take_message(void *self, struct pt_agent_thread *thread,
                         const struct pt_agent_message *message)
{
    seen.message_time = message->time;
}

static enum sample_kind kind_in(uint32_t round)
{
    return round % 10 < KINDS ? round % 10 : PLAIN;
}

struct tally {
    const struct pt_profile *profile;
    uint32_t rows, right;
};

static void check_rows(void *user, const struct pt_sample *rows, size_t count)
{
    struct tally *tally = user;
    const struct pt_profile *profile = tally->profile;

    for (const struct pt_sample *row = rows; row < rows + count; row++, tally->rows++) {
        const struct pt_context *context = pt_profile_context(profile, row->context);
        uint32_t thread = tally->rows % (PROCESSES * THREADS);
        g_autofree char *expected = g_strdup_printf("%u %d", pid_of(thread) + thread % THREADS,
                                                    kind_in(tally->rows / (PROCESSES * THREADS)));
        const struct pt_frame *frames;

        pt_profile_frames(profile, context->location, &frames);
        tally->right += context->parent == PT_CONTEXT_ROOT &&
                        g_str_equal(pt_profile_function(profile, frames->function)->name, expected);
    }
}

static void play_and_check(enum pt_agent_sharing sharing)
{
    static const struct pt_agent agent = {
        PT_AGENT_VERSION,       "made-up",    start,
        .module = claim,        .step = step, .sample = take_sample,
        .message = take_message};
    static const uint64_t stacks[KINDS] = {PLAIN, REFUSED, WITH_MESSAGE};
    struct pt_registers registers = {.valid = 1ULL << pt_arch.sp | 1ULL << pt_arch.pc};
    struct script *script = begin();

    seen = (struct observations){.sharing = sharing};
    registers.value[pt_arch.sp] = STACK;
    registers.value[pt_arch.pc] = CODE;
    script->agent = &agent;
    for (uint32_t thread = 0; thread < PROCESSES * THREADS; thread += THREADS)
        put(script, pid_of(thread), pid_of(thread),
            (struct pt_event){.kind = PT_EVENT_MAPPING,
                              .mapping = {CODE, 0x1000, .path = "//anon", .executable = true}});
    for (uint32_t i = 0; i < ROUNDS * PROCESSES * THREADS; i++) {
        uint32_t thread = i % (PROCESSES * THREADS), pid = pid_of(thread);
        enum sample_kind kind = kind_in(i / (PROCESSES * THREADS));

        if (kind == WITH_MESSAGE) {
            script->time += PT_MILLISECOND;
            put(script, pid, pid + thread % THREADS,
                (struct pt_event){.kind = PT_EVENT_MESSAGE, .message.agent = "made-up"});
            script->time -= PT_MILLISECOND + PT_MICROSECOND;
        }
        run(script, pid, pid + thread % THREADS, 1,
            (struct pt_sample_event){.ip = CODE,
                                     .registers = &registers,
                                     .stack = (const uint8_t *)&stacks[kind],
                                     .stack_size = sizeof(*stacks)});
    }
    setenv("PROF_TOP_WORKERS", "4", true);

    struct tally tally = {.profile = play(script)};
    pt_profile_scan(tally.profile, PT_LOG_SAMPLES, 0, PT_TIME_END, check_rows, &tally);
    CHECK_NEAR(tally.right, ROUNDS * PROCESSES * THREADS, 0);
    CHECK(!seen.faults && !seen.unstepped);
}

TEST(an_agent_that_does_not_ask_sees_one_walk_at_a_time)
{
    play_and_check(PT_AGENT_ONE_AT_A_TIME);
    CHECK(!seen.ahead);
}

TEST(processes_are_walked_beside_each_other)
{
    play_and_check(PT_AGENT_ONE_PER_PROCESS);
    CHECK(seen.ahead > ROUNDS * PROCESSES * THREADS / 2);
    CHECK(seen.saw_two && !seen.saw_two_in_process);
}

TEST(so_are_the_threads_of_one_process)
{
    play_and_check(PT_AGENT_ONE_PER_THREAD);
    CHECK(seen.ahead > ROUNDS * PROCESSES * THREADS / 2);
    CHECK(seen.saw_two_in_process);
}

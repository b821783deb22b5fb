/* Ways to leave a frame, or to come back to one, other than by returning once. */
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <poll.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

#include "tests/agents/runtime/programs/scenes.h"

#define COROUTINE_STACK (128 << 10)
#define SMALLEST_STACK 5120 /* that AArch64's kernel accepts */

static sigjmp_buf target;

static FRAME void jump_from(int depth) /* NOLINT(misc-no-recursion) */
{
    sample();
    if (depth > 0)
        jump_from(depth - 1);
    else if (depth == 0)
        siglongjmp(target, 1);
    NO_TAIL_CALL();
}

static FRAME int last_of_chain(int value)
{
    sample();
    return value + 1;
}

static FRAME int tail_caller(int value)
{
    sample();
    return last_of_chain(value * 2);
}

void scene_jumps(void)
{
    for (volatile int depth = 0; depth < 4; depth++) {
        if (!sigsetjmp(target, 0))
            jump_from(depth);
        printf("back from %d with %d\n", depth, tail_caller(depth));
    }
}

static ucontext_t scheduler, coroutine;

static FRAME void switch_to(ucontext_t *from, const ucontext_t *to)
{
    sample();
    swapcontext(from, to);
    sample();
    NO_TAIL_CALL();
}

static FRAME void count_in_turns(void)
{
    for (int turn = 0; turn < 3; turn++) {
        printf("coroutine %d\n", turn);
        switch_to(&coroutine, &scheduler);
    }
}

static FRAME void run_coroutine(void *stack)
{
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = COROUTINE_STACK};
    coroutine.uc_link = &scheduler;
    makecontext(&coroutine, count_in_turns, 0);
    for (int turn = 0; turn < 4; turn++) {
        switch_to(&scheduler, &coroutine);
        printf("scheduler %d\n", turn);
    }
}

void scene_coroutines(void)
{
    static char elsewhere[COROUTINE_STACK];
    char within_our_own[COROUTINE_STACK];

    run_coroutine(elsewhere);
    run_coroutine(within_our_own);
}

static void print_backtrace(void *const *frames, int count)
{
    for (int i = 0; i < count; i++) {
        Dl_info where = {0};

        dladdr(frames[i], &where);
        printf("%tx ", (char *)frames[i] - (char *)where.dli_fbase);
    }
    printf("%d frames\n", count);
}

static _Unwind_Reason_Code look_for_main(struct _Unwind_Context *context, void *found)
{
    extern int main(int, char **);

    *(bool *)found |= _Unwind_GetRegionStart(context) == (_Unwind_Ptr)main;
    return _URC_NO_REASON;
}

static _Unwind_Reason_Code stop_at_once(struct _Unwind_Context *context, void *found)
{
    *(bool *)found = true;
    return _URC_END_OF_STACK;
}

/* Short enough to step through. */
void scene_unwinder(void)
{
    bool found = false;

    _Unwind_Backtrace(stop_at_once, &found);
    puts(found ? "the unwinder started" : "the unwinder failed");
}

static FRAME void trace_from(int depth, int size) /* NOLINT(misc-no-recursion) */
{
    static void *frames[256];
    bool found = false;

    sample();
    if (depth) {
        trace_from(depth - 1, size);
    } else {
        print_backtrace(frames, backtrace(frames, size));
        _Unwind_Backtrace(look_for_main, &found);
        printf("main %s\n", found ? "found" : "not found");
    }
    NO_TAIL_CALL();
}

void scene_backtraces(void)
{
    trace_from(4, 3);
    trace_from(4, 32);
    trace_from(70, 256);
    NO_TAIL_CALL();
}

static FRAME pid_t fork_and_return(void)
{
    sample();

    pid_t pid = fork();
    NO_TAIL_CALL();
    return pid;
}

static FRAME pid_t vfork_and_call(void)
{
    sample();

    pid_t pid = vfork(); /* NOLINT(*vfork) */
    if (!pid)
        _exit(last_of_chain(20)); /* NOLINT(*Vfork) */
    return pid;
}

static void print_status(pid_t child)
{
    int status = -1;

    waitpid(child, &status, 0);
    printf("child gave %#x\n", status);
}

void scene_forks(void)
{
    pid_t child = fork_and_return();

    if (!child)
        _exit(tail_caller(5));
    print_status(child);
    print_status(vfork_and_call());
}

static volatile sig_atomic_t caught[NSIG];

static void count_signal(int number)
{
    caught[number]++;
}

static void jump_out(int number)
{
    sample(); /* NOLINT(bugprone-signal-handler): a system call and a store */
    siglongjmp(target, 1);
}

static FRAME void raise_marked(int number)
{
    sample();
    raise(number);
    sample();
    NO_TAIL_CALL();
}

/* It has room for what the kernel puts there, and for little else. */
static void sample_on_small_stack(void)
{
    static char room[2][64 << 10];
    static const char untouched[sizeof(*room)];
    stack_t small = {.ss_sp = room[1], .ss_size = getauxval(AT_MINSIGSTKSZ) + 1024};
    stack_t previous;

    small.ss_size = small.ss_size > SMALLEST_STACK ? small.ss_size : SMALLEST_STACK;
    sigaltstack(&small, &previous);
    sample();
    sigaltstack(&previous, NULL);
    printf("beneath the small stack: %d\n", memcmp(room[0], untouched, sizeof(untouched)));
}

void scene_signals(void)
{
    struct sigaction previous;

    sigaction(SIGURG, &(struct sigaction){.sa_handler = count_signal}, &previous);
    printf("SIGURG was %s\n", previous.sa_handler == SIG_DFL ? "default" : "taken");
    signal(SIGPROF, count_signal);
    raise_marked(SIGURG);
    raise_marked(SIGPROF);
    printf("SIGURG is %s\n", signal(SIGURG, SIG_DFL) == count_signal ? "ours" : "taken");
    raise_marked(SIGURG);
    printf("caught %d and %d\n", caught[SIGURG], caught[SIGPROF]);

    signal(SIGUSR1, jump_out);
    if (!sigsetjmp(target, 1))
        raise_marked(SIGUSR1);

    sample_on_small_stack();

    int interrupted = 0;
    for (int i = 0; i < 10; i++) {
        sample();
        interrupted += poll(NULL, 0, 1) < 0;
    }

    int fd = open("/dev/null", O_RDONLY);
    printf("%d polls interrupted, first free descriptor %d\n", interrupted, fd);
    close(fd);
}

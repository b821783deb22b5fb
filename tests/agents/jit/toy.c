/* The toy's scenes: toy SCENE [ARGUMENT]. Times are in CPU milliseconds. */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agents/jit/ijit/jitprofiling.h"
#include "tests/agents/jit/toy.h"
#include "tests/workloads/burn.h"

static const char *argument;

static unsigned announce(const char *name, char *code, unsigned size)
{
    iJIT_Method_Load load = {iJIT_GetNewMethodID(), (char *)name, code, .method_size = size};

    iJIT_NotifyEvent(iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED, &load);
    return load.method_id;
}

static void by_ijit(const char *name, char *code, unsigned size)
{
    announce(name, code, size);
}

static void by_dump(const char *name, char *code, unsigned size)
{
    dump_load(name, code, size);
}

static void write_map(const char *format, const char *name, char *code, unsigned size)
{
    char path[32];

    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    int map = open(path, O_WRONLY | O_CREAT | O_APPEND, 0644);
    dprintf(map, format, (unsigned long)code, size, name);
    close(map);
}

static void by_map(const char *name, char *code, unsigned size)
{
    write_map("%lx %x %s\n", name, code, size);
}

static void reuse_address(void (*tell)(const char *, char *, unsigned))
{
    char *code = place(0, spinner);

    tell("heavy", code, spinner.size);
    run(code, NULL, 300);
    tell("light", code, spinner.size);
    run(code, NULL, 100);
}

static void reuse_ijit(void)
{
    reuse_address(by_ijit);
}

static void reuse_dump(void)
{
    dump_open(atoi(argument));
    reuse_address(by_dump);
}

/* Waits for the test between the steps of its map's life. */
static void reuse_map(void)
{
    char *code = place(0, spinner);

    printf("%d\n", getpid());
    await_go();
    run(code, NULL, 300);
    by_map("heavy", code, spinner.size);
    write_map("0X%lX 0X%X %s", "li", code, spinner.size);
    puts("begun");
    await_go();
    write_map("%3$s%1$.0lx%2$.0x\r\n", "ght one", NULL, 0);
    run(code, NULL, 100);
}

static void own_places(void)
{
    printf("%d\n", getpid());
    by_map("heavy", place(0, spinner), spinner.size);
    by_map("light", place(1, spinner), spinner.size);
    /* In turns, so that a busy spell of the machine's host falls on both alike. */
    for (int turn = 0; turn < 4; turn++) {
        run(place(0, spinner), NULL, 75);
        run(place(1, spinner), NULL, 25);
    }
}

/* Nothing tells when the second of its three lines was written, if the test holds the reader up. */
static void reuse_map_twice(void)
{
    char *code = place(0, spinner);

    by_map("first", code, spinner.size);
    await_go();
    run(code, NULL, 100);
    puts("begun");
    await_go();
    run(code, NULL, 50);
    by_map("second", code, spinner.size);
    run(code, NULL, 50);
    by_map("third", code, spinner.size);
    run(code, NULL, 200);
    puts("done");
    await_go();
}

/* The parent replaces what its child runs, a moment after the fork. */
static void map_after_fork(void)
{
    char *code = place(0, spinner);

    dprintf(STDOUT_FILENO, "%d\n", getpid());
    by_map("inherited", code, spinner.size);
    if (!fork()) {
        run(code, NULL, 300);
        return;
    }
    usleep(15000); /* a file's time cannot tell less than a tick apart */
    by_map("later", code, spinner.size);
    wait(NULL);
}

static void cut_line(void)
{
    char *code = place(0, spinner);

    await_go();
    run(code, NULL, 100);
    write_map("%lx %x %s", "hea", code, spinner.size);
    await_go();
    write_map("%3$s%1$.0lx%2$.0x\n", "vy", NULL, 0);
}

/* Runs two spinners for a test that writes their map itself. */
static void unannounced(void)
{
    char *first = place(0, spinner);
    char *second = place(1, spinner);

    printf("%p %p\n", (void *)first, (void *)second);
    await_go();
    run(first, NULL, 3 * atof(argument));
    run(second, NULL, atof(argument));
}

FRAME static void native_callee(long turns)
{
    for (long turn = 0; turn < turns; turn++)
        __asm__ volatile("");
}

static void announce_inlined(const char *name, unsigned id, unsigned parent, char *code,
                             unsigned line)
{
    LineNumberInfo lines = {spinner.size, line};
    iJIT_Method_Inline_Load load = {
        id, parent, (char *)name, code, spinner.size, 1, &lines, .source_file_name = "toy.src"};

    iJIT_NotifyEvent(iJVM_EVENT_TYPE_METHOD_INLINE_LOAD_FINISHED, &load);
}

static void later_loads(void)
{
    LineNumberInfo lines[] = {{0, 1}, {spinner.size - 1, 12}, {spinner.size, 13}};
    iJIT_Method_Load_V2 second = {7,     "second", place(1, spinner), spinner.size, 3,
                                  lines, "Klass",  "toy.src",         "engine"};
    iJIT_Method_Load_V3 third = {8, "third", place(2, relay), relay.size,
                                 .module_arch = iJIT_CA_64};

    iJIT_NotifyEvent(iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED_V2, &second);
    iJIT_NotifyEvent(iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED_V3, &third);
    run(third.method_load_address, second.method_load_address, 50);
    run(third.method_load_address, native_callee, 50);
}

/* Announced as one function, and then changed into another. */
static void update(int slot, const char *name, iJIT_JVM_EVENT event)
{
    static const char blank[16];
    char *code = place(slot, (struct snippet){blank, spinner.size});
    iJIT_Method_Load load = {announce(name, code, spinner.size), NULL, code,
                             .method_size = spinner.size};
    iJIT_Method_Update change = {place(slot, spinner), spinner.size, iJIT_CT_CODE, NULL};

    iJIT_NotifyEvent(event, event == iJVM_EVENT_TYPE_METHOD_UPDATE ? (void *)&load : &change);
    run(code, NULL, 50);
}

/* Ten stretches of 50 ms, two of them in code that has lost its name. */
static void events(void)
{
    char *code = place(0, spinner);
    iJIT_Method_Id host = {announce("host", code, spinner.size)};

    announce_inlined("inner", 2, 1, code, 30);
    announce_inlined("middle", 1, host.method_id, code, 20);
    run(code, NULL, 50);
    iJIT_NotifyEvent(iJVM_EVENT_TYPE_METHOD_UNLOAD_START, &host);
    run(code, NULL, 50);

    later_loads();
    update(3, "updated", iJVM_EVENT_TYPE_METHOD_UPDATE);
    update(4, "updated_again", iJVM_EVENT_TYPE_METHOD_UPDATE_V2);

    code = place(5, spinner);
    announce("trampled", code, 64);
    run(code, NULL, 50);
    announce("intruder", code + 32, 8);
    run(code, NULL, 50);

    code = place(6, spinner);
    run(code, NULL, 50);
    announce("_ZN5Tardy4nameEi", code, spinner.size);
    if (iJIT_NotifyEvent(iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED, NULL) ||
        !iJIT_NotifyEvent(iJVM_EVENT_TYPE_SHUTDOWN, NULL))
        exit(1);
    run(code, NULL, 50);
    FinalizeProcess();
}

/* Five stretches of 50 ms. */
static void records(void)
{
    static const uint32_t unknown[] = {99, 16, 0, 0};
    char *code = place(0, spinner);
    char *caller = place(2, obscure_relay);

    dump_open(DUMP_PROMPT);
    dump_line(code, atoi(argument), "toy.src", 41);
    dump_load("mover", code, spinner.size);
    run(code, NULL, 50);
    dump_move(code, place(1, spinner), spinner.size);
    run(place(1, spinner), NULL, 50);
    run(code, NULL, 50);

    dump_bytes(unknown, sizeof(unknown));
    dump_unwinding(obscure_relay_eh_frame);
    dump_load("described", caller, obscure_relay.size);
    run(caller, native_callee, 50);
    dump_load("undescribed", caller, obscure_relay.size);
    run(caller, native_callee, 50);
}

static void damaged_dump(void)
{
    static const uint32_t faults[][4] = {{0, 3}, {0, 1 << 20}, {0, 16}};
    char *first = place(0, spinner);
    char *second = place(1, spinner);

    dump_open(DUMP_PROMPT);
    dump_load("heavy", first, spinner.size);
    dump_bytes(faults[atoi(argument)], sizeof(*faults));
    dump_load("light", second, spinner.size);
    dump_bytes(faults, 5);
    run(first, NULL, 75);
    run(second, NULL, 25);
}

static void call(iJIT_JVM_EVENT event, unsigned id, const char *name)
{
    iJIT_NotifyEvent(event, &(iJIT_Method_NIDS){id, 0, (char *)name});
}

static void *make_calls(void *code)
{
    call(iJVM_EVENT_TYPE_LEAVE_NIDS, 9, NULL);
    call(iJVM_EVENT_TYPE_ENTER_NIDS, 1, "outer");
    for (int i = 0; i < 1000; i++) {
        call(iJVM_EVENT_TYPE_ENTER_NIDS, 2, "tiny");
        call(iJVM_EVENT_TYPE_ENTER_NIDS, 3, "thrower");
        call(iJVM_EVENT_TYPE_LEAVE_NIDS, 2, NULL);
    }
    for (unsigned i = 0; i < 4; i++) {
        call(iJVM_EVENT_TYPE_ENTER_NIDS, 4 + !i, i ? "heavy" : "light");
        run(code, NULL, 30);
        call(iJVM_EVENT_TYPE_LEAVE_NIDS, 4 + !i, NULL);
    }
    FinalizeThread();
    return NULL;
}

static void calls(void)
{
    char *code = place(0, spinner);
    pthread_t thread;

    announce("compiled", code, spinner.size);
    printf("mode %d\n", iJIT_IsProfilingActive());
    pthread_create(&thread, NULL, make_calls, code);
    pthread_join(thread, NULL);
    make_calls(code);
}

static void show_flags(void *label, iJIT_ModeFlags flags)
{
    printf("%s %d,", (char *)label, flags);
    fflush(stdout);
}

/* Announces before any profiler is there, and runs in a forked child. */
static void early(void)
{
    char *first = place(0, spinner);
    char *second = place(1, spinner);

    announce("heavy", first, spinner.size);
    printf("mode %d,", iJIT_IsProfilingActive());
    iJIT_RegisterCallbackEx("flags", show_flags);
    await_go();
    run(first, NULL, 100);
    if (fork() == 0) {
        announce("light", second, spinner.size);
        run(first, NULL, 200);
        run(second, NULL, 100);
        puts("done");
        fflush(stdout);
        pause();
    }
    await_go();
}

/* A grandchild runs one method from the map, and replaces the other in a map of its own. */
static void forked_map(void)
{
    char *first = place(0, spinner);
    char *second = place(1, spinner);

    by_map("heavy", first, spinner.size);
    by_map("replaced", second, spinner.size);
    dprintf(STDOUT_FILENO, "%d\n", getpid());
    for (int generation = 0; generation < 2; generation++) {
        if (fork() != 0) {
            wait(NULL);
            return;
        }
    }
    dprintf(STDOUT_FILENO, "%d\n", getpid());
    by_map("light", second, spinner.size);
    run(first, NULL, 150);
    run(second, NULL, 50);
}

/* Between the two forks, the first process puts other code in the place of what the third runs. */
static void generations(void)
{
    char *code = place(0, spinner);
    int replaced[2];

    dump_open(DUMP_PROMPT);
    void (*tell)(const char *, char *, unsigned) = atoi(argument) ? by_dump : by_ijit;
    tell("inherited", code, spinner.size);
    if (pipe(replaced))
        exit(1);
    if (fork()) {
        tell("later", code, spinner.size);
        close(replaced[1]);
    } else {
        close(replaced[1]);
        if (read(replaced[0], &(char){0}, 1) == 0 && !fork())
            run(code, NULL, 300);
    }
    wait(NULL);
}

/* Likewise, but the third says who it is and waits. With the argument 1, the second ends first. */
static void waiting_grandchild(void)
{
    char *code = place(0, spinner);
    int replaced[2];
    int ended[2];

    dump_open(DUMP_PROMPT);
    by_dump("inherited", code, spinner.size);
    if (pipe(replaced) || pipe(ended))
        exit(1);
    if (fork()) {
        usleep(25000); /* a process's birth is known only to a tick */
        by_dump("later", code, spinner.size);
        close(replaced[1]);
        close(ended[1]);
        exit((int)read(ended[0], &(char){0}, 1));
    }
    close(replaced[1]);

    pid_t second = getpid();
    if (read(replaced[0], &(char){0}, 1) != 0 || fork()) {
        if (!atoi(argument))
            wait(NULL);
        return;
    }
    while (atoi(argument) && getppid() == second)
        usleep(1000);
    printf("%d\n", getpid());
    await_go();
    run(code, NULL, 200);
}

static void *announce_when_cancelled(void *code)
{
    pthread_cancel(pthread_self());
    announce("first", code, spinner.size);
    return NULL;
}

static void cancelled(void)
{
    char *code = place(0, spinner);
    pthread_t thread;

    pthread_create(&thread, NULL, announce_when_cancelled, code);
    pthread_join(thread, NULL);
    announce("second", code, spinner.size);
    run(code, NULL, 100);
}

static void brief(void)
{
    char *code = place(0, spinner);

    announce("brief", code, spinner.size);
    run(code, NULL, 15);
}

/* A spinner in the program's file, without unwind data. */
void stub(long turns);
#ifdef __x86_64__
__asm__(".text\n.type stub, @function\nstub: push %rbx\n1: dec %rdi\njnz 1b\npop %rbx\nret\n.size "
        "stub, . - stub");
#else
__asm__(".text\n.type stub, @function\nstub: stp x29, x30, [sp, -16]!\nmov x29, sp\n1: subs x0, "
        "x0, 1\nb.ne 1b\nldp x29, x30, [sp], 16\nret\n.size stub, . - stub");
#endif

static void through_stub(void)
{
    char *code = place(0, relay);

    announce("relay", code, relay.size);
    run(code, stub, 100);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {
        {"reuse-ijit", reuse_ijit},
        {"reuse-dump", reuse_dump},
        {"reuse-map", reuse_map},
        {"cut-line", cut_line},
        {"forked-map", forked_map},
        {"unannounced", unannounced},
        {"events", events},
        {"records", records},
        {"damaged-dump", damaged_dump},
        {"calls", calls},
        {"early", early},
        {"generations", generations},
        {"cancelled", cancelled},
        {"brief", brief},
        {"stub", through_stub},
        {"own-places", own_places},
        {"reuse-map-twice", reuse_map_twice},
        {"map-after-fork", map_after_fork},
        {"waiting-grandchild", waiting_grandchild},
    };

    argument = argc > 2 ? argv[2] : "0";
    for (size_t i = 0; argc > 1 && i < sizeof(scenes) / sizeof(*scenes); i++) {
        if (strcmp(argv[1], scenes[i].name) == 0) {
            scenes[i].play();
            return 0;
        }
    }
    return 2;
}

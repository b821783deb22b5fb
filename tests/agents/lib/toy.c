/* An interpreter in name only, for toy_agent.c. Each VERSION lays its frames out in its own way. */
#include <stdio.h>

#define TEXT(version) #version
#define NAMED(name, version) name "_" TEXT(version)

struct frame {
#if VERSION == 1
    const struct frame *caller;
    const char *name;
    long is_entry;
#else
    long is_entry;
    const struct frame *caller;
    const char *name;
#endif
};

const int toy_version[2] = {VERSION, 0};
const struct frame *volatile toy_innermost;

void toy_run(const char *name, const char *callee, void (*native)(void));

__attribute__((noipa)) static void interpret(const char *name, const char *callee,
                                             void (*native)(void))
{
    struct frame entry = {.caller = toy_innermost, .name = name, .is_entry = 1};
    struct frame called = {.caller = &entry, .name = callee};

    toy_innermost = &called;
    native();
    toy_innermost = entry.caller;
}

__attribute__((noipa)) void toy_run(const char *name, const char *callee, void (*native)(void))
{
    interpret(name, callee, native);
}

__attribute__((noipa)) static void spin(void)
{
    puts("ready");
    fflush(stdout);
    while (toy_innermost)
        continue;
}

__attribute__((noipa)) static void call_back(void)
{
    toy_run(NAMED("third", VERSION), NAMED("fourth", VERSION), spin);
}

int main(void)
{
    toy_run(NAMED("first", VERSION), NAMED("second", VERSION), call_back);
    return 0;
}

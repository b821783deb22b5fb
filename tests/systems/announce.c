/* Runs a copy of a function, which only iJIT can name. It is built against the installed files. */
#include <jitprofiling.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

extern const char __start_template[], __stop_template[];

static __attribute__((used, section("template"))) void spin(void)
{
    for (int turn = 0; turn < 10000000; turn++)
        __asm__ volatile("");
}

int main(void)
{
    unsigned size = __stop_template - __start_template;
    char *code =
        mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (code == MAP_FAILED)
        return 1;
    memcpy(code, __start_template, size);
    __builtin___clear_cache(code, code + size);

    iJIT_Method_Load load = {iJIT_GetNewMethodID(), "generated_loop", code, .method_size = size};
    iJIT_NotifyEvent(iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED, &load);
    while (clock() < CLOCKS_PER_SEC / 2)
        ((void (*)(void))code)();
}

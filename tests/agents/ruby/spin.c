/* A Ruby extension that burns time in C. Like prof-top's own, it loads into any version. */
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

typedef uintptr_t value;

value rb_define_module(const char *name);
void rb_define_singleton_method(value object, const char *name, void *method, int arguments);
double rb_num2dbl(value number);
value rb_yield(value argument);
void *rb_thread_call_without_gvl(void *(*work)(void *), void *data, void (*wake)(void *),
                                 void *wake_data);
void Init_spin(void);

static volatile uint64_t sink;

static double cpu_seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

__attribute__((noinline)) static void *spin_hot(void *seconds)
{
    for (double end = cpu_seconds() + *(double *)seconds; cpu_seconds() < end;) {
        for (int i = 0; i < 100000; i++)
            sink += i;
    }
    return NULL;
}

static value spin_burn(value self, value seconds)
{
    spin_hot(&(double){rb_num2dbl(seconds)});
    return self;
}

static value spin_burn_unlocked(value self, value seconds)
{
    rb_thread_call_without_gvl(spin_hot, &(double){rb_num2dbl(seconds)}, NULL, NULL);
    return self;
}

/* As a library with a JIT of its own does. The code counts its argument down. */
static value spin_generated(value self, value seconds)
{
#ifdef __x86_64__
    static const uint8_t loop[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
#else
    static const uint32_t loop[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};
#endif
    char *code = mmap(NULL, sizeof loop, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    memcpy(code, loop, sizeof loop);
    __builtin___clear_cache(code, code + sizeof loop);
    ((void (*)(long))code)((long)(1e9 * rb_num2dbl(seconds)));
    return self;
}

static value spin_around(value self)
{
    rb_yield(self);
    return self;
}

void Init_spin(void)
{
    value module = rb_define_module("Spin");

    rb_define_singleton_method(module, "burn", spin_burn, 1);
    rb_define_singleton_method(module, "burn_unlocked", spin_burn_unlocked, 1);
    rb_define_singleton_method(module, "generated", spin_generated, 1);
    rb_define_singleton_method(module, "around", spin_around, 0);
}

/* A Ruby extension that burns time in C. Like prof-top's own, it loads into any version. */
#include <stdint.h>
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
    rb_define_singleton_method(module, "around", spin_around, 0);
}

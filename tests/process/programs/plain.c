#include <stdlib.h>

#include "mark.h"

void outer(void);
void call_other_helper(void);
void splits(int rare);

int counters[4] = {1};
char big_table[1 << 20];
static volatile int always = 1;

static INLINED void inner(void)
{
    MARK("inlined");
}

static INLINED void middle(void)
{
    inner(), mark_address("call-of-inner", NULL, __LINE__);
}

APART void outer(void)
{
    middle(), mark_address("call-of-middle", NULL, __LINE__);
    MARK("outer");
}

/* other.c has a function of the same name. */
static INLINED void helper(const char *label)
{
    MARK(label);
}

static INLINED void hidden_name(const char *label)
{
    MARK(label);
}
void public_name(const char *label) __attribute__((alias("hidden_name")));

APART __attribute__((cold)) static void complain(void)
{
    always = 2;
}

APART void splits(int rare)
{
    if (rare) {
        complain();
        MARK("cold");
    }
    MARK("hot");
}

APART static void specialised(const char *label, int unused)
{
    MARK(label);
}

int main(void)
{
    void (*volatile by_pointer)(const char *) = helper;

    outer();
    by_pointer("helper-apart");
    helper("helper-inlined");
    call_other_helper();
    by_pointer = hidden_name;
    by_pointer("alias-apart");
    hidden_name("alias-inlined");
    splits(always);
    specialised("clone", 1);
    mark_address("outer-start", outer, 0);
    mark_address("data", &counters[2], 0);
    mark_address("bss", &big_table[900000], 0);
    mark_address("libc", qsort, 0);
    return await_end();
}

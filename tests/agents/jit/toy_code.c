/* The toy's machine code, and its jitdump. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "src/base/clock.h"
#include "src/base/machine.h"
#include "tests/agents/jit/toy.h"
#include "tests/workloads/burn.h"

#define SLOT_SIZE 256
#define SNIPPET(name, type, ...)                                                                   \
    const struct snippet name = {(const type[]){__VA_ARGS__}, sizeof((const type[]){__VA_ARGS__})}

#ifdef __x86_64__
/* dec %rdi; jnz; ret */
SNIPPET(spinner, uint8_t, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3);
/* push %rbx; call *%rsi; pop %rbx; ret */
SNIPPET(relay, uint8_t, 0x53, 0xff, 0xd6, 0x5b, 0xc3);
/* push %rbx; call *%rsi; pop %rbx; pop %rcx; jmp *%rcx */
SNIPPET(obscure_relay, uint8_t, 0x53, 0xff, 0xd6, 0x5b, 0x59, 0xff, 0xe1);
/* A CIE with CFA = rsp + 8, and an FDE that makes it rsp + 16 from offset 1 up to 4. */
SNIPPET(obscure_relay_eh_frame, uint8_t, 20, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x78, 16, 1,
        0x1b, 0x0c, 7, 8, 0x90, 1, 0, 0, 20, 0, 0, 0, 28, 0, 0, 0, 0xd8, 0xff, 0xff, 0xff, 7, 0, 0,
        0, 0, 0x41, 0x0e, 16, 0x43, 0x0e, 8, 0, 0, 0, 0, 0);

static uint64_t read_ticks(void)
{
    return __builtin_ia32_rdtsc();
}
#else
/* subs x0, x0, 1; b.ne; ret */
SNIPPET(spinner, uint32_t, 0xf1000400, 0x54ffffe1, 0xd65f03c0);
/* stp x29, x30, [sp, -16]!; mov x29, sp; blr x1; ldp x29, x30, [sp], 16; ret */
SNIPPET(relay, uint32_t, 0xa9bf7bfd, 0x910003fd, 0xd63f0020, 0xa8c17bfd, 0xd65f03c0);
/* str x30, [sp, -16]!; blr x1; ldr x30, [sp], 16; ret */
SNIPPET(obscure_relay, uint32_t, 0xf81f0ffe, 0xd63f0020, 0xf84107fe, 0xd65f03c0);
/* A CIE with CFA = sp, and an FDE that makes it sp + 16, with x30 below, from offset 4. */
SNIPPET(obscure_relay_eh_frame, uint8_t, 20, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0, 4, 0x78, 30, 1,
        0x1b, 0x0c, 31, 0, 0, 0, 0, 0, 20, 0, 0, 0, 28, 0, 0, 0, 0xd0, 0xff, 0xff, 0xff, 12, 0, 0,
        0, 0, 0x41, 0x0e, 16, 0x9e, 2, 0, 0, 0, 0, 0, 0);

static uint64_t read_ticks(void)
{
    uint64_t count;

    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(count));
    return count;
}
#endif

static FILE *dump;
static enum dump_manner dump_manner;

char *place(int slot, struct snippet snippet)
{
    static char *arena;

    arena = arena
                ?: mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
                        -1, 0);

    char *code = memcpy(arena + (size_t)slot * SLOT_SIZE, snippet.bytes, snippet.size);
    __builtin___clear_cache(code, code + snippet.size);
    return code;
}

FRAME void run(const void *code, const void *callee, double milliseconds)
{
    for (double end = thread_milliseconds() + milliseconds; thread_milliseconds() < end;)
        ((void (*)(long, const void *))code)(500000, callee);
}

void dump_bytes(const void *bytes, size_t size)
{
    fwrite(bytes, 1, size, dump);
    if (dump_manner != DUMP_AT_EXIT)
        fflush(dump);
}

void dump_open(enum dump_manner manner)
{
    uint32_t header[10] = {
        0x4a695444, 1, sizeof(header), PT_ELF_MACHINE, 0, getpid(), [8] = manner == DUMP_IN_TICKS};
    char path[32];

    snprintf(path, sizeof(path), "jit-%d.dump", getpid());
    dump = fopen(path, "w+");
    dump_manner = manner;
    if (!dump || mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED)
        abort();
    dump_bytes(header, sizeof(header));
}

/* Begins a record with its @count fixed words, which @rest more bytes will follow. */
static void begin_record(uint32_t kind, const uint64_t *words, size_t count, size_t rest)
{
    uint32_t head[] = {kind, 16 + count * sizeof(*words) + rest};

    dump_bytes(head, sizeof(head));
    dump_bytes(&(uint64_t){dump_manner == DUMP_IN_TICKS ? read_ticks() : pt_now()}, 8);
    dump_bytes(words, count * sizeof(*words));
}

void dump_load(const char *name, const char *code, unsigned size)
{
    static uint64_t index;

    begin_record(0, (uint64_t[]){getpid(), (uint64_t)code, (uint64_t)code, size, ++index}, 5,
                 strlen(name) + 1 + size);
    dump_bytes(name, strlen(name) + 1);
    dump_bytes(code, size);
}

void dump_move(const char *from, const char *to, unsigned size)
{
    begin_record(1, (uint64_t[]){getpid(), (uint64_t)to, (uint64_t)from, (uint64_t)to, size, 1}, 6,
                 0);
}

void dump_line(const char *code, unsigned bias, const char *file, unsigned line)
{
    begin_record(2, (uint64_t[]){(uint64_t)code, 1, (uint64_t)code + bias, line}, 4,
                 strlen(file) + 1);
    dump_bytes(file, strlen(file) + 1);
}

void dump_unwinding(struct snippet eh_frame)
{
    static const uint8_t index[20] = {1, 0x1b, 3, 0x3b};

    begin_record(4, (uint64_t[]){eh_frame.size + sizeof(index), sizeof(index), 0}, 3,
                 eh_frame.size + sizeof(index));
    dump_bytes(eh_frame.bytes, eh_frame.size);
    dump_bytes(index, sizeof(index));
}

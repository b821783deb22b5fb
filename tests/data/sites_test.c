/* Addresses from made-up registers, for instructions of both machines. Each case is a function, and
 * its sample is at the label "9", or else at its end. */
#include <inttypes.h>

#include "src/data/site_values.h"
#include "src/process/x86_decoder.h"
#include "src/unwind/arch.h"
#include "tests/process/subject.h"

#define STACK 0x7000
#define SPILLED 0x5150 /* each word of the stack */

struct site_case {
    const char *code;
    const char *expected;
    struct {
        unsigned index;
        uint64_t value;
    } registers[4]; /* up to a value of 0 */
};

static const char *rebuild(struct pt_access_sites *sites, struct pt_module *module,
                           uint64_t elf_addr, uint64_t variable, const struct site_case *each,
                           unsigned sp)
{
    static const uint64_t stack[] = {SPILLED, SPILLED, SPILLED};
    struct pt_cursor cursor = {.stack = (const uint8_t *)stack, STACK, sizeof(stack)};
    g_autoptr(GArray) values = g_array_new(false, false, sizeof(struct pt_term_value));
    const struct pt_access_site *site;
    enum pt_site_finding finding = pt_access_sites_before(sites, module, elf_addr, &site);

    if (finding != PT_SITE_FOUND)
        return finding == PT_SITE_UNKNOWN ? "unknown" : "none";
    pt_register_set(&cursor, sp, STACK);
    for (size_t i = 0; i < G_N_ELEMENTS(each->registers) && each->registers[i].value; i++)
        pt_register_set(&cursor, each->registers[i].index, each->registers[i].value);

    struct pt_site_evidence evidence = {0x100000 - variable, &cursor,
                                        .has_run = site->elf_addr != elf_addr};
    if (pt_site_has_other_way(site, &evidence, values))
        return site->other_way_enters_loop ? "perhaps entering" : "unknown";
    if (!pt_site_evaluate(site, &evidence, values))
        return "contradicted";

    const struct pt_term_value *address =
        &g_array_index(values, struct pt_term_value, site->operand.address);
    if (address->has_unknown_part && !address->known_parts)
        return "unknown";
    return text("%s %u at %s%" PRIx64 "%s", site->operand.write ? "write" : "read",
                site->operand.size, address->has_thread_pointer ? "thread+" : "",
                address->known_parts, address->has_unknown_part ? "+?" : "");
}

/* The module is loaded so that "variable" is at 0x100000. */
static void check_cases(const char *compiler, const char *prelude, const struct site_case *cases,
                        size_t count, unsigned sp)
{
    g_autoptr(GString) source = g_string_new(prelude);

    g_string_append(source, "\n.data\n.balign 4096\nvariable: .zero 64\n.text\n");
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(source,
                               ".type f%zu, %%function\nf%zu:\n%s\n%s\n.set at%zu, 9b\nret\n"
                               ".size f%zu, . - f%zu\n",
                               i, i, cases[i].code, strstr(cases[i].code, "9:") ? "" : "9:", i, i,
                               i);
    REQUIRE(g_file_set_contents(scratch("cases.s"), source->str, -1, NULL));

    const char *symbols = SHELL("%s -shared -nostdlib -o cases.so cases.s; nm cases.so", compiler);
    struct pt_module *module =
        pt_module_set_find(subject_create(false)->set, PT_MODULE_FILE, scratch("cases.so"),
                           build_id_of("cases.so"), NULL);
    struct pt_access_sites *sites =
        check_defer((GDestroyNotify)pt_access_sites_destroy, pt_access_sites_create());
    uint64_t variable = symbol_value("cases.so", "variable");
    for (size_t i = 0; i < count; i++) {
        const char *line = strstr(symbols, text(" t at%zu\n", i));

        REQUIRE(line);
        const char *found =
            rebuild(sites, module, g_ascii_strtoull(line - 16, NULL, 16), variable, &cases[i], sp);
        CHECK_THAT(g_str_equal(found, cases[i].expected), "%s: %s, not %s", cases[i].code, found,
                   cases[i].expected);
    }
}

#define AX PT_X86_AX
#define CX PT_X86_CX
#define DX PT_X86_DX
#define SI PT_X86_SI
#define DI PT_X86_DI

TEST(x86_64)
{
    static const struct site_case cases[] = {
        {"mov rax, [rdi+8]", "read 8 at 1008", {{DI, 0x1000}}},
        {"add eax, [rdi+rsi*4-4]", "read 4 at 1008", {{DI, 0x1000}, {SI, 3}}},
        {"mov byte ptr [r13], 1", "write 1 at 1000", {{PT_X86_R13, 0x1000}}},
        {"mov eax, [edi+4]", "read 4 at 1004", {{DI, 0x500001000}}},
        {"lock add qword ptr [rip+variable+8], 1", "write 8 at 100008", {{0}}},
        {"lock xadd [rdi], eax", "write 4 at 1000", {{DI, 0x1000}}},
        {"lock cmpxchg [rdi], rdx", "write 8 at 1000", {{DI, 0x1000}}},
        {"lock cmpxchg16b [rdi]", "write 16 at 1000", {{DI, 0x1000}}},
        {"xchg rax, [rdi]", "write 8 at 1000", {{DI, 0x1000}}},
        {"inc dword ptr [rdi]", "write 4 at 1000", {{DI, 0x1000}}},
        {"cmp qword ptr [rdi], 0", "read 8 at 1000", {{DI, 0x1000}}},
        {"test [rdi], edi", "read 4 at 1000", {{DI, 0x1000}}},
        {"div qword ptr [rdi]", "read 8 at 1000", {{DI, 0x1000}}},
        {"fld qword ptr [rdi]", "read 8 at 1000", {{DI, 0x1000}}},
        {"movups [rdi], xmm0", "write 16 at 1000", {{DI, 0x1000}}},
        {"vmovdqu ymm0, [rdi+32]", "read 32 at 1020", {{DI, 0x1000}}},
        {"vmovdqu64 [rdi+128], zmm0", "write 64 at 1080", {{DI, 0x1000}}},
        {"push rbx", "write 8 at 7000", {{0}}},
        {"pop rbx", "read 8 at 6ff8", {{0}}},
        {"mov rdx, rdi; 9: rep stosb", "write 1 at 1040", {{DI, 0x1040}, {DX, 0x1000}}},
        {"mov rax, fs:[-16]", "read 8 at thread+fffffffffffffff0", {{0}}},
        {"mov rdx, fs:[0]; inc dword ptr [rdx-8]",
         "write 4 at thread+fffffffffffffff8",
         {{DX, 0x1000}}},
        /* The load is the first half of an increment, or is not. */
        {"mov rax, [rdi]; 9: inc rax; mov [rdi], rax", "write 8 at 1000", {{DI, 0x1000}}},
        {"mov rax, [rdi]; 9: mov [rdi+8], rax", "read 8 at 1000", {{DI, 0x1000}}},
        {"mov rax, [rdi]; 9: add rdi, 8; mov [rdi], rax", "read 8 at 1000", {{DI, 0x1000}}},
        /* It overwrites a register of its address. */
        {"mov rax, [rax]", "unknown", {{AX, 0x1000}}},
        {"lock cmpxchg [rax], rdx", "unknown", {{AX, 0x1000}}},
        {"xadd [rdx], rdx", "unknown", {{DX, 0x1000}}},
        {"mov rax, [rdi+rax*8]", "read 8 at 1000+?", {{DI, 0x1000}, {AX, 5}}},
        {"mov rax, rcx; shr rax, 32; and eax, 255; mov rax, [rdi+rax*8]",
         "read 8 at 1010",
         {{DI, 0x1000}, {CX, 0x70200000000}, {AX, 5}}},
        {"movsxd rax, esi; imul rax, rax, 24; add rax, rdi; movzx eax, byte ptr [rax]",
         "read 1 at fe8",
         {{DI, 0x1000}, {SI, 0xffffffff}}},
        {"mov rax, rsi; add rsi, 16; mov eax, [rax]", "read 4 at 1000", {{SI, 0x1010}}},
        {"mov rax, [rsp+8]; mov rax, [rax+8]", "read 8 at 5158", {{0}}},
        {"mov rax, [rsp+8]; mov [rdi], rsi; mov rax, [rax]", "unknown", {{DI, 0x7008}}},
        {"mov rax, rsi; 1: mov rax, [rax]; 9: jmp 1b", "unknown", {{SI, 0x1000}}},
        {"mov rax, rsi; call 9f+1; mov rax, [rax]", "unknown", {{SI, 0x1000}}},
        {"lea rax, [rsi+8]; mov rcx, [rax]", "contradicted", {{SI, 0x1000}, {AX, 0x2000}}},
        /* The jump into a loop leaves no doubt of an address that the loop never changes. */
        {"jmp 9f; 1: lock inc qword ptr [rbx]; 9: call f0; test eax, eax; jz 1b",
         "write 8 at 1000",
         {{PT_X86_BX, 0x1000}}},
        {"jmp 9f; 1: lock inc qword ptr [rdi]; 9: call f0; jz 1b",
         "perhaps entering",
         {{DI, 0x1000}}},
        {"jmp 9f; 1: mov rax, [rsi]; inc dword ptr [rax]; 9: jz 1b",
         "perhaps entering",
         {{AX, 0x1000}}},
        {"jmp 9f; 2: add rdi, 8; 1: inc dword ptr [rdi]; 9: jz 1b; jmp 2b",
         "perhaps entering",
         {{DI, 0x1000}}},
        {"mov esi, 1; jmp 9f; 1: inc rsi; inc byte ptr [rdi+rsi]; 9: jz 1b",
         "perhaps entering",
         {{DI, 0x1000}, {SI, 1}}},
        {"mov esi, 1; jmp 9f; 1: inc rsi; inc byte ptr [rdi+rsi]; 9: jz 1b",
         "write 1 at 1002",
         {{DI, 0x1000}, {SI, 2}}},
        /* The registers show that a branch was not taken, or they do not. */
        {"cmp esi, 5; jl 9f; inc byte ptr [rdi]; 9:", "write 1 at 1000", {{DI, 0x1000}, {SI, 5}}},
        {"cmp esi, 5; jl 9f; neg esi; inc byte ptr [rdi]; 9:",
         "unknown",
         {{DI, 0x1000}, {SI, 0xfffffffb}}},
        {"cmp esi, 5; jb 9f; inc byte ptr [rdi]; 9:",
         "write 1 at 1000",
         {{DI, 0x1000}, {SI, 0xfffffffb}}},
        {"cmp esi, 5; jbe 9f; inc byte ptr [rdi]; 9:", "unknown", {{DI, 0x1000}, {SI, 5}}},
        {"cmp esi, 5; jg 9f; inc byte ptr [rdi]; 9:", "write 1 at 1000", {{DI, 0x1000}, {SI, 5}}},
        {"test sil, 2; jnz 9f; inc byte ptr [rdi]; 9:", "write 1 at 1000", {{DI, 0x1000}, {SI, 5}}},
        {"test sil, sil; js 9f; inc byte ptr [rdi]; 9:", "unknown", {{DI, 0x1000}, {SI, 0x80}}},
        {"cmp esi, 5; inc ecx; jl 9f; inc byte ptr [rdi]; 9:", "unknown", {{DI, 0x1000}, {SI, 5}}},
        {"cmp esi, 5; je 9f; cmp esi, 6; je 9f; inc byte ptr [rdi]; 9:",
         "unknown",
         {{DI, 0x1000}, {SI, 6}}},
        {"cmp esi, 5; je 1f; nop; jmp 9f; 1: inc byte ptr [rdi]; 9:",
         "write 1 at 1000",
         {{DI, 0x1000}, {SI, 5}}},
        {"1: jz 2f; jmp 9f; 2: lock inc qword ptr [rdi]; 9: jz 1b", "unknown", {{DI, 0x1000}}},
        {"jmp 9f; 1: lock inc qword ptr [rdi]; 9: ret; jmp 1b", "unknown", {{DI, 0x1000}}},
        {"mov rax, [rdi]; 9: dec esi; jnz 9b", "unknown", {{DI, 0x1000}}},
        /* Nothing tells what was touched. */
        {"jz 9f; lock inc qword ptr [rdi]; 9:", "unknown", {{DI, 0x1000}}},
        {"nop; 9: rep movsb", "unknown", {{DI, 0x1000}, {SI, 0x2000}}},
        {"vpgatherdd ymm0, [rdi+ymm1*4], ymm2", "unknown", {{DI, 0x1000}}},
        {"lock bts [rdi], rsi", "unknown", {{DI, 0x1000}, {SI, 4096}}},
        {"lea rax, [rdi+8]", "none", {{DI, 0x1000}}},
        {"nop dword ptr [rax+rax]", "none", {{AX, 0x1000}}},
        {"prefetcht0 [rdi]", "none", {{DI, 0x1000}}},
        {"call [rdi]", "none", {{DI, 0x1000}}},
        /* Its last bytes alone would be a load. */
        {"mov eax, 0x078b9090", "none", {{DI, 0x1000}}},
    };

    check_cases("x86_64-linux-gnu-gcc", ".intel_syntax noprefix", cases, G_N_ELEMENTS(cases),
                PT_X86_SP);
}

TEST(aarch64)
{
    static const struct site_case cases[] = {
        {"ldr x0, [x1, #16]", "read 8 at 1010", {{1, 0x1000}}},
        {"sturh w0, [x1, #-2]", "write 2 at ffe", {{1, 0x1000}}},
        {"ldr w0, [x1, w2, sxtw #2]", "read 4 at ffc", {{1, 0x1000}, {2, 0xffffffff}}},
        {"str q0, [x1, x2, lsl #4]", "write 16 at 1030", {{1, 0x1000}, {2, 3}}},
        {"ldrb w0, [x1], #1", "read 1 at 1000", {{1, 0x1001}}},
        {"str x0, [x1, #8]!", "write 8 at 1008", {{1, 0x1008}}},
        {"stp x29, x30, [sp, #-32]!", "write 16 at 7000", {{0}}},
        {"ldp q0, q1, [x1], #32", "read 32 at 1000", {{1, 0x1020}}},
        {"ld1 {v0.16b, v1.16b}, [x1], #32", "read 32 at 1000", {{1, 0x1020}}},
        {"st1 {v0.s}[1], [x1], x2", "write 4 at 1000", {{1, 0x1007}, {2, 7}}},
        {"ldaddal x0, x0, [x1]", "write 8 at 1000", {{1, 0x1000}}},
        {"casal w0, w2, [x1]", "write 4 at 1000", {{1, 0x1000}}},
        {"swp x0, x2, [x1]", "write 8 at 1000", {{1, 0x1000}}},
        {"ldaxr x0, [x1]", "write 8 at 1000", {{1, 0x1000}}},
        {"stlxr w2, x0, [x1]", "write 8 at 1000", {{1, 0x1000}}},
        {"ldar w0, [x1]", "read 4 at 1000", {{1, 0x1000}}},
        {"ldapr x0, [x1]", "read 8 at 1000", {{1, 0x1000}}},
        {"stlr x0, [x1]", "write 8 at 1000", {{1, 0x1000}}},
        {"dc zva, x1", "write 64 at 1040", {{1, 0x1050}}},
        {"ldr x0, [x1]; 9: add x0, x0, #1; str x0, [x1]", "write 8 at 1000", {{1, 0x1000}}},
        {"mrs x0, tpidr_el0; add x0, x0, #1, lsl #12; ldr x0, [x0, #16]",
         "read 8 at thread+1010",
         {{0}}},
        {"adrp x0, variable; ldr x0, [x0, #:lo12:variable+8]", "read 8 at 100008", {{0, 5}}},
        {"ubfx x0, x2, #33, #8; ldr x0, [x1, x0, lsl #3]",
         "read 8 at 1010",
         {{1, 0x1000}, {2, 0x60400000000}}},
        {"lsr x0, x2, #4; and x0, x0, #0xf0; ldrb w0, [x1, x0]",
         "read 1 at 10b0",
         {{1, 0x1000}, {2, 0xabcd}}},
        {"mov w0, #24; smaddl x0, w2, w0, x1; ldr x0, [x0]",
         "read 8 at fe8",
         {{1, 0x1000}, {2, 0xffffffff}}},
        {"udiv x0, x2, x3; msub x0, x0, x3, x2; ldrb w0, [x1, x0]",
         "read 1 at 1002",
         {{1, 0x1000}, {2, 23}, {3, 7}}},
        {"mov x0, #2; movk x0, #1, lsl #16; sbfiz x0, x0, #3, #32; ldr x0, [x0]",
         "read 8 at 80010",
         {{0}}},
        {"ldr x0, [sp, #8]; ldr x0, [x0, #8]", "read 8 at 5158", {{0}}},
        {"ldr x0, [x1, x0, lsl #3]", "read 8 at 1000+?", {{1, 0x1000}, {0, 5}}},
        {"ldr x0, [x0]", "unknown", {{0, 0x1000}}},
        {"ldp x1, x0, [x0]", "unknown", {{0, 0x1000}}},
        {"casal x1, x2, [x1]", "unknown", {{1, 0x1000}}},
        {"mov x0, x1; csel x0, x0, x2, eq; ldr x0, [x0]", "unknown", {{1, 0x1000}}},
        {"b 9f; 1: stadd x0, [x19]; 9: bl f0; cbz x0, 1b", "write 8 at 1000", {{19, 0x1000}}},
        {"b 9f; 1: stadd x0, [x1]; 9: bl f0; cbz x0, 1b", "perhaps entering", {{1, 0x1000}}},
        {"cbz w0, 9f; str x0, [x1]; 9:", "write 8 at 1000", {{1, 0x1000}, {0, 1}}},
        {"tbnz x0, #33, 9f; str x0, [x1]; 9:", "write 8 at 1000", {{1, 0x1000}, {0, 2}}},
        {"tbnz x0, #33, 9f; str x0, [x1]; 9:", "unknown", {{1, 0x1000}, {0, 0x200000000}}},
        {"cmp w0, #5; b.lt 9f; str x0, [x1]; 9:", "write 8 at 1000", {{1, 0x1000}, {0, 5}}},
        {"cmp w0, #5; b.le 9f; str x0, [x1]; 9:", "unknown", {{1, 0x1000}, {0, 5}}},
        {"cmp w0, #5; b.hi 9f; str x0, [x1]; 9:", "write 8 at 1000", {{1, 0x1000}, {0, 5}}},
        {"cmp w0, #5; b.hs 9f; str x0, [x1]; 9:", "unknown", {{1, 0x1000}, {0, 5}}},
        {"cmp w0, #6; b.pl 9f; str x0, [x1]; 9:", "write 8 at 1000", {{1, 0x1000}, {0, 5}}},
        {"tst w0, #2; b.ne 9f; str x0, [x1]; 9:", "write 8 at 1000", {{1, 0x1000}, {0, 5}}},
        {"cmp w0, #5; ccmp w2, #0, #0, eq; b.ne 9f; str x0, [x1]; 9:",
         "unknown",
         {{1, 0x1000}, {0, 5}}},
        {"cbz x0, 9f; str x0, [x1]; 9:", "unknown", {{1, 0x1000}}},
        {"ld1d {z0.d}, p0/z, [x1]", "unknown", {{1, 0x1000}}},
        {"prfm pldl1keep, [x1]", "none", {{1, 0x1000}}},
        {"add x0, x1, #8", "none", {{1, 0x1000}}},
    };

    check_cases("aarch64-linux-gnu-gcc", ".arch armv8.4-a+sve", cases, G_N_ELEMENTS(cases), 31);
}

/* The values are those that the linker puts into the instructions. */
TEST(thread_local_variables_are_found_from_the_thread_pointer)
{
    static const struct {
        const char *compiler;
        uint64_t offset;
        bool found;
    } cases[] = {{"x86_64-linux-gnu-gcc -pie", -32, true},
                 {"aarch64-linux-gnu-gcc -static", 32, true},
                 {"x86_64-linux-gnu-gcc -shared", -32, false}};
    struct pt_module_set *set = subject_create(false)->set;

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const char *path = scratch(text("program%zu", i));
        uint64_t start = 0;

        SHELL("echo '_Alignas(32) __thread char own[24]; void _start(void) {}' | "
              "%s -nostdlib -xc -o %s -",
              cases[i].compiler, path);

        struct pt_module *module =
            pt_module_set_find(set, PT_MODULE_FILE, path, build_id_of(path), NULL);
        uint64_t address = pt_module_thread_local_address(module, cases[i].offset + 8);
        g_autofree char *name = pt_module_variable_at(module, address, &start);
        CHECK_TEXT(text("%s+%" PRIu64, name ?: "", address - start),
                   cases[i].found ? "own+8" : "+0");
        CHECK_EQUAL(pt_module_thread_local_address(module, cases[i].offset + 24), 0);
    }
}

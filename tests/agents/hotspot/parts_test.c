/* The readers of a JVM's data, on bytes that are made by hand. */
#include "agents/hotspot/bytecodes.h"
#include "agents/hotspot/compressed_stream.h"
#include "agents/hotspot/rehearsal.h"
#include "agents/lib/java_names.h"
#include "tests/support/check.h"

#define STREAM(release, ...)                                                                       \
    ((struct pt_jvm_stream){(const uint8_t[]){__VA_ARGS__},                                        \
                            sizeof((const uint8_t[]){__VA_ARGS__}), .version = (release)})

TEST(numbers_have_two_encodings)
{
    struct pt_jvm_stream old = STREAM(17, 5, 200, 3, 192);
    struct pt_jvm_stream new = STREAM(21, 6, 201, 4);

    CHECK_EQUAL(pt_jvm_stream_number(&old), 5);
    CHECK_EQUAL(pt_jvm_stream_number(&new), 5);
    CHECK_EQUAL(pt_jvm_stream_number(&old), 392);
    CHECK_EQUAL(pt_jvm_stream_number(&new), 392);
    CHECK(!old.overran);
    pt_jvm_stream_number(&old);
    CHECK(old.overran);
}

TEST(line_tables_may_go_backwards_or_be_cut)
{
    /* Bytecode 0 is on line 10, 4 on line 12, and 20 on line 9. */
    struct pt_jvm_stream table = STREAM(17, 0xff, 0, 20, 4 << 3 | 2, 0xff, 32, 5, 0);

    CHECK_EQUAL(pt_jvm_stream_line(table, 3), 10);
    CHECK_EQUAL(pt_jvm_stream_line(table, 4), 12);
    CHECK_EQUAL(pt_jvm_stream_line(table, 99), 9);
    CHECK_EQUAL(pt_jvm_stream_first_line(table), 10);
    CHECK_EQUAL(pt_jvm_stream_only_line(table, 4, 19), 12);
    CHECK_EQUAL(pt_jvm_stream_only_line(table, 4, 20), 0);
    table.size -= 2;
    CHECK_EQUAL(pt_jvm_stream_line(table, 99), 0);
}

TEST(names_read_as_in_source)
{
    struct pt_java_name plain =
        pt_java_name("a/b/Map$Node", "get", "([[ILa/Key;Z)[La/V;", "Map.java", 0);
    struct pt_java_name hidden =
        pt_java_name("a/Main$$Lambda+0x00007f01", "run", "([Lcut", NULL, 0);

    CHECK_TEXT(plain.name, "a.b.Map$Node.get");
    CHECK_TEXT(plain.signature, "a.V[] a.b.Map$Node.get(int[][], a.Key, boolean)");
    CHECK_TEXT(plain.file, "a/b/Map.java");
    CHECK_TEXT(hidden.name, "a.Main$$Lambda.run");
    CHECK(!plain.glue && hidden.glue && !hidden.file);
    pt_java_name_clear(&plain);
    pt_java_name_clear(&hidden);
}

TEST(generated_names_lose_what_differs_between_runs)
{
    static const char *const names[][2] = {
        {"a/Main$$Lambda$14+0x00007f01", "a/Main$$Lambda"},
        {"long a.Main$$Lambda$3/0x0000000800c01000.get(int)", "long a.Main$$Lambda.get(int)"},
        {"java/lang/invoke/LambdaForm$MH+0x00007f02", "java/lang/invoke/LambdaForm$MH"},
        {"(Ljdk/proxy2/$Proxy17;)V", "(Ljdk/proxy/$Proxy;)V"},
        {"jdk/internal/reflect/GeneratedSerializationConstructorAccessor9",
         "jdk/internal/reflect/GeneratedSerializationConstructorAccessor"},
        {"a/Shop$$EnhancerBySpringCGLIB$$1f0c3e9a", "a/Shop$$EnhancerBySpringCGLIB"},
        {"a/Shop$$SpringCGLIB$$0", "a/Shop$$SpringCGLIB"},
        {"a/Shop$MockitoMock$x7Gh2kLq$auxiliary$Zr5TqB1c", "a/Shop$MockitoMock$auxiliary"},
        {"a/Shop_$$_jvst5c1_3", "a/Shop_$$_jvst"},
        {"org/jruby/gen/InterfaceImpl1234567", "org/jruby/gen/InterfaceImpl"},
        {"a/Main$1", "a/Main$1"},
        {"a/proxy2/Http$Proxy2Way", "a/proxy2/Http$Proxy2Way"},
        {"lambda$main$0", "lambda$main$0"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *stable = pt_java_stable_text(names[i][0]);

        CHECK_TEXT(stable, names[i][1]);
    }
}

TEST(calls_and_loops_are_found_among_bytecodes_of_every_length)
{
    static const uint8_t bytes[] = {
        17,  182, 182,                                                 /*  0 sipush */
        170, 0,   0,   0,   9, 0,   0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 184, /*  3 tableswitch */
        196, 132, 0,   182, 0, 182,                                    /* 20 wide iinc */
        227, 0,   1,                                                   /* 26 a rewritten call */
        154, 255, 247,                                                 /* 29 ifne 20 */
        167, 255, 227,                                                 /* 32 goto 3 */
        202, 0,                                                        /* 35 a breakpoint */
    };
    struct pt_jvm_bytecodes code = {bytes, sizeof(bytes)};
    struct pt_jvm_span loop;

    CHECK(!pt_jvm_bytecodes_may_call(code, (struct pt_jvm_span){0, 25}));
    CHECK(pt_jvm_bytecodes_may_call(code, (struct pt_jvm_span){26, 26}));
    CHECK(!pt_jvm_bytecodes_may_call(code, (struct pt_jvm_span){27, 34}));
    CHECK(pt_jvm_bytecodes_may_call(code, (struct pt_jvm_span){27, 35}));
    CHECK(pt_jvm_bytecodes_find_loop(code, (struct pt_jvm_span){26, 26}, &loop) &&
          loop.first == 20 && loop.last == 29);
    CHECK(pt_jvm_bytecodes_find_loop(code, (struct pt_jvm_span){3, 26}, &loop) && loop.last == 32);
    CHECK(!pt_jvm_bytecodes_find_loop(code, (struct pt_jvm_span){0, 26}, &loop));
}

TEST(scopes_cannot_loop_or_leave_their_tables)
{
    struct pt_jvm_layout layout = {.version = 17};
    uint64_t methods[] = {0x1000, 0x2000};
    uint8_t scopes[] = {0,         /* 1 */ 0, 1, 8,          /* 4 */ 1, 2, 3,
                        /* 7 */ 7, 1,         1, /* 10 */ 0, 3,         1, /* 13 */ 0};
    struct pt_jvm_blob blob = {.metadata = {(uint8_t *)methods, sizeof(methods)},
                               .scopes = {scopes, sizeof(scopes)}};
    struct pt_jvm_scope scope;

    REQUIRE(pt_jvm_blob_read_scope(&blob, &layout, 4, &scope));
    CHECK(scope.method == 0x2000 && scope.index == 2 && scope.caller == 1);
    CHECK(!pt_jvm_blob_read_scope(&blob, &layout, 7, &scope));
    CHECK(!pt_jvm_blob_read_scope(&blob, &layout, 10, &scope));
    CHECK(!pt_jvm_blob_read_scope(&blob, &layout, 13, &scope));
    CHECK(!pt_jvm_blob_read_scope(&blob, &layout, UINT32_MAX, &scope));
}

#define CODE 0x10000
#define STACK 0x8000

struct stage {
    uint8_t code[256];
    struct pt_rehearsal *rehearsal;
    unsigned steps;
    struct pt_x86_state at_return;
    uint64_t return_address;
};

static bool read_code(void *user, uint64_t address, void *bytes, size_t size)
{
    struct stage *stage = user;

    REQUIRE(address >= CODE && address + size <= CODE + sizeof(stage->code));
    memcpy(bytes, stage->code + (address - CODE), size);
    return true;
}

/* Each word of the stack tells where it is. */
static uint64_t read_stack(void *user, uint64_t address)
{
    return address >= STACK ? address + 1 : 0;
}

static enum pt_rehearsal_verdict await_return(void *user, const struct pt_x86_state *state,
                                              const struct pt_x86_instruction *next)
{
    struct stage *stage = user;

    stage->steps++;
    if (next->action != PT_X86_RETURN)
        return PT_REHEARSAL_GO_ON;
    stage->at_return = *state;
    stage->return_address = pt_rehearsal_word(stage->rehearsal, state, state->registers[PT_X86_SP]);
    return PT_REHEARSAL_DONE;
}

static bool rehearse(struct stage *stage, uint64_t offset)
{
    struct pt_memory memory = {read_code, stage};
    struct pt_jvm_blob *blob = g_new0(struct pt_jvm_blob, 1);
    struct pt_x86_state state = {.pc = CODE + offset,
                                 .registers = {[PT_X86_SP] = STACK, [PT_X86_BP] = 77}};

    blob->code = CODE;
    blob->code_end = CODE + sizeof(stage->code);
    stage->rehearsal = pt_rehearsal_create(&memory);
    stage->steps = 0;

    bool done =
        pt_rehearsal_run(stage->rehearsal, blob, state,
                         &(struct pt_rehearsal_script){read_stack, await_return, stage, 100});
    pt_rehearsal_destroy(stage->rehearsal);
    pt_jvm_blob_destroy(blob);
    return done;
}

TEST(a_rehearsal_finds_the_caller_from_any_instruction)
{
    struct stage stage = {.code = "\x55"                     /*  0 push rbp */
                                  "\x48\x83\xec\x20"         /*  1 sub rsp, 32 */
                                  "\x62\xf1\xfd\x48\xef\xc0" /*  5 vpxorq zmm0, zmm0, zmm0 */
                                  "\x74\x02"                 /* 11 je 15 */
                                  "\xeb\xf6"                 /* 13 jmp 5 */
                                  "\x48\x83\xc4\x20"         /* 15 add rsp, 32 */
                                  "\x5d"                     /* 19 pop rbp */
                                  "\xc3"};                   /* 20 ret */
    static const struct {
        unsigned offset, height;
    } places[] = {{0, 0}, {1, 8}, {5, 40}, {11, 40}, {13, 40}, {15, 40}, {19, 8}, {20, 0}};

    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        uint64_t slot = STACK + places[i].height;

        REQUIRE(rehearse(&stage, places[i].offset));
        CHECK_EQUAL(stage.return_address, slot + 1);
        CHECK_EQUAL(stage.at_return.registers[PT_X86_BP], places[i].height ? slot - 8 + 1 : 77);
    }
}

TEST(a_rehearsal_of_noise_keeps_within_its_blob_and_its_budget)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    struct stage stage;

    for (int round = 0; round < 2000; round++) {
        for (size_t i = 0; i < sizeof(stage.code); i++)
            stage.code[i] = g_rand_int(random);
        rehearse(&stage, round % sizeof(stage.code));
        REQUIRE(stage.steps <= 100);
    }
}

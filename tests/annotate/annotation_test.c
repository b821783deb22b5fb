/* Compiles a small library, puts samples at addresses that objdump gives, and annotates. */
#include "src/annotate/annotation.h"

#include <elf.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <utime.h>

#include "src/process/resolver.h"
#include "src/profile/samples.h"
#include "tests/support/check.h"
#include "tests/support/process.h"

#define HOST ""
#define ARM "aarch64-linux-gnu-"
enum {
    CYCLES,
    WRITES
};

static const char program[] = /* one line each, so that their numbers can be counted */
    "static volatile long counter;\n"
    "__attribute__((noipa)) static void leaf(void) { counter = 1; }\n"
    "static inline void mix(long step)\n"
    "{\n"
    "    counter = counter ^ step;\n" /* 5 */
    "}\n"
    "long outer(long count)\n"
    "{\n"
    "\tfor (long step = 0; step < count; step++) {\n"
    "        /* caf\xe9 \x1b[2J */\n" /* 10 */
    "        mix(step);\n"
    "        leaf();\n"
    "    }\n"
    "    return counter;\n"
    "}\n";

struct subject {
    const char *tools;
    const char *source;
    const char *binary;
    struct pt_profile *profile;
    struct pt_module *module;
    struct pt_resolver *resolver;
    uint32_t image;
};

static const char *run(const char *const *argv)
{
    struct child *child = child_run(argv, NULL);

    REQUIRE_THAT(!child->status, "%s: %s", argv[0], child_stderr(child));
    return child_stdout(child);
}

static const char *tool(const struct subject *subject, const char *name)
{
    return needed_program(text("%s%s", subject->tools, name));
}

static void compile(const struct subject *subject, const char *code, const char *debug,
                    const char *build_id)
{
    REQUIRE(g_file_set_contents(subject->source, code, -1, NULL));
    run(ARGV(tool(subject, "gcc"), "-O1", debug, "-shared", "-fPIC", "-nostdlib",
             text("-Wl,--build-id=0x%s", build_id), "-o", subject->binary, subject->source));
}

static struct subject build(const char *tools, const char *code, const char *debug)
{
    static const char build_id[] = "00112233445566778899aabbccddeeff00112233";
    struct subject subject = {tools, scratch("subject.c"), .binary = scratch("subject.so")};
    struct pt_module_set *modules =
        check_defer((GDestroyNotify)pt_module_set_destroy, pt_module_set_create(false));

    compile(&subject, code, debug, build_id);
    subject.module = pt_module_set_find(modules, PT_MODULE_FILE, subject.binary, build_id, NULL);
    subject.resolver =
        check_defer((GDestroyNotify)pt_resolver_destroy, pt_resolver_create(PT_DETAIL_SOURCE));
    subject.profile = check_defer((GDestroyNotify)pt_profile_destroy, pt_profile_create());
    subject.image = pt_profile_intern_image(
        subject.profile, &(struct pt_image){PT_MODULE_FILE, "subject.so", subject.binary, build_id,
                                            subject.module->fingerprint});
    REQUIRE_OK(pt_profile_put_metric(subject.profile,
                                     &(struct pt_metric){.name = "cycles", .period = 1}, NULL));
    REQUIRE_OK(pt_profile_put_metric(
        subject.profile, &(struct pt_metric){.name = "writes", .period = 1, .precise = true},
        NULL));
    pt_profile_put_process(subject.profile, PT_NONE, &(struct pt_process){.pid = 1});
    pt_profile_put_thread(subject.profile, PT_NONE, &(struct pt_thread){.tid = 1});
    return subject;
}

/* The addresses of those instructions of @function whose text matches @pattern. */
static GArray *objdump(const struct subject *subject, const char *function, const char *pattern)
{
    const char *dump = run(ARGV(tool(subject, "objdump"), "--no-show-raw-insn",
                                text("--disassemble=%s", function), subject->binary));
    g_auto(GStrv) lines = g_strsplit(dump, "\n", -1);
    GArray *addresses =
        check_defer((GDestroyNotify)g_array_unref, g_array_new(false, false, sizeof(uint64_t)));

    for (char **line = lines; *line; line++) {
        char *rest;
        uint64_t address = g_ascii_strtoull(*line, &rest, 16);

        if (g_str_has_prefix(rest, ":\t") && g_regex_match_simple(pattern, rest, 0, 0))
            g_array_append_val(addresses, address);
    }
    REQUIRE_THAT(addresses->len, "nothing like %s in %s", pattern, dump);
    return addresses;
}

static uint64_t address_of(const struct subject *subject, const char *function, const char *pattern)
{
    return g_array_index(objdump(subject, function, pattern), uint64_t, 0);
}

static uint32_t function_named(const struct subject *subject, const char *name)
{
    return pt_profile_intern_function(subject->profile,
                                      &(struct pt_function){.image = subject->image, .name = name});
}

static uint32_t context_at(const struct subject *subject, uint32_t parent, uint64_t address)
{
    uint32_t location = pt_profile_intern_location(subject->profile, subject->image, address, 0);
    struct pt_frame frames[2];
    uint32_t count;
    const struct pt_source_frame *found =
        pt_resolver_frames(subject->resolver, subject->module, address, &count);

    REQUIRE(count <= G_N_ELEMENTS(frames));
    for (uint32_t index = 0; index < count; index++)
        frames[index] = (struct pt_frame){function_named(subject, found[index].name),
                                          found[index].line, found[index].file};
    pt_profile_name_location(subject->profile, location, frames, count);
    return pt_profile_intern_context(subject->profile, parent, location);
}

static void add_sample(const struct subject *subject, uint32_t context, uint32_t metric,
                       uint64_t value)
{
    struct pt_sample sample = {
        .time = PT_SECOND, .value = value, .count = 1, .metric = metric, .context = context};

    pt_profile_append(subject->profile, PT_LOG_SAMPLES, &sample);
}

/* 7 cycles on the call itself, 100 in leaf beneath it, and 30 writes in the inlined mix. */
static struct subject sampled(const char *tools, const char *code, const char *debug)
{
    struct subject subject = build(tools, code, debug);
    uint64_t call = address_of(&subject, "outer", "<leaf>");
    uint32_t caller = context_at(&subject, PT_CONTEXT_ROOT, call + 3);

    add_sample(&subject, context_at(&subject, PT_CONTEXT_ROOT, call), CYCLES, 7);
    add_sample(&subject, context_at(&subject, caller, address_of(&subject, "leaf", "")), CYCLES,
               100);
    add_sample(&subject,
               context_at(&subject, PT_CONTEXT_ROOT, address_of(&subject, "outer", "xor|eor")),
               WRITES, 30);
    return subject;
}

static struct pt_annotation *annotate(const struct subject *subject, const char *function)
{
    g_autoptr(pt_annotator) annotator = pt_annotator_create();
    struct pt_annotation *annotation =
        pt_annotation_create(subject->profile, &PT_FILTER_ALL, function_named(subject, function));

    pt_annotator_complete(annotator, annotation);
    return check_defer((GDestroyNotify)pt_annotation_destroy, annotation);
}

static const struct pt_annotated_line *line_at(const struct pt_annotation *annotation,
                                               uint32_t number)
{
    uint32_t index = 0;

    while (index < annotation->line_count && annotation->lines[index].number != number)
        index++;
    REQUIRE_THAT(index < annotation->line_count, "line %u is not listed", number);
    return &annotation->lines[index];
}

static const struct pt_annotated_instruction *instruction_at(const struct pt_annotation *annotation,
                                                             uint64_t address)
{
    uint32_t index = 0;

    while (index < annotation->instruction_count &&
           annotation->instructions[index].address != address)
        index++;
    REQUIRE_THAT(index < annotation->instruction_count, "%" PRIx64 " is not listed", address);
    return &annotation->instructions[index];
}

static const char *notes_of(const struct pt_annotation *annotation)
{
    const char *all = "";

    for (uint32_t index = 0; index < annotation->note_count; index++)
        all = text("%s%s\n", all, annotation->notes[index].text);
    return all;
}

static void check_same_instructions(const struct subject *subject,
                                    const struct pt_annotation *annotation)
{
    const GArray *expected = objdump(subject, annotation->name, "");

    CHECK_EQUAL(annotation->instruction_count, expected->len);
    for (guint index = 0; index < expected->len; index++)
        CHECK(instruction_at(annotation, g_array_index(expected, uint64_t, index))->text);
}

static void check_whole_function(const char *tools)
{
    struct subject subject = sampled(tools, program, "-g");
    const struct pt_annotation *outer = annotate(&subject, "outer");
    const struct pt_annotated_instruction *call =
        instruction_at(outer, address_of(&subject, "outer", "<leaf>"));
    const struct pt_annotated_instruction *mixing =
        instruction_at(outer, address_of(&subject, "outer", "xor|eor"));
    const struct pt_annotated_instruction *loop =
        instruction_at(outer, address_of(&subject, "outer", "jne|b\\.ne"));

    check_same_instructions(&subject, outer);
    CHECK(outer->self[CYCLES].sum == 7 && outer->total[CYCLES].sum == 107);
    CHECK_CONTAINS(call->text, "<leaf>");
    CHECK(call->self[CYCLES].sum == 7 && call->total[CYCLES].sum == 107 && call->sampled);
    CHECK(&outer->lines[call->line] == line_at(outer, 12));
    CHECK_TEXT(mixing->inlined, "mix");
    CHECK(mixing->self[WRITES].sum == 0 && mixing->total[WRITES].sum == 30);
    CHECK(&outer->lines[mixing->line] == line_at(outer, 11));
    CHECK(!loop->sampled && loop->target != PT_NONE && &outer->instructions[loop->target] < call);

    CHECK_TEXT(line_at(outer, 12)->text, "        leaf();");
    CHECK_EQUAL(line_at(outer, 12)->total[CYCLES].sum, 107);
    CHECK_EQUAL(line_at(outer, 11)->total[WRITES].sum, 30);
    CHECK(!line_at(outer, 14)->sampled && !line_at(outer, 14)->after_gap);
    CHECK_TEXT(notes_of(outer), "samples of cycles can land a few instructions late\n");
}

TEST(a_function_is_listed_whole_with_each_metric)
{
    check_whole_function(HOST);
}

TEST(aarch64_code_is_listed_on_any_host)
{
    check_whole_function(ARM);
}

TEST(an_inlined_function_has_its_own_lines_and_instructions)
{
    struct subject subject = sampled(HOST, program, "-g");
    const struct pt_annotation *mix = annotate(&subject, "mix");

    CHECK_EQUAL(line_at(mix, 5)->self[WRITES].sum, 30);
    CHECK_EQUAL(instruction_at(mix, address_of(&subject, "outer", "xor|eor"))->self[WRITES].sum,
                30);
    CHECK(mix->instruction_count >= 3); /* a load, the operation and a store */
    for (uint32_t index = 0; index < mix->instruction_count; index++)
        CHECK(&mix->lines[mix->instructions[index].line] == line_at(mix, 5));
    CHECK_TEXT(notes_of(mix), "");
}

TEST(source_reads_alike_however_it_was_saved)
{
    static const char *const endings[] = {"\n", "\r\n", "\r"};

    for (size_t index = 0; index < G_N_ELEMENTS(endings); index++) {
        g_autoptr(GString) code = g_string_new(text("\xef\xbb\xbf%s", program));

        g_string_replace(code, "\n", endings[index], 0);

        struct subject subject = sampled(HOST, code->str, "-g");
        const struct pt_annotation *outer = annotate(&subject, "outer");
        CHECK_TEXT(line_at(outer, 9)->text, "        for (long step = 0; step < count; step++) {");
        CHECK_TEXT(line_at(outer, 10)->text, "        /* caf\xef\xbf\xbd ?[2J */");
        CHECK_TEXT(line_at(annotate(&subject, "leaf"), 1)->text, "static volatile long counter;");
    }
}

TEST(source_that_changed_or_went_is_reported)
{
    struct subject subject = sampled(HOST, program, "-g");
    time_t later = time(NULL) + 100;

    REQUIRE(utime(subject.source, &(struct utimbuf){later, later}) == 0);
    CHECK_CONTAINS(notes_of(annotate(&subject, "outer")), "is newer than the binary");
    REQUIRE(g_file_set_contents(subject.source, "short\n", -1, NULL));
    CHECK_CONTAINS(notes_of(annotate(&subject, "outer")), "has changed");
    REQUIRE(remove(subject.source) == 0 && mkfifo(subject.source, 0600) == 0);

    const struct pt_annotation *outer = annotate(&subject, "outer");
    CHECK_CONTAINS(notes_of(outer), "is not at hand");
    CHECK(!line_at(outer, 12)->text && line_at(outer, 12)->total[CYCLES].sum == 107);
    check_same_instructions(&subject, outer);
}

TEST(another_build_gives_no_code)
{
    struct subject subject = sampled(HOST, program, "-g");
    uint64_t call = address_of(&subject, "outer", "<leaf>");

    compile(&subject, program, "-g", "ffffffffffffffffffffffffffffffffffffffff");

    const struct pt_annotation *outer = annotate(&subject, "outer");
    CHECK_CONTAINS(notes_of(outer), "no code from");
    CHECK(outer->instruction_count == 3 && !instruction_at(outer, call)->text);
    CHECK_EQUAL(line_at(outer, 12)->total[CYCLES].sum, 107);
}

TEST(another_build_with_the_same_build_id_gives_no_code)
{
    /* The first has the same instructions, on other lines. */
    for (const char *const *start = ARGV("\n", "void first(void) {}"); *start; start++) {
        struct subject subject = sampled(HOST, program, "-g");

        compile(&subject, text("%s%s", *start, program), "-g", subject.module->build_id);
        CHECK_CONTAINS(notes_of(annotate(&subject, "outer")), "no code from");
    }
}

TEST(without_debug_information_there_is_still_code)
{
    struct subject subject = sampled(HOST, program, "-g0");
    const struct pt_annotation *outer = annotate(&subject, "outer");

    check_same_instructions(&subject, outer);
    CHECK(outer->line_count == 1 && line_at(outer, 0)->self[WRITES].sum == 30);
    CHECK_CONTAINS(notes_of(outer), "no source lines");
}

TEST(instructions_that_capstone_lacks_do_not_derail_the_rest)
{
#ifndef __x86_64__
    check_skip("needs an x86-64 assembler");
#endif
    struct subject subject = build(HOST,
                                   "void wide(void) { __asm__(\""
                                   "vpternlogd $0xde, 64(%rdi,%rax), %ymm17, %ymm18;"
                                   "vptestnmb %ymm16, %ymm16, %k1; kmovd %k1, %eax;"
                                   "vpcmpub $1, 0x1001(%rsi), %zmm16, %k2; kortestd %k1, %k2;"
                                   "vpdpbusd 0(,%rax,4), %zmm1, %zmm2; vpshufd $3, %xmm20, %xmm21;"
                                   "vaddph 8(%rip), %zmm1, %zmm2; vzeroupper\"); }\n",
                                   "-g");

    add_sample(&subject, context_at(&subject, PT_CONTEXT_ROOT, address_of(&subject, "wide", "ret")),
               CYCLES, 1);
    check_same_instructions(&subject, annotate(&subject, "wide"));
}

/* The notes on a generated method that was compiled twice. Both versions cover address 0x102. */
static const char *notes_on_versions(uint64_t first, const char *first_bytes, uint64_t second,
                                     const char *second_bytes)
{
    g_autoptr(pt_profile) profile = pt_profile_create();
    struct pt_image image = {PT_MODULE_ANONYMOUS, .name = "jit"};
    struct subject subject = {.profile = profile,
                              .image = pt_profile_intern_image(profile, &image)};
    struct pt_frame frame = {.function = function_named(&subject, "method")};
    const uint64_t addresses[] = {first, second, 0x102};
    uint32_t locations[G_N_ELEMENTS(addresses)];

    REQUIRE_OK(pt_profile_put_metric(profile, &(struct pt_metric){.name = "cycles"}, NULL));
    for (uint32_t i = 0; i < G_N_ELEMENTS(addresses); i++) {
        locations[i] = pt_profile_intern_location(profile, subject.image, addresses[i], i);
        pt_profile_name_location(profile, locations[i], &frame, 1);
    }
    pt_profile_add_code(profile,
                        &(struct pt_code){locations[0], EM_X86_64, first, first_bytes, false});
    pt_profile_add_code(profile,
                        &(struct pt_code){locations[1], EM_X86_64, second, second_bytes, false});
    add_sample(&subject, pt_profile_intern_context(profile, 0, locations[2]), CYCLES, 1);
    return notes_of(annotate(&subject, "method"));
}

TEST(generated_code_that_overlaps_another_version_gets_a_warning)
{
    const char *warning = "changed in place";

    CHECK(!strstr(notes_on_versions(0x100, "909090c3", 0x100, "909090c3"), warning));
    CHECK_CONTAINS(notes_on_versions(0x100, "909090c3", 0x100, "559090c3"), warning);
    CHECK_CONTAINS(notes_on_versions(0x101, "9090c3", 0x100, "559090c3"), warning);
    CHECK_CONTAINS(notes_on_versions(0x100, "909090c3", 0x101, "909090c3"), warning);
}

/* What Ruby's extension, Ruby's probes and the JRuby service send. The input is a message a piece.
 */
#include "agents/jruby/counts.h"
#include "agents/ruby/callees.h"
#include "agents/ruby/calls.h"
#include "agents/ruby/extension/records.h"
#include "agents/ruby/extension_stacks.h"
#include "tests/fuzz/runtime.h"

#define SAMPLE_TIME 9

static uint64_t read_messages(struct pt_bytes input)
{
    static struct pt_logical_stack stack;
    struct pt_agent_host *host = runtime_host();
    struct pt_agent_thread thread = {.tid = 1};
    struct pt_ruby_vm vm = {
        {&pt_ruby_interpreter, host, .has_generated_code = input_byte(&input) % 2},
        .heap.layout = pt_ruby_interpreter.layouts};
    struct pt_ruby_calls *calls = pt_ruby_calls_create(host, &thread);
    struct pt_jruby_counts *counts = pt_jruby_counts_create(host);
    g_autoptr(GArray) found = g_array_new(false, false, sizeof(struct pt_jruby_count));
    uint64_t stacks = 0;

    vm.callees = pt_ruby_callees_create(&vm);
    vm.extension_stacks = pt_ruby_extension_stacks_create(&vm.base);
    for (uint64_t time = 1; input.size; time++) {
        size_t size;
        g_autofree void *bytes = input_piece(&input, &size);

        pt_ruby_extension_stacks_take(vm.extension_stacks, 1, bytes, size);
        stack.count = 0;
        pt_ruby_extension_stack(&vm.base, &(struct pt_agent_walk){&thread, .time = SAMPLE_TIME},
                                &stack);
        stacks += stack.count > 0;
        pt_ruby_calls_take(calls, &vm,
                           &(struct pt_agent_message){time, .bytes = bytes, .size = size});
        pt_jruby_counts_read(counts, bytes, size, found);
    }
    pt_ruby_callees_destroy(vm.callees);
    pt_jruby_counts_destroy(counts);
    pt_ruby_calls_destroy(calls);
    pt_ruby_extension_stacks_destroy(vm.extension_stacks);
    return stacks + found->len;
}

static void put_hit(GByteArray *seed, enum pt_ruby_tag tag, uint64_t frame)
{
    const struct {
        struct pt_agent_hit hit;
        char texts[16];
    } message = {{tag, .sp = 8, .object = 1, .fields = {frame, 1, 16, 16}}, "C\0raise\0a.rb"};

    seed_put_piece(seed, &message, sizeof(message));
}

static void make_seeds(GPtrArray *seeds)
{
    static const char jruby[] = "M\1\0\0\0\7\0\0\0\1\0\0\0m\1\0\0\0f"
                                "C\1\0\0\0\0\0\0\0\1\0\0\0C\2\0\0\0\1\0\0\0\1\0\0\0"
                                "V\7\0\0\0\2\0\0\0\3\0\0\0\0\0\0\0\4\0\0\0\0\0\0\0";
    static const uint64_t report[] = {
        UINT64_C(2) << 32 | PT_RUBY_TAG_REPORT, SAMPLE_TIME, 1, 0, 2, 5};
    static const struct pt_ruby_label label = {PT_RUBY_TAG_LABEL, 2, "C#m", "a.rb"};
    GByteArray *seed = seed_add(seeds);

    SEED_PUT(seed, uint8_t, 0);
    seed_put_piece(seed, jruby, sizeof(jruby) - 1);

    seed = seed_add(seeds);
    SEED_PUT(seed, uint8_t, 0);
    seed_put_piece(seed, report, sizeof(report));
    for (enum pt_ruby_tag tag = PT_RUBY_TAG_METHOD_ENTRY; tag <= PT_RUBY_TAG_RAISE; tag++)
        put_hit(seed, tag, 1000);
    seed_put_piece(seed, &label, sizeof(label));
}

FUZZ_TARGET("ruby-messages", read_messages, make_seeds)

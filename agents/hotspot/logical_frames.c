/* Turns a physical frame into the host's frames, and remembers them. */
#include "agents/hotspot/jvm.h"
#include "agents/lib/java_names.h"
#include "agents/lib/jruby_names.h"

#define MAX_KEPT_FRAMES (1 << 18) /* of one blob */
#define MAX_KEPT_ROUTINES 4096
#define OWN_CHAIN 0 /* no scope has this number */

static pt_agent_frame_id intern_method(struct pt_jvm *jvm, const struct pt_jvm_method *method,
                                       uint32_t index)
{
    struct pt_java_name java = pt_java_name(method->class_name, method->name, method->descriptor,
                                            method->source_file, method->digest);
    g_autofree char *ruby_name = pt_jruby_name(method->class_name, method->name);
    g_autofree char *ruby_signature = NULL;
    struct pt_agent_frame frame = {
        .name = java.name,
        .signature = java.signature,
        .module = "[java]",
        .file = java.file,
        .line = index == PT_JVM_NO_INDEX ? 0 : pt_jvm_stream_line(method->lines, index),
        .glue =
            java.glue || pt_jruby_is_glue(method->class_name, method->name, method->source_file)};

    /* Ruby's class is unknown, so the place tells methods of one name apart. */
    if (ruby_name) {
        bool is_compiled = !g_str_has_prefix(ruby_name, "[");

        if (is_compiled && method->source_file)
            ruby_signature = g_strdup_printf("%s (%s:%u)", ruby_name, method->source_file,
                                             pt_jvm_stream_first_line(method->lines));
        frame = (struct pt_agent_frame){.name = ruby_name,
                                        .signature = ruby_signature,
                                        .module = PT_JRUBY_MODULE,
                                        .file = is_compiled ? method->source_file : NULL,
                                        .line = is_compiled ? frame.line : 0};
    }

    pt_agent_frame_id id = jvm->host->intern_frame(jvm->host, &frame);
    pt_java_name_clear(&java);
    return id;
}

/* 0 if the method cannot be read, or may not be the one that ran. */
static pt_agent_frame_id frame_of_method(struct pt_jvm *jvm, uint64_t address, uint32_t index,
                                         uint64_t time)
{
    struct pt_jvm_method *method = pt_jvm_methods_get(jvm->methods, address, time);

    if (!method || time < method->doubtful_until)
        return 0;
    if (index >= method->bytecodes.size)
        index = PT_JVM_NO_INDEX;
    return pt_int_map_get(&method->frames, index)
               ?: pt_int_map_intern(&method->frames, index, intern_method(jvm, method, index));
}

static pt_agent_frame_id intern_stub(struct pt_jvm *jvm, const char *name, bool glue)
{
    g_autofree char *valid = g_utf8_make_valid(name, -1);
    struct pt_agent_frame frame = {.name = valid, .module = "[jvm stubs]", .glue = glue};

    return jvm->host->intern_frame(jvm->host, &frame);
}

static pt_agent_frame_id frame_of_blob(struct pt_jvm *jvm, const struct pt_jvm_blob *blob)
{
    return intern_stub(jvm, blob->kind == PT_JVM_COMPILED ? "static call stub" : blob->name.text,
                       true);
}

/* Those that only lead from one method to another. */
static bool is_glue(const char *stub)
{
    return g_regex_match_simple("^call_stub|exception|^_?(linkTo|invoke)|^cont|entry_barrier", stub,
                                G_REGEX_CASELESS, 0);
}

/* Where the JVM's list of stubs cannot be found, the call tells which is running. */
static bool push_routine(struct pt_jvm *jvm, const struct pt_jvm_frame *frame,
                         const struct pt_agent_walk *walk)
{
    if (frame->blob->kind != PT_JVM_STUBS || frame->blob->frame_size)
        return false;

    bool enters_java = walk->pc == jvm->call_stub_return;
    uint64_t entry = enters_java ? walk->pc
                                 : pt_jvm_stub_start(&jvm->stubs, &jvm->memory, &jvm->layout,
                                                     walk->pc - walk->after_call)
                                       ?: pt_jvm_call_target(jvm, frame->caller.pc);
    if (!pt_jvm_blob_has_code(frame->blob, entry))
        return false;

    pt_agent_frame_id id = pt_int_map_get(&jvm->routines, entry);
    if (!id && jvm->routines.count < MAX_KEPT_ROUTINES) {
        struct pt_memory_text name = {"call_stub"};
        bool has_name =
            enters_java || pt_jvm_stub_name(&jvm->stubs, &jvm->memory, &jvm->layout, entry, &name);

        id = has_name ? intern_stub(jvm, name.text, is_glue(name.text))
                      : frame_of_blob(jvm, frame->blob);
        pt_int_map_intern(&jvm->routines, entry, id);
    }
    jvm->host->push_frame(jvm->host, id);
    return id;
}

static void push_marker(struct pt_jvm *jvm, pt_agent_frame_id *id, const char *name, bool glue)
{
    struct pt_agent_frame frame = {.name = name, .module = "[java]", .glue = glue};

    *id = *id ?: jvm->host->intern_frame(jvm->host, &frame);
    jvm->host->push_frame(jvm->host, *id);
}

void pt_jvm_push_unknown(struct pt_jvm *jvm)
{
    jvm->lacks_knowledge = true;
    push_marker(jvm, &jvm->unknown_method, "[unknown Java method]", false);
}

/* Gives the frame that it pushed, or 0 for an unknown one. */
static pt_agent_frame_id push_method(struct pt_jvm *jvm, uint64_t address, uint32_t index,
                                     uint64_t time)
{
    pt_agent_frame_id id = frame_of_method(jvm, address, index, time);

    if (id)
        jvm->host->push_frame(jvm->host, id);
    else
        pt_jvm_push_unknown(jvm);
    return id;
}

/* Pushes the frames of @scope and its callers, and lists them. False if any is unknown. */
static bool push_scopes(struct pt_jvm *jvm, struct pt_jvm_blob *blob, uint32_t scope, uint64_t time)
{
    bool all_known = true;

    for (unsigned depth = 0; scope; depth++) {
        struct pt_jvm_scope level;

        if (depth == PT_JVM_MAX_INLINING ||
            !pt_jvm_blob_read_scope(blob, &jvm->layout, scope, &level)) {
            pt_jvm_push_unknown(jvm);
            return false;
        }

        pt_agent_frame_id id = push_method(jvm, level.method, level.index, time);
        all_known &= id != 0;
        g_array_append_val(blob->frames, id);
        scope = level.caller;
    }
    return all_known;
}

static bool push_own_frame(struct pt_jvm *jvm, struct pt_jvm_blob *blob)
{
    pt_agent_frame_id id = frame_of_blob(jvm, blob);

    jvm->host->push_frame(jvm->host, id);
    g_array_append_val(blob->frames, id);
    return true;
}

static void push_chain(struct pt_jvm *jvm, struct pt_jvm_blob *blob, uint32_t scope, uint64_t time)
{
    const pt_agent_frame_id *known = pt_jvm_known_chain(blob, scope);

    if (known) {
        for (; *known; known++)
            jvm->host->push_frame(jvm->host, *known);
        return;
    }
    if (!blob->frames)
        blob->frames = g_array_new(false, true, sizeof(pt_agent_frame_id));

    uint32_t start = blob->frames->len;
    bool complete =
        scope == OWN_CHAIN ? push_own_frame(jvm, blob) : push_scopes(jvm, blob, scope, time);
    bool keep = complete && start < MAX_KEPT_FRAMES;
    g_array_set_size(blob->frames, keep ? blob->frames->len + 1 : start);
    if (keep)
        pt_int_map_intern(&blob->chains, scope, start + 1);
}

void pt_jvm_push_frames(struct pt_jvm *jvm, const struct pt_jvm_frame *frame,
                        const struct pt_agent_walk *walk)
{
    const struct pt_jvm_position *at = &frame->at;
    uint64_t time = walk->time;

    if (push_routine(jvm, frame, walk))
        return;

    /* It is glue, so that its time can be folded into the method that is known. */
    if (at->may_be_deeper)
        push_marker(jvm, &jvm->unknown_inlined, "[unknown inlined code]", true);
    if (at->method)
        push_method(jvm, at->method, at->index, time);
    if (at->scope || !at->method)
        push_chain(jvm, frame->blob, at->scope, time);
}

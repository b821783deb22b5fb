/* Finds what a physical frame is, and its caller. */
#include "agents/hotspot/frame_search.h"

#define STEPS_IN_CALL_STUB 4
#define STEPS_IN_METHOD 256
#define STEPS_IN_STUB 8192 /* the digests' rounds are unrolled */

static bool find_in_compiled(struct pt_jvm_search *search)
{
    const struct pt_agent_walk *walk = search->walk;
    struct pt_jvm_frame *frame = search->frame;
    const struct pt_jvm_blob *blob = frame->blob;

    frame->at.scope = walk->after_call ? pt_jvm_scope_of_call(search, blob, walk->pc, walk->sp) : 0;
    search->certain = frame->at.scope;
    if (search->certain && pt_jvm_try_fixed_frame(search, walk->sp))
        return true;

    /* Behind a method's code lie stubs that its calls pass through. They are no frame of it. */
    if (walk->pc >= blob->stubs && !walk->after_call) {
        if (pt_jvm_emulate(search, PT_JVM_IN_STUB, STEPS_IN_CALL_STUB))
            return true;
        frame->at.method = blob->method;
        return pt_jvm_try_fixed_frame(search, walk->sp);
    }
    if (!search->certain)
        frame->at = pt_jvm_find_position(search->jvm, frame->blob, walk);
    if (pt_jvm_emulate(search, PT_JVM_IN_METHOD, STEPS_IN_METHOD))
        return true;
    return blob->frame_complete && walk->pc >= blob->frame_complete &&
           pt_jvm_try_fixed_frame(search, walk->sp);
}

/* Where a Java method returns to, the frame is in use at once, which needs to be found only once.
 */
static bool find_in_interpreter(struct pt_jvm_search *search)
{
    const struct pt_agent_walk *walk = search->walk;
    struct pt_int_map *settled = &search->frame->blob->settled;

    if (search->jvm->walks_from_anchor && walk->innermost)
        return pt_jvm_try_interpreted_frame(search, walk->frame_pointer);
    if (walk->after_call && pt_int_map_get(settled, walk->pc))
        return pt_jvm_try_interpreted_frame(search, walk->frame_pointer);
    if (walk->after_call && pt_jvm_emulate(search, PT_JVM_IN_INTERPRETER, 1) &&
        search->frame->at.method)
        return pt_int_map_intern(settled, walk->pc, true);
    return pt_jvm_emulate(search, PT_JVM_IN_INTERPRETER, STEPS_IN_METHOD);
}

static bool find_in_stub(struct pt_jvm_search *search)
{
    const struct pt_agent_walk *walk = search->walk;
    const struct pt_jvm_blob *blob = search->frame->blob;

    if (walk->pc == search->jvm->call_stub_return)
        return pt_jvm_try_frame_end(search, walk->frame_pointer + PT_JVM_FRAME_END);
    search->frame->at.method = blob->method;
    return (walk->after_call && pt_jvm_try_fixed_frame(search, walk->sp)) ||
           pt_jvm_emulate(search, PT_JVM_IN_STUB, STEPS_IN_STUB);
}

enum pt_jvm_finding pt_jvm_find_frame(struct pt_jvm *jvm, const struct pt_agent_walk *walk,
                                      struct pt_jvm_frame *frame)
{
    struct pt_jvm_search search = {.jvm = jvm, .walk = walk, .frame = frame};
    enum pt_jvm_blob_kind kind = frame->blob->kind;
    bool is_method = kind == PT_JVM_COMPILED || kind == PT_JVM_WRAPPER;

    frame->at.index = PT_JVM_NO_INDEX;
    if (is_method && walk->time < frame->blob->doubtful_until)
        return PT_JVM_DOUBTFUL;
    if (kind == PT_JVM_COMPILED      ? find_in_compiled(&search)
        : kind == PT_JVM_INTERPRETER ? find_in_interpreter(&search)
                                     : find_in_stub(&search))
        return PT_JVM_WITH_CALLER;
    if (search.certain)
        return PT_JVM_NO_CALLER;

    /* Stubs stay where they are, but a compiled method may have taken another's place. */
    frame->at = (struct pt_jvm_position){0};
    return is_method ? PT_JVM_DOUBTFUL : PT_JVM_NO_CALLER;
}

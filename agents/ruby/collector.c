#include "agents/ruby/collector.h"

#include "agents/lib/markers.h"
#include "agents/ruby/read_stack.h"

void pt_ruby_collector_see(struct pt_ruby_collector_frames *seen, const struct pt_vm *vm,
                           const struct pt_agent_walk *walk)
{
    uint64_t pc = walk->pc - walk->after_call;

    if (seen->is_complete)
        return;
    if ((seen->end && walk->depth != seen->end) || pc < vm->module.start || pc >= vm->module.end) {
        seen->is_complete = true;
    } else if (pc - vm->entry_function.start < vm->entry_function.size) {
        /* What that calls is the interpreter's loop, which stands outside the Ruby frames. */
        seen->end -= seen->end > 0;
        seen->is_complete = true;
    } else {
        seen->end = walk->depth + 1;
    }
}

void pt_ruby_collector_mark(struct pt_ruby_collector_frames *seen, struct pt_agent_host *host,
                            const struct pt_raw_stack *raw)
{
    if (seen->end && raw && raw->count && raw->frames[0].flags & PT_RUBY_COLLECTING) {
        pt_agent_frame_id marker = host->intern_frame(host, PT_GARBAGE_COLLECTION_FRAME);

        host->insert_frames(host, seen->end, &marker, 1);
    }
    *seen = (struct pt_ruby_collector_frames){0};
}

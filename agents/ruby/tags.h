/* Every message to this agent starts with one of these, or with PT_RAW_STACK_TAG or
 * PT_LOCK_POLL_TAG, in 32 bits. */
#pragma once

#include "agents/lib/raw_stack.h"

enum pt_ruby_tag {
    PT_RUBY_TAG_METHOD_ENTRY = PT_RAW_STACK_TAG + 1,
    PT_RUBY_TAG_METHOD_RETURN,
    PT_RUBY_TAG_C_ENTRY,
    PT_RUBY_TAG_C_RETURN,
    PT_RUBY_TAG_RAISE,
    PT_RUBY_TAG_REPORT,       /* taken in the signal handler */
    PT_RUBY_TAG_LATER_REPORT, /* taken when Ruby next looked for interrupts */
    PT_RUBY_TAG_LABEL,
    PT_RUBY_TAG_COLLECTOR_REPORT, /* taken as the garbage collector started */
};

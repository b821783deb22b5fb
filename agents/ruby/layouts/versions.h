/* What layout.h has to spell differently from one Ruby to the next. Only ./generate includes this,
 * and it defines VERSION as 301 for Ruby 3.1. */
#pragma once

#if VERSION == 301
#define ONLY_3_1(value) value
#define SINCE_3_2(value) 0
#define GVL_OWNER threads.gvl.owner
#define QUEUE_LINK native_thread_data.node.gvl
#define THREAD_TID offsetof(rb_thread_t, tid)
#define IN_EXTENSION(member) offsetof(rb_classext_t, member)
#define CLASS_VARIABLES IN_EXTENSION(iv_tbl)
#else
#define ONLY_3_1(value) 0
#define SINCE_3_2(value) value
#define GVL_OWNER threads.sched.running
#define QUEUE_LINK sched.node.readyq
#define THREAD_TID offsetof(struct rb_native_thread, tid)
/* The extension follows its class, from which its members are then counted. */
#define IN_EXTENSION(member) (sizeof(struct RClass) + offsetof(rb_classext_t, member))
#define CLASS_VARIABLES WITH_SHAPES(IN_EXTENSION(iv_ptr))
#endif

/* Only here does it take a class's shape to find its name. */
#if VERSION == 302
#define WITH_SHAPES(value) value
#else
#define WITH_SHAPES(value) 0
#endif

#if VERSION >= 303
#define SINCE_3_3(value) value
#define STRING_LENGTH len
#else
#define SINCE_3_3(value) 0
#define STRING_LENGTH as.heap.len
#endif

#if VERSION == 301 || VERSION >= 400
#define CLASS_METHODS IN_EXTENSION(m_tbl)
#else
#define CLASS_METHODS offsetof(struct RClass, m_tbl)
#endif

#if VERSION >= 400
#define FIBER_SERIAL offsetof(rb_execution_context_t, serial)
#else
#define FIBER_SERIAL 0
#endif

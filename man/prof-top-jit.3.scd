prof-top-jit(3)

# NAME

prof-top-jit - tell a profiler about generated code, through the iJIT API

# SYNOPSIS

```
#include <jitprofiling.h>

int iJIT_NotifyEvent(iJIT_JVM_EVENT event, void *data);
unsigned int iJIT_GetNewMethodID(void);
iJIT_IsProfilingActiveFlags iJIT_IsProfilingActive(void);
void iJIT_RegisterCallbackEx(void *user_data, iJIT_ModeChangedEx callback);
void FinalizeThread(void);
void FinalizeProcess(void);
```

*cc jit.c $(pkg-config --cflags --libs prof-top-jit)*

# DESCRIPTION

This library and its header are compatible with Intel's JIT profiling API. At
the first call it loads the collector that *INTEL_JIT_PROFILER64* names, which
*prof-top*(1) sets for the programs that it launches. Without one it does
nothing. Every function is thread-safe, and none may be called in a signal
handler.

*iJIT_NotifyEvent*() passes on one of the events below, and returns 1 if it was
taken. It copies what _data_ points to.

*iJIT_GetNewMethodID*() returns an unused id, or 0 once they have run out.

*iJIT_IsProfilingActive*() returns *iJIT_NOTHING_RUNNING* without a collector,
*iJIT_CALLGRAPH_ON* while calls are counted, and otherwise *iJIT_SAMPLING_ON*.
The collector keeps events for a profiler that attaches later, so you get
*iJIT_SAMPLING_ON* even while no profiler is attached.

*iJIT_RegisterCallbackEx*() calls _callback_ at once, and again as profilers come
and go. While none is attached, its flags are *iJIT_NO_NOTIFICATIONS*. Otherwise
they are *iJIT_BE_NOTIFY_ON_LOAD* and *iJIT_BE_NOTIFY_ON_UNLOAD*, and
*--count-calls* adds *iJIT_BE_NOTIFY_ON_METHOD_ENTRY* and
*iJIT_BE_NOTIFY_ON_METHOD_EXIT*. The later calls come from a thread that the
library starts, so a forked child must register again. There is only one callback,
and NULL removes it.

*FinalizeThread*() leaves every method that the calling thread has entered.

*FinalizeProcess*() removes the callback, and later events are ignored.

# EVENTS

Each name begins with *iJVM_EVENT_TYPE\_*. The header describes their structs.

*METHOD_LOAD_FINISHED*, *METHOD_LOAD_FINISHED_V2*, *METHOD_LOAD_FINISHED_V3*
	A method's code is in place. Send this before the code runs. If the method has
	several regions, send it for each, with the same id. Any older method that it
	overlaps ends. An entry of the line
	table gives the offset at which its line _ends_.

*METHOD_INLINE_LOAD_FINISHED*
	Part of a method is the code of another. These may nest, in any order.

*METHOD_UPDATE*, *METHOD_UPDATE_V2*
	Bytes of a method have changed.

*METHOD_UNLOAD_START*
	All regions with this id have ended.

*ENTER_NIDS*, *LEAVE_NIDS*
	The thread enters or leaves a method, which need not be compiled. They are
	taken only under *--count-calls*. Leaving a method also leaves those that it
	entered, and leaving one that was not entered does nothing.

*SHUTDOWN*
	This is accepted but not needed, because every event is written at once.

# EXAMPLES

```
iJIT_Method_Load load = {0};

load.method_id = iJIT_GetNewMethodID();
load.method_name = "fibonacci";
load.method_load_address = code;
load.method_size = size;
iJIT_NotifyEvent(iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED, &load);
```

# SEE ALSO

*prof-top*(1), *prof-top-agent*(3)

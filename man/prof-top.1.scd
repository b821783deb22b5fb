prof-top(1)

# NAME

prof-top - show live where a program's time goes, and through which callers

# SYNOPSIS

*prof-top* [_options_] (*-p* _pid_ | *-t* _tid_ | *-a*)++
*prof-top* [_options_] [*--*] _command_...++
*prof-top*++
*prof-top record* [_options_] *-o* _file_ (*-p* _pid_ | *-t* _tid_ | *-a* | *--* _command_...)++
*prof-top view* [_options_] _file_...++
*prof-top report* [_options_] _file_...++
*prof-top diff* [_options_] _before_ _after_++
*prof-top merge* [_options_] *-o* _out_ _file_...++
*prof-top list* [_pattern_]++
*prof-top doctor* [*-p* _pid_ | *--check-counters*]

# DESCRIPTION

prof-top samples each thread of a program as a counter overflows, unwinds its
whole stack, and shows the result on a screen like that of *top*(1). The program
needs no rebuild, frame pointers or flags, and by default it is not stopped,
signalled or written to. Threads and children are followed, also across exec.

Your own processes need no root. More privilege gives more, and the screen says
what is missing and how to get it.

With no target, prof-top offers a list of processes. A subcommand wins over a
program of the same name, unless *--* comes first.

If prof-top ends first, a launched _command_ runs on; if it was launched from the
screen, its further output is discarded. The two are one job of the terminal, so
Ctrl-C and Ctrl-Z reach both.

Java and JRuby methods are read from a running HotSpot 17, 21 or 25 on x86-64,
and Ruby's from CRuby 3.1, with no flags. This needs the right to read the
target's memory. Other generated code is named from a perf map, a jitdump or
*prof-top-jit*(3).

# COMMANDS

*record*
	Write a recording, without the screen. A launched command keeps its stdin,
	stdout and terminal. Progress and a summary go to stderr.

*view*
	Show recordings, or files from *perf-record*(1), on the screen.

*report*
	Print or export them. The file *-* is stdin.

*diff*
	Rank what grew and what shrank between two of them, and mark what sampling
	noise could explain.

*merge*
	Join several into one recording.

*list*
	List the events whose name, kind or description matches _pattern_, and
	whether each works here.

*doctor*
	Check what works here, or on one process, and say how to fix what does not.
	Each finding is *ok*, *limited* or *FAILED*.

# OPTIONS

Each command's *--help* lists those that it takes.

## What to sample

These are for the live screen and *record*.

*-p*, *--pid* _pid_[,_pid_...]
	These processes, with their threads and children.

*-t*, *--tid* _tid_[,_tid_...]
	These threads alone.

*-a*, *--all*
	The whole machine.

*-e*, *--event* _event_[,_event_...]
	See *EVENTS*. The default is cycles with instructions, or *cpu-clock* where
	there are no hardware counters.

*-F*, *--frequency* _hz_
	Samples a second, per event and thread. The default is 997.

*-c*, *--period* _events_
	Events per sample, instead of a rate.

*-d*, *--duration* _seconds_
	Stop after this long. Fractions are allowed. Otherwise sampling ends with
	the target, or on Ctrl-C. With this option, *record* and *--batch* follow the
	descendants that outlive a launched command; without it they end with the
	command, and warn of those.

	After this time, or a signal, prof-top gives up on a terminal or a pipe that
	has taken no output for 2 s.

*--agent* _name_|_path_
	Load a built-in agent's part into a launched command, or load an agent of
	your own: see *prof-top-agent*(3). It may be repeated.

	*pthread* preloads a library that times waits for locks exactly, and names
	their holders, without privileges.

	*ruby* shows the methods of a CRuby that cannot be read from outside, such as
	3.3 and later. It implies the signal engine.

	The other built-in agents, *hotspot*, *jruby* and *jit*, need no option.

*--engine* *kernel*|*signal*
	The kernel engine samples from outside. The signal engine is preloaded into a
	launched command: it reaches stacks of up to 64 MiB without privileges, and
	uses a CPU timer where perf events are refused. It sees no kernel code, shares
	SIGURG (or else SIGWINCH) with the program, and cannot enter a static or
	setuid one. Its signals can interrupt system calls, so it is used only when
	asked for. Where perf events are refused, a plain launch stops before the
	command runs, and the screen offers this engine with the key *s*.

*--return-counts*
	Count the returns of sampled activations, and time them, by replacing return
	addresses with a stub's. It implies the signal engine. *\_Unwind_Backtrace*
	and *\_\_builtin_return_address* see the stub. It is refused under a shadow
	stack, and for Go and OCaml.

*--count-calls*
	Count calls exactly: in CRuby as root, in a launched JRuby, and in a compiler
	that reports them through *prof-top-jit*(3). This slows the target down.

## Output

*-o*, *--output* _file_
	Record to _file_, also from the live screen; for *report* and *merge*, write
	there. See *FILES*.

*--batch*
	Print a plain table every second instead of the screen. This is implied when
	stdout is no terminal.

*--derive* _name_=_formula_
	Add a metric of your own. A formula has + - \* /, parentheses, numbers, and
	names of metrics, bare or in double quotes.

*--metric* _name_
	The metric that *report*, *diff* and *--batch* rank by. The default is the
	first event, or *elapsed* where calls were counted.

*--limit* _rows_
	Print at most this many rows a table. On a terminal, a flat report has 30 by
	default.

*-h*, *--help*
	Show the options of a command.

*-V*, *--version*
	Show the version.

## Reports

These are for *report*. *diff* takes *--thread*, *--from*, *--to*, *--hide-glue*
and *--total*.

*--format* _name_
	*flat*, the default, is a table of functions, and *graph* adds the callers
	and callees of each. *annotate* lists source lines and instructions. *html*
	is one page with a flame graph. *json*, *folded* and *pprof* are for other
	programs. Without this option, *-o* with a name that ends in _.html_, _.json_,
	_.folded_ or _.pb.gz_ chooses that format.

*--thread* _tid_|_name_
	Only these threads. A name takes the work that was done under it.

*--from* _seconds_, *--to* _seconds_
	Only this part of the recording, counted from its start. A warning tells if
	it cuts through old samples that the screen had merged before *r* saved them.

*--per-thread*
	Split the report by thread.

*--function* _name_
	Narrow the report to this function.

*--hide-glue*
	Leave out an interpreter's own frames.

*--total*
	For *diff*: compare functions together with their callees.

## Checks

*--check-counters*
	For *doctor*: sample small workloads whose answers are known, with the
	default events and with each set. For each hardware counter, say whether the
	total is right and whether it lands on the right function. The CPU, the
	kernel and the encodings are printed for a bug report. It takes a few seconds
	and up to 512 MiB, and fails where there is no PMU.

# EVENTS

An event is one of perf's generic, cache or raw names (*cycles*,
*LLC-load-misses*, *r01c2*), a PMU's terms (*cpu/event=0x3c,umask=0/*), a
breakpoint (*mem:0x404040:w*), a tracepoint (*sched:sched_switch*), a libpfm4
native event, or a PAPI preset (*PAPI_TOT_CYC*). Letter case does not matter.
perf's modifiers (*cycles:u*) and the terms *period*, *freq* and *name* apply.

Each event samples on its own overflow. A group *{a,b}* keeps its members on the
PMU together. In *{a,b}:S* only the first samples, and the others are read with
it: they are exact for a thread, and blurred between functions. *:P* asks for
precise samples where the CPU has them for that event.

The sets *cache*, *branch*, *tlb* and *memory*
pick the right events for the CPU. An event that you name is never swapped for
another.

# METRICS

*Self* is what was measured in a function itself, and *total* adds what it
called.

each event, as it was typed
	The sum of its samples' periods, scaled if it was multiplexed.

*samples*
	The number of samples of the first event.

*ipc*, _kind_*-miss-rate*, _kind_*-mpki*
	Instructions per cycle, misses per access, and misses per thousand
	instructions. They appear when their operands do, and are blank where too
	few samples support them, or where an operand was added or dropped meanwhile.

*off-cpu*
	Time blocked, at the blocked thread's stack where that can be had.

*idleness*
	An estimate of the core time lost to waiting, charged to the code that ran
	meanwhile.

*lock-wait*
	Time spent waiting for a lock, at the waiter's stack.

*lock-blame*
	The same time, at the stack of the thread that held the lock.

*returns*, *returned-time*, *mean-duration*
	With *--return-counts*: returns of activations that a sample saw, the time in
	those activations with their callees, and the ratio of the two. They tell few
	long calls from many short ones, and are no call count.

*calls*, *elapsed*
	With *--count-calls*: exact calls, and the wall time in them.

# MARKERS

A row in brackets stands for something that is no function.

*[truncated]*
	The root of a stack that could not be followed to its start. The kernel
	copies at most 64 KiB of stack, and stops at a page that was never touched.
	With root, or CAP_BPF and CAP_PERFMON, on Linux 5.17 or later, prof-top reaches
	8 MiB; with the signal engine, 64 MiB.

*[not sampled]*
	CPU time, or events that a counter counted, that no sample covers. It is no
	part of the functions' shares.

*[other]* _process_ _pid_
	Among threads: CPU time of that process that no living thread accounts for, as
	that of threads which ended between two readings.

*[idle]*, *[idle/outside]*
	Among threads, under *-a*: the kernel's idle task. The second also has all that
	runs outside prof-top's PID namespace, to which the kernel gives the same id.

*[no stack]*
	Samples without a frame, such as time blocked where no stack could be had.

*[nothing running]*
	Idleness while no thread of the process worked.

*[unknown holder]*
	Waiting for a lock whose holder was not seen.

*[unknown callers]*
	Frames in the middle of a wait's stack, which was not taken and may be any
	of several.

*[approximate]*
	The Ruby frames below it were read just after the sample. Over counted calls,
	the callers were matched by name.

*[folded]*, *[ended threads]*
	The middle of rare stacks, and threads that are gone, which a live view has
	merged to keep its memory bounded.

*[several]*
	After a name in *diff*: functions of that name which cannot be told apart
	from one build to the next.

*[too many]*
	What came after one of the profile's tables was full.

_module_*+0x*...
	Code that no symbol covers.

# THE SCREEN

The header shows the share of the target's real CPU time that samples cover
(*seen*), the shares of stacks that are *whole* and *named*, the records that
were *lost*, and prof-top's *own cost*.

## Views

*1*-*9*, *Tab*, *S-Tab*
	Functions, Tree, Flame, Threads, Counters, Waiting and Timeline: by number,
	the next, the previous.

*Enter*, *Esc*
	Go down, from a counter to threads, functions, callers and callees, lines
	and instructions; come back. At the top, *Esc* clears the filters.
	*Backspace* does the same as *Esc*.

*a*
	The selected function's lines.

*!*
	Notes on what is missing, with remedies, and facts of the run.

*o*
	The last 256 KiB of a launched command's output.

*?*, *F1*
	Help.

*q*, *Q*, *F10*
	Quit.

*Ctrl-L*, *Ctrl-Z*
	Repaint; suspend, together with a launched command.

## Moving

*Up*, *Down*, *Left*, *Right*, *k*, *j*, *h*, *l*
	Move. In Tree, left and right fold and unfold.

*PgUp*, *PgDn*, *Home*, *g*, *End*, *G*
	By a page; to the first row; to the last.

*b*
	Top-down or bottom-up.

*+*, *=*, *-*, *\**
	Unfold or zoom in, by either of the first two; fold or zoom out; unfold or fold everything.

*[*, *]*
	Start and end a range of time in Timeline.

*M*
	Leave the mouse to the terminal, or take it back.

## Ranking and finding

*e*, *E*
	Rank by the next or the previous metric.

*s*, *F6*, *I*
	Sort by the next column; reverse the order.

*%*
	Shares or counts.

*>*
	Bring in the columns that did not fit.

*/*, *F3*, *n*, *N*
	Search; go to the next or the previous match.

*\\*, *F4*
	Filter by text.

*t*, *p*, *m*
	Filter by thread, by process or rank, by module.

*H*
	Hide or show an interpreter's own frames.

*c*
	Clear the filters and the range.

## While live

*Space*, *Z*
	Pause or resume the screen. Sampling goes on.

*z*
	Reset: count from now.

*w*
	Step through recent windows, and the time since the start.

*r*
	Start a recording, which includes what has been seen so far, or stop it.

*A*, *D*
	Add events; drop the one selected in Counters.

# FILES

_file_, _file_*.old*
	A recording has mode 0600, and needs nothing from the machine that made it.
	An existing one is renamed to _file_*.old*. In its name, *%r* stands for the
	MPI or Slurm rank, *%h* for the host, *%p* for the process id, and *%%* for
	*%*. One that is deleted, replaced or cut short during the run is written
	again at the end, and another file in its place is kept as _file_*.1*.

_/usr/lib/debug_, _~/.debug_
	Searched for debug information, first in the target's root.

_/proc/kallsyms_
	The names of the kernel's functions.

_/proc/sys/kernel/perf_event_paranoid_
	What an ordinary user may sample: at 2 their own processes, at 1 also in the
	kernel, and at 0 the whole machine. At 3 only *--engine signal* works.

_/tmp/perf-PID.map_, _jit-PID.dump_
	A target's names for its generated code, which are followed as they grow.
	They must belong to the target's user, or to root.

The files that are loaded into a target are in the folder _prof-top_ of the
installation's library folder, which is found relative to the program:

_libprof-top-pthread.so_
	For *--agent pthread*.

_libprof-top-signal.so_, _libprof-top-returns.so_
	The signal engine, without and with *--return-counts*.

_prof_top_prelude.rb_, _prof_top_ruby.so_
	For *--agent ruby*, and *--count-calls* in CRuby.

_prof-top-jruby.jar_, _libprof-top-jruby.so_
	For *--count-calls* in JRuby.

_libprof-top-jit-collector.so_
	The collector for *prof-top-jit*(3).

There is no configuration file.

# ENVIRONMENT

*DEBUGINFOD_URLS*
	Servers to download debug information from, in the background.

*G_MESSAGES_DEBUG*
	If _libbpf_, the reasons why the kernel refuses a BPF program are printed.

*PROF_TOP_WORKERS*
	Copy stacks from the rings, and unwind them, on this many threads each, up
	to 16. By default they are added as the load asks, up to one for every four
	CPUs.

*PROF_TOP_CONTEXTS*
	How many calling contexts a live view keeps before it folds the middle of
	rare stacks into *[folded]*. The default is 700000, and the least 1000.

*OMPI_COMM_WORLD_RANK*, *PMIX_RANK*, *PMI_RANK*, *PMI_ID*, *SLURM_PROCID*
	The first that is set gives the rank, for *%r* and in the recording.

*OMPI_COMM_WORLD_LOCAL_SIZE*, *MPI_LOCALNRANKS*, *SLURM_STEP_TASKS_PER_NODE*
	How many ranks share this host's locked memory.

*HOME*
	Where _~/.debug_ is.

*TERM*
	The terminal's type.

*NO_COLOR*
	If not empty, the screen has no colours.

*LC_ALL*, *LC_CTYPE*, *LANG*
	Outside a UTF-8 locale, the screen is drawn in ASCII.

## Set for a launched command

*INTEL_JIT_PROFILER64*, *INTEL_JIT_BACKWARD_COMPATIBILITY*
	Unless they are set already, so that a JIT compiler finds the collector. Set
	the first to the collector's path yourself in order to attach later.

*LD_PRELOAD*, *ASAN_OPTIONS*
	Extended for *--agent pthread* and the signal engine.

*RUBYOPT*, *RUBYLIB*
	Extended for *--agent ruby* and *--count-calls*.

*JAVA_TOOL_OPTIONS*
	Extended for *--count-calls*.

*PROF_TOP_JIT_INBOX*, *PROF_TOP_JRUBY*, *PROF_TOP_PTHREAD_CHANNEL*, *PROF_TOP_RUBY_CHANNEL*, *PROF_TOP_RUBY_GATE*, *PROF_TOP_SIGNAL_CHANNEL*, *PROF_TOP_SIGNAL_SETTINGS*
	Tell the loaded files how to reach prof-top. A program that clears its
	children's environment hides them from these agents.

# EXIT STATUS

0 on success, 1 on failure and 2 on wrong usage. When it has launched a command
that has ended, *record* exits with that command's status. *doctor* exits with 1
if a check has failed.

# EXAMPLES

Watch a running server:

	prof-top -p $(pidof redis-server)

Record a build, and make a flame graph of it:

	prof-top record -o build.prof -- make++
prof-top report build.prof --format html -o build.html

Find who holds a contended lock, without root:

	prof-top record --agent pthread -o locks.prof -- ./server++
prof-top report locks.prof --metric lock-blame

Record each rank of a parallel job, and compare the ranks:

	mpirun -n 4 prof-top record -o run-%r.prof -- ./app++
prof-top report run-\*.prof

# SEE ALSO

*prof-top-agent*(3), *prof-top-jit*(3), *perf*(1), *perf_event_open*(2)

prof-top(1)

# NAME

prof-top - show live where a program's time goes, and through which callers

# SYNOPSIS

*prof-top* [_options_] _running_++
*prof-top* [_options_] [*--*] _command_...++
*prof-top*++
*prof-top record* [_options_] *-o* _file_ (_running_ | *--* _command_...)++
*prof-top stat* [_options_] (_running_ | [*--*] _command_...)++
*prof-top view* [_options_] _file_...++
*prof-top report* [_options_] _file_...++
*prof-top diff* [_options_] _before_ _after_++
*prof-top merge* [_options_] *-o* _out_ _file_...++
*prof-top list* [_pattern_]++
*prof-top doctor* [*-p* _pid_ | *--check-counters*]

_running_ is *-p* _pid_|_name_, *-t* _tid_, *-a* or *--cgroup* _path_|_unit_.

# DESCRIPTION

prof-top shows which functions of a program use the CPU, who calls them, and
which code keeps other threads waiting, on a screen like that of *top*(1). It
takes samples of each thread's stack, and follows new threads and children. The
profiled program, or _target_, needs no rebuild or frame pointers. By default it
is not stopped, signalled or written to. Functions in Java, Go, Python, Node.js
and Ruby are shown among the native ones, without any flag.

You need no root for your own processes. With more privileges you get more
detail, and a note on the screen says what is missing and how to get it.

Without a target, prof-top offers a list of processes. To launch a program that
has the name of a subcommand, put *--* before it. A launched _command_ keeps
running if prof-top ends first.

The manual, with a page for each task, is in the folder _docs_ of the source, or
in _/usr/share/doc/prof-top/docs_.

# COMMANDS

*record*
	Write a recording, without the screen. A launched command keeps its stdin,
	stdout and terminal. Progress and a summary go to stderr.

*stat*
	Count events exactly, without sampling, and print their totals, rates and
	derived metrics, with the elapsed, user and system time. A launched command
	keeps its stdin, stdout and terminal, so its counts go to stderr. Those of
	other targets go to stdout. See *Counting* below.

*view*
	Show recordings, or files from *perf-record*(1), on the screen.

*report*
	Print or export recordings. The file *-* is stdin.

*diff*
	Show what grew and what shrank between two recordings, and whether chance
	could explain it.

*merge*
	Join several recordings into one.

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

*-p*, *--pid* _pid_|_name_[,...]
	Sample these processes, with their threads and children. A _name_ takes every
	running process whose program or script has that name or path.

*-t*, *--tid* _tid_[,_tid_...]
	Sample only these threads.

*-a*, *--all*
	Sample the whole machine.

*--cgroup* _path_|_unit_
	Sample a control group and the groups below it: a container or a service.
	Give its folder, its path as in /proc/PID/cgroup, or a systemd unit such as
	*nginx*. A process is sampled from when it joins until it leaves. It needs the
	same privileges as *-a*.

*--cpu-wide* *auto*|*always*|*never*
	As root, a command or *-p* can be sampled with one event for each CPU. That
	also sees threads which end between two samples. Other processes are then
	interrupted too, but nothing of theirs is recorded. The default, *auto*, does so
	only while many threads are that short, or if the target has too many threads
	for each to have its own events.

*-e*, *--event* _event_[,_event_...]
	See *EVENTS*. The default is cycles with instructions, or *cpu-clock* where
	there are no hardware counters.

*-F*, *--frequency* _hz_
	Take this many samples a second, for each event and thread. The default is 997.

*-c*, *--period* _events_
	Take a sample after this many events, instead of at a fixed rate.

*-d*, *--duration* _seconds_
	Stop after this long. Fractions are allowed. Without this option, sampling
	ends with the target or on Ctrl-C. With it, *record* and *--batch* also follow
	descendants that outlive a launched command.

	After this time, or a signal, prof-top waits at most 2 s for a terminal or a
	pipe that takes no output.

*--agent* _name_|_path_
	An agent teaches prof-top about a runtime. Give the name of a built-in one to
	load its library into a launched command, or the path of your own: see
	*prof-top-agent*(3). The option may be repeated.

	*pthread* preloads a library that times waits for locks exactly, and names
	their holders, without privileges.

	*ruby* shows the methods of a CRuby that cannot be read from outside. It
	implies the signal engine.

	The other built-in agents, *go*, *hotspot*, *jruby*, *jit*, *locks*, *node*,
	*postgres* and *python*, need no option. Nor does Ruby 3.1 to 4.0.

*--engine* *kernel*|*signal*
	The kernel engine, which is the default, samples from outside. The signal
	engine is a library that is preloaded into a launched command. It reads deeper
	stacks without privileges, and works where perf events are forbidden. It sees
	no kernel code, and its signals can disturb the program. If perf events are
	forbidden and you do not give this option, the command is not run, and the
	screen offers the signal engine with the key *s*.

*--return-counts*
	Count and time the sampled calls, by replacing their return addresses. This
	implies the signal engine.

*--data*
	Also note which data each sample touched: its variable, field and cache line.
	Where the CPU reports no address, it is estimated from the sampled registers.
	See the view Data, or *--format data*.

*--branches*
	Also take the CPU's records of its latest branches, for the view Branches
	and the report *branches*. This needs Intel's LBR, AMD Zen 3 or later, or
	Arm's BRBE.

*--count-calls*
	Count calls exactly: in CRuby as root, in a launched JRuby, and in a compiler
	that reports them through *prof-top-jit*(3). This slows the target down.

## Output

*-o*, *--output* _file_
	Record to _file_. This also works with the live screen. *report*, *diff* and
	*merge* write their result there, and so does *stat*, for which *-* is stdout.
	See *FILES*.

*--last* _seconds_
	With *record*: keep only this much, in memory. Each SIGUSR2 saves it under
	_file_ with the next free number, such as _run-1.prof_, and the end saves it as
	_file_.

*--batch*
	Print a plain table every second instead of the screen. This is implied when
	stdout is no terminal.

*--derive* _name_=_formula_
	Add a metric of your own. A formula has + - \* /, parentheses, min(a,b),
	max(a,b), numbers, and names of metrics, bare or in double quotes.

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

These are for *report*. *diff* takes *--thread*, *--from*, *--to*, *--hide-glue*,
*--total*, *--fail-above*, *-o*, and the formats *flat*, *svg* and *html*.

*--format* _name_
	*flat*, the default, is a table of functions, and *graph* adds the callers
	and callees of each. *annotate* lists source lines and instructions.
	*branches* lists the branches and blocks in the CPU's records. *data* lists
	shared cache lines, variables and fields. *html* is one page with a flame
	graph, callers, source lines, threads and waiting. *svg* is a flame graph as an
	image. *firefox*, *trace* (for Perfetto and Chrome) and *speedscope* show
	threads over time in those viewers. *json*, *folded* and *pprof* are for other
	programs. Without this option, the end of the name given to *-o* chooses the
	format, as with _.txt_, _.html_, _.svg_, _.json_,
	_.folded_, _.pb.gz_, _.firefox.json_, _.trace.json_ or _.speedscope.json_.

*--thread* _tid_|_name_
	Report only these threads. A name selects the work done under that name. With
	*--metric critical-path*, follow this thread instead of the main one.

*--from* _seconds_, *--to* _seconds_
	Report only this part of the recording, counted from its start.

*--per-thread*
	Split the report by thread.

*--per-program*
	Split the report by program. A text report first lists each program's
	processes, with their command lines and threads.

*--source-path* _old_=_new_
	Read the sources that were built in the folder _old_ from _new_. It can be
	repeated, and also works with *view* and the live screen.

*--no-source*
	Keep the text of source lines out of an *html* page.

*--function* _name_
	Narrow the report to this function.

*--hide-glue*
	Hide a runtime's own frames, such as an interpreter's loop, and give their
	time to the caller.

*--total*
	For *diff*: compare functions together with their callees.

*--fail-above* _percent_
	For *diff*: exit with 3 if the metric's total grew by more than _percent_, and
	by more than noise explains.

## Counting

*stat* takes *-p*, *-t*, *-a*, *--cgroup*, *-e*, *-d*, *-o*, *--derive*,
*--per-thread*, and *--format* with *flat* or *json*. Its default events are *task-clock*,
*context-switches*, *cpu-migrations* and *page-faults*, and where there are
hardware counters also *cycles*, *instructions* and the set *branch*. It names an
event that it cannot count, with the reason, and goes on with the others.

*-I*, *--interval* _seconds_
	Also print what was counted in each interval of this length, as it ends.

*-r*, *--repeat* _runs_
	Run the command this often, and print the mean and the standard deviation.

## Checks

*--check-counters*
	For *doctor*: test the hardware counters on small workloads whose answers are
	known. This takes a few seconds and up to 512 MiB. It fails if the machine has
	no hardware counters.

# EVENTS

An event is one of perf's generic, cache or raw names (*cycles*,
*LLC-load-misses*, *r01c2*), a PMU's terms (*cpu/event=0x3c,umask=0/*), a
breakpoint (*mem:0x404040:w*), a tracepoint (*sched:sched_switch*), a libpfm4
native event, or a PAPI preset (*PAPI_TOT_CYC*). perf's modifiers
(*cycles:u*) and groups (*{a,b}*) work too. The sets *topdown*, *cache*, *branch*,
*tlb*, *memory* and *frontend* pick the right events for your CPU.
_docs/reference/events.md_ has the details.

# METRICS

*Self* is what was measured in a function itself, and *total* adds what it
called.

each event, as it was typed
	The number of events that its samples stand for.

*samples*
	The number of samples of the first event.

*ipc*, _kind_*-miss-rate*, _kind_*-mpki*
	Instructions per cycle, misses per access, and misses per thousand
	instructions. They appear when their events are sampled, and are blank where
	there are too few samples.

*retiring*, *bad-speculation*, *frontend-bound*, *backend-bound*
	With *-e topdown*: the shares of the pipeline's slots that did useful work,
	were wasted on a wrong guess, lacked instructions, or could not be executed
	yet. _docs/reference/top-down.md_ lists their parts.

*wall*
	A thread's whole life, whether it ran or not, charged to its stacks.

*run-queue*
	The part of *wall* in which the thread could have run, but had no CPU.

*off-cpu*
	The part of *wall* in which the thread was blocked. Each stack ends in what it
	waited for.

*critical-path*
	The elapsed time of the main thread, charged at each moment to the code or the
	wait that held it up, in any profiled thread. It needs root.

*idleness*
	An estimate of the core time lost to waiting, charged to the code that ran
	meanwhile.

*lock-wait*
	Time spent waiting for a lock, charged to the code that waited.

*lock-blame*
	The same time, charged to the code that held the lock. Threads that wait for
	each other in a circle are named as a deadlock, in the header and in reports.

*returns*, *returned-time*, *mean-duration*
	With *--return-counts*: how many sampled calls returned, the time in those
	calls, and the ratio of the two. They tell a few long calls from many short
	ones.

*calls*, *elapsed*
	With *--count-calls*: the exact number of calls, and the wall time in them.

*user-time*, *system-time*
	In *stat*: the CPU time in user code and in the kernel. There, *elapsed* is the
	length of the run or the interval.

# MARKERS

A name in brackets stands for something that is not a function. Those that belong
to one language are on its page in _docs/reference_.

*[garbage collection]*
	The work of a runtime's collector.

*[truncated]*
	The outer callers of this stack could not be found, usually because it is
	deeper than the kernel copies. Root and the signal engine reach further.

*[not sampled]*
	CPU time or counted events that no sample covers. This is not included in the
	functions' shares.

*[other]* _process_ _pid_
	In a list of threads: CPU time of that process that belongs to no known
	thread, such as one that ended between two readings. In *stat*: what threads
	counted before prof-top began to read them one by one.

*[idle]*, *[idle/outside]*
	In a list of threads, with *-a*: the kernel's idle task. The second also holds
	everything outside prof-top's PID namespace, because the kernel gives both the
	same id.

*[no stack]*
	No stack is known, as for wall time on a CPU that no sample saw.

*[lock]*, *[condition]*, *[pipe]*, *[socket]*, *[file]*, *[poll]*, *[I/O]*, *[child]*, *[sleep]*, *[stopped]*
	What a blocked thread waited for. *[poll]* is any of several descriptors, and
	*[child]* the end of a process or a thread.

*[unclassified]*, *[unclassified futex]*
	A wait whose reason is not known. The second was on a futex, and so for
	another thread.

*[CPU quota]*
	A wait for a CPU, because the thread's cgroup had used up its quota.

*[nothing running]*
	Idleness while no thread of the process was working.

*[unknown holder]*
	Time spent waiting for a lock whose holder was not seen.

*[unknown callers]*
	The stack of this wait was not taken, and earlier waits at the same place had
	different callers here.

*[unknown data]*
	With *--data*: the sample may have touched memory, but its address could not
	be rebuilt.

*[thread-local]*, *[unknown mapping]*, *[no field]*
	With *--data*: a thread-local variable without a name, an address in no mapping
	that the kernel has reported, and the part of a variable or mapping in which
	no field could be named.

*[approximate]*
	The Python or Ruby frames below it were read just after the sample. In Go, the
	callers beyond a switch of stacks were. With *--count-calls*, it means that the
	callers were matched by name.

*[maybe] name*
	Generated code that was sampled before it was announced. Other code may have
	been at that address.

*[folded]*, *[ended threads]*
	To limit its memory, the live view has merged the middle of rare stacks, or
	threads that have ended.

*[several]*
	After a name in *diff*: several functions have this name, and cannot be told
	apart between the two builds.

*[too many]*
	New entries that arrived after one of the profile's tables was full.

_module_*+0x*...
	Code that has no symbol.

# THE SCREEN

The header shows the share of the target's real CPU time that samples cover
(*sampled*), the shares of stacks that are *whole* and *named*, the records that
were *lost*, and prof-top's *own cost*.

## Views

*1*-*9*, *Tab*, *S-Tab*
	Choose a view by its number, or go to the next or previous one. The views are
	Functions, Tree, Flame, Threads, Counters, Waiting, Timeline, Data and
	Branches. The last two are there only if the profile has such samples: see
	*--data* and *--branches*.

*Enter*, *Esc*
	Open the selected row, or go back. At the top level, *Esc* clears the filters.
	*Backspace* does the same as *Esc*.

*a*
	Show the selected function's source lines.

*!*
	Show the notes on what is missing, their remedies, what the figures mean, and
	facts about the run.

*d*
	Show each deadlock, with its locks, their holders and all stacks.

*o*
	Show a launched command's latest output.

*?*, *F1*
	List the keys.

*q*, *Q*, *F10*
	Quit.

*Ctrl-L*, *Ctrl-Z*
	Repaint the screen, or suspend prof-top together with a launched command.

## Moving

*Up*, *Down*, *Left*, *Right*, *k*, *j*, *h*, *l*
	Move. In Tree, left and right fold and unfold.

*PgUp*, *PgDn*, *Home*, *g*, *End*, *G*
	Move by a page, to the first row, or to the last.

*b*
	Switch Tree and Flame between top-down and bottom-up. In Branches, list the
	blocks of code between the branches.

*+*, *=*, *-*, *\**
	The first two unfold or zoom in, and the third folds or zooms out. The last
	unfolds or folds everything. In Threads, it switches between programs and all
	threads.

*[*, *]*
	Start and end a range of time in Timeline.

*M*
	Leave the mouse to the terminal, or take it back.

## Ranking and finding

*e*, *E*
	Rank by the next or the previous metric that is not zero.

*s*, *F6*, *I*
	Sort by the next column. *I* reverses the order.

*%*
	Switch between shares and counts.

*>*
	Bring in the columns that did not fit.

*/*, *F3*, *n*, *N*
	Search, and go to the next or the previous match.

*\\*, *F4*
	Filter by text.

*t*, *p*, *m*
	Filter by thread, by process or rank, or by module.

*H*
	Hide or show a runtime's own frames.

*c*
	Clear the filters and the range.

## While live

*Space*, *Z*
	Pause or resume the screen. Sampling goes on.

*z*
	Count from now on.

*w*
	Change the time shown, from the last seconds to the whole run.

*r*
	Start a recording, which includes what has been seen so far, or stop it.

*S*
	Save the stretch of time that is shown, as _prof-top-1.prof_ or with the next
	free number.

*A*, *D*
	Add events, or drop the one selected in Counters.

*x*
	Switch from *-e topdown* to the events that it advises.

# FILES

_file_, _file_*.old*
	A recording has mode 0600, and needs nothing from the machine that made it.
	An existing one is renamed to _file_*.old*. In its name, *%r* stands for the
	MPI or Slurm rank, *%h* for the host, *%p* for the process id, and *%%* for
	*%*. A recording that is deleted, replaced or cut short during the run is
	written again at the end.

_/usr/lib/debug_, _~/.debug_
	Searched for debug information, first in the target's root.

_/proc/kallsyms_
	The names of the kernel's functions.

_/run/prof-top/kernel-symbols_, _$XDG_RUNTIME_DIR/prof-top/kernel-symbols_
	For root and for other users, a cache of the kernel's function names. It
	takes about 6 MB, and may be deleted at any time.

_/proc/sys/kernel/perf_event_paranoid_
	Sets what an ordinary user may sample. *prof-top doctor* explains the value.

_/tmp/perf-PID.map_, _jit-PID.dump_
	The names that a target gives to its generated code.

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

*PROF_TOP_CACHE*
	Another folder for _kernel-symbols_, which nobody else may write to. If it
	is empty, nothing is cached.

*PROF_TOP_WORKERS*
	The number of threads, up to 16, that copy samples from the kernel, and of
	those that unwind them. By default they are added under load, up to one for
	every four CPUs.

*PROF_TOP_CONTEXTS*
	How many nodes of the call tree a live view keeps before it merges rare stacks
	into *[folded]*. The default is 700000, and the minimum 1000. A recording
	keeps its stacks whatever this is.

*OMPI_COMM_WORLD_RANK*, *PMIX_RANK*, *PMI_RANK*, *PMI_ID*, *SLURM_PROCID*
	The first that is set gives the rank, for *%r* and in the recording.

*OMPI_COMM_WORLD_LOCAL_SIZE*, *MPI_LOCALNRANKS*, *SLURM_STEP_TASKS_PER_NODE*
	How many ranks share this host's locked memory.

*HOME*
	Where _~/.debug_ is.

*XDG_RUNTIME_DIR*
	Where users other than root keep _prof-top/kernel-symbols_.

*TERM*
	The terminal's type.

*NO_COLOR*
	If not empty, the screen has no colours.

*LC_ALL*, *LC_CTYPE*, *LANG*
	Outside a UTF-8 locale, the screen is drawn in ASCII.

## Set for a launched command

*INTEL_JIT_PROFILER64*, *INTEL_JIT_BACKWARD_COMPATIBILITY*
	These let a JIT compiler find prof-top's collector. They are not changed if
	they are already set.

*LD_PRELOAD*, *ASAN_OPTIONS*
	Extended for *--agent pthread* and the signal engine.

*RUBYOPT*, *RUBYLIB*
	Extended for *--agent ruby* and *--count-calls*.

*JAVA_TOOL_OPTIONS*
	Extended for *--count-calls*.

*PROF_TOP_JIT_INBOX*, *PROF_TOP_JRUBY*, *PROF_TOP_PTHREAD_CHANNEL*, *PROF_TOP_RUBY_CHANNEL*, *PROF_TOP_RUBY_GATE*, *PROF_TOP_SIGNAL_CHANNEL*, *PROF_TOP_SIGNAL_SETTINGS*
	These tell the loaded libraries how to reach prof-top. A program that clears its
	children's environment hides them from these agents.

# EXIT STATUS

0 on success, 1 on failure and 2 on wrong usage. When it has launched a command
that has ended, *record* and *stat* exit with that command's status. *doctor*
exits with 1 if a check has failed, and *diff --fail-above* with 3 if the total
grew by too much.

# EXAMPLES

Watch a running server:

	prof-top -p redis-server

Record a build, and make a flame graph of it:

	prof-top record -o build.prof -- make++
prof-top report build.prof -o build.html

Count the page faults of a command, as the mean of five runs:

	prof-top stat -r 5 -e page-faults -- ./app

See where a script's time went, whether it ran or waited:

	prof-top record -o job.prof -- ./job.sh++
prof-top report job.prof --metric wall

Find who holds a contended lock, without root:

	prof-top record --agent pthread -o locks.prof -- ./server++
prof-top report locks.prof --metric lock-blame

Record each rank of a parallel job, and compare the ranks:

	mpirun -n 4 prof-top record -o run-%r.prof -- ./app++
prof-top report run-\*.prof

# SEE ALSO

*prof-top-agent*(3), *prof-top-jit*(3), *perf*(1), *perf_event_open*(2)

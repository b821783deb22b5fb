chains_sources = files('chains.c', 'chains_@0@.S'.format(host_machine.cpu_family()))
chains_flags = ['-fomit-frame-pointer', '-fno-optimize-sibling-calls', '-fno-align-functions']
only_debug_frame = ['-fno-asynchronous-unwind-tables', '-fno-unwind-tables']

# By name: flags for the compiler, and for the linker.
chains_builds = {
  'chains': [[], []],
  'chains_static': [['-DSTATIC'], ['-static']],
  'chains_debug_frame': [only_debug_frame, []],
}
lld = find_program('ld.lld', required: false)
if lld.found()
  # A cross compiler looks for lld only where it is told to.
  lld_path = run_command('realpath', lld.full_path(), check: true).stdout().strip()
  use_lld = ['-fuse-ld=lld', '-B' + import('fs').parent(lld_path)]
  if cc.has_multi_link_arguments(use_lld)
    chains_builds += {'chains_lld': [[], use_lld]}
  endif
endif
if host_machine.cpu_family() == 'aarch64'
  signed = ['-mbranch-protection=pac-ret']
  chains_builds += {
    'chains_signed': [signed, []],
    'chains_signed_debug_frame': [signed + only_debug_frame, []],
  }
endif

chains = {}
unwind_workloads = []
foreach name, flags : chains_builds
  program = executable(
    name,
    chains_sources,
    c_args: chains_flags + flags[0],
    link_args: flags[1],
    dependencies: [dependency('threads'), dependency('dl')],
    kwargs: workload_options,
  )
  chains += {name: program}
  unwind_workloads += program
endforeach

foreach name, size : {'plugin_small': 160, 'plugin_large': 400}
  unwind_workloads += shared_module(
    name,
    'plugin.c',
    c_args: chains_flags + ['-DFRAME_SIZE=@0@'.format(size)],
    kwargs: workload_options,
  )
endforeach

# The compiler knows which objcopy reads its output.
objcopy = run_command(cc.cmd_array(), '-print-prog-name=objcopy', check: true).stdout().strip()
split_debug = custom_target(
  input: chains['chains_debug_frame'],
  output: 'chains_split.debug',
  command: [objcopy, '--only-keep-debug', '@INPUT@', '@OUTPUT@'],
)
unwind_workloads += [
  split_debug,
  custom_target(
    input: chains['chains'],
    output: 'chains_stripped',
    command: [objcopy, '--strip-all', '@INPUT@', '@OUTPUT@'],
    build_by_default: true,
  ),
  custom_target(
    input: [chains['chains_debug_frame'], split_debug],
    output: 'chains_split',
    command: [objcopy, '--strip-all', '--add-gnu-debuglink', '@INPUT1@', '@INPUT0@', '@OUTPUT@'],
    build_by_default: true,
  ),
]

capture = declare_dependency(
  link_with: static_library('capture', 'capture.c', dependencies: [unwind, perf_source]),
  dependencies: [unwind, perf_source],
)

foreach name : ['chains', 'programs']
  test(
    'unwind-' + name,
    executable(name + '_test', name + '_test.c', 'walks.c', dependencies: [support, capture]),
    depends: unwind_workloads,
    suite: name == 'chains' ? 'guest' : [],
    kwargs: test_options,
  )
endforeach

test(
  'unwind-precise',
  executable('precise_test', 'precise_test.c', dependencies: [support, perf_source, pipeline, report]),
  kwargs: test_options,
)

# These compile the sources under programs/ as they run, each in the way that it is about.
foreach name : host_machine.cpu_family() == 'x86_64' ? ['crafted', 'roots', 'stepped', 'traced'] : []
  test(
    'unwind-' + name,
    executable(
      name + '_test',
      name + '_test.c',
      name == 'stepped' ? 'stepper.c' : [],
      dependencies: [support, capture, process_subject],
    ),
    depends: [prof_top, agent_files],
    kwargs: test_options,
  )
endforeach

test(
  'unwind-x86_emulator',
  executable('x86_emulator_test', 'x86_emulator_test.c', dependencies: [support, unwind]),
  kwargs: test_options,
)

test(
  'unwind-cfi_plain',
  executable('cfi_plain_test', 'cfi_plain_test.c', dependencies: process_subject),
  kwargs: test_options,
)

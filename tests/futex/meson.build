if not have_bpf
  subdir_done()
endif

waits = executable('waits', 'waits.c', dependencies: dependency('threads'), kwargs: workload_options)

rustc = find_program('rustc', required: false)
rust_mutex = []
if rustc.found() and not meson.is_cross_build()
  rust_mutex = custom_target(
    input: 'mutex.rs',
    output: 'rust_mutex',
    command: [rustc, '-O', '--edition=2021', '--crate-name=mutex', '@INPUT@', '-o', '@OUTPUT@'],
    build_by_default: true,
  )
endif

traced_needs = [support, bpf, dependency('jansson')]
traced = declare_dependency(
  link_with: static_library('traced', 'traced.c', dependencies: traced_needs),
  dependencies: traced_needs,
)

test(
  'futex-parts',
  executable('parts_test', 'parts_test.c', dependencies: [support, built_in_agents]),
  kwargs: test_options,
)
test(
  'futex-blame',
  executable('blame_test', 'blame_test.c', dependencies: traced),
  depends: [prof_top, agent_files, waits, rust_mutex, contend, std_mutex],
  kwargs: test_options,
)
test(
  'futex-stuck',
  executable('stuck_test', 'stuck_test.c', dependencies: traced),
  depends: [prof_top, waits],
  suite: 'guest',
  kwargs: test_options,
)

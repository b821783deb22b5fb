python_helpers = [
  shared_module('helper', 'helper.c', name_prefix: '', c_args: '-fno-optimize-sibling-calls', kwargs: workload_options),
  executable('embed', 'embed.c', c_args: '-fno-optimize-sibling-calls', dependencies: dependency('dl'), kwargs: workload_options),
  executable('python3.99', 'future.c', kwargs: workload_options),
]
python_options = test_options + {'depends': [prof_top, agent_files, python_helpers]}
python_scenes = declare_dependency(
  link_with: static_library('python-scenes', 'scenes.c', dependencies: [support, bpf]),
  dependencies: [support, bpf],
)

python_tests = {}
foreach name : ['guest', 'programs', 'scenes', 'versions']
  python_tests += {name: executable(name + '_test', name + '_test.c', dependencies: python_scenes)}
endforeach

test(
  'agents-python-versions',
  python_tests['versions'],
  args: [
    'oldest_and_newest_as_root',
    'oldest_and_newest_without_privileges',
    'tiny_calls_are_whole_as_root',
    'tiny_calls_without_privileges_are_possible_or_marked',
  ],
  kwargs: python_options,
)
test('agents-python-versions-all', python_tests['versions'], suite: 'matrix', kwargs: python_options)
test(
  'agents-python-scenes',
  python_tests['scenes'],
  args: [
    'page_faults_land_on_their_line',
    'waits_land_on_their_line',
    'the_gil_is_blamed_on_its_holder_and_threads_have_their_names',
    'the_collector_is_named',
    'bpf_is_ready_before_a_script_is_launched',
    'python_within_ruby',
    'an_unknown_version_gets_native_frames_and_a_note',
    'a_target_that_scribbles_on_its_structures_is_harmless',
  ],
  kwargs: python_options,
)
test('agents-python-scenes-all', python_tests['scenes'], suite: 'matrix', kwargs: python_options)
test('agents-python-programs', python_tests['programs'], suite: 'matrix', kwargs: python_options)

python_names = executable('names_test', 'names_test.c', dependencies: [python_scenes, python_agent])
test(
  'agents-python-names',
  python_names,
  args: [
    'the_source_gives_the_qualified_names_that_python_has',
    'text_that_only_looks_like_a_class_or_has_changed_gives_no_name',
  ],
  kwargs: test_options,
)
test('agents-python-names-all', python_names, suite: 'matrix', kwargs: test_options)

# It changes a sysctl, so it is declared only for the emulated machine.
if meson.is_cross_build()
  test(
    'agents-python-guest',
    python_tests['guest'],
    suite: 'guest-runtimes',
    env: {'GUEST_PACKAGES': 'python3'},
    kwargs: python_options,
  )
endif

terminal = declare_dependency(
  link_with: static_library('terminal', 'terminal.c', dependencies: support),
  dependencies: support,
)

spinner = executable('spinner', 'spinner.c', kwargs: workload_options)
screen_fixture = static_library('fixture', 'fixture.c', dependencies: [terminal, store])

foreach name : ['views', 'console', 'live', 'launch', 'programs', 'small_screen']
  test(
    'tui-' + name,
    executable(
      name + '_test',
      name + '_test.c',
      link_with: screen_fixture,
      dependencies: [terminal, store],
    ),
    depends: [prof_top, agent_files, spinner, on_cue],
    kwargs: test_options,
  )
endforeach

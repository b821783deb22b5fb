test(
  'manual',
  executable(
    'manual_test',
    files('completion_test.c', 'install_test.c', 'man_test.c', 'pages_test.c', 'reading.c'),
    files('../../cli/options.c'),
    dependencies: [support, report, tui],
  ),
  depends: [prof_top, agent_files, jit_client, man_pages],
  kwargs: test_options,
)

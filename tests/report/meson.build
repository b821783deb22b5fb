report_fixture = declare_dependency(
  link_with: static_library('fixture', 'fixture.c', dependencies: [support, report]),
  dependencies: [support, report],
)

foreach name, helpers : {'text': [], 'json': [], 'pprof': [], 'diff': [], 'counts': [], 'html': ['browser.c', 'page.c'], 'html_figures': ['browser.c', 'page.c']}
  test(
    'report-' + name,
    executable(name + '_test', name + '_test.c', helpers, dependencies: report_fixture),
    kwargs: test_options,
  )
endforeach

test(
  'report-totals',
  executable('totals_test', 'totals_test.c', dependencies: [report_fixture, store]),
  kwargs: test_options,
)

foreach name, helpers : {'edges': [], 'timeline': [], 'svg': ['browser.c'], 'readers': ['browser.c']}
  test(
    'report-' + name,
    executable(name + '_test', name + '_test.c', 'timed_profile.c', helpers, dependencies: report_fixture),
    suite: name == 'readers' ? 'soak' : [],
    kwargs: test_options,
  )
endforeach

phases = executable('phases', 'phases.c', kwargs: workload_options)
test(
  'report-gate',
  executable('gate_test', 'gate_test.c', dependencies: [report_fixture, store]),
  depends: [prof_top, phases],
  kwargs: test_options,
)

test(
  'report-program',
  executable('program_test', 'program_test.c', dependencies: [report_fixture, store]),
  depends: [prof_top, phases],
  kwargs: test_options,
)

test(
  'report-topdown',
  executable('topdown_test', 'topdown_test.c', 'browser.c', dependencies: report_fixture),
  kwargs: test_options,
)

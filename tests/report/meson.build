report_fixture = declare_dependency(
  link_with: static_library('fixture', 'fixture.c', dependencies: [support, report]),
  dependencies: [support, report],
)

foreach name, helpers : {'text': [], 'json': [], 'pprof': [], 'diff': [], 'html': ['browser.c']}
  test(
    'report-' + name,
    executable(name + '_test', name + '_test.c', helpers, dependencies: report_fixture),
    kwargs: test_options,
  )
endforeach

subdir('events')
subdir('records')
subdir('perf_data')
subdir('live')

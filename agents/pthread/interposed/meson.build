pthread_sources += files('contest.c', 'level.c', 'party.c', 'reports.c', 'sums.c')

analyzer_sources += files(
  'command.c', 'report.c', 'view.c', 'order.c', 'figures.c',
  'stat.c', 'table.c', 'tree.c', 'json.c', 'csv.c', 'histogram.c', 'remarks.c', 'grid.c')

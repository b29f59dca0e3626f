analyzer_sources += files('csv.c', 'grid.c', 'histogram.c', 'json.c', 'metrics.c', 'order.c',
  'remarks.c', 'report.c', 'sample_json.c', 'sample_remarks.c', 'sample_text.c', 'sample_tree.c',
  'sample_view.c', 'stat.c', 'table.c', 'tree.c', 'tree_limits.c', 'view.c')

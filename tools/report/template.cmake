# Script that inlines the CSS and JavaScript of the report into template.html.
# PLOTLY is the path of plotly.min.js, and TEMPLATE the output path.
set(page ${CMAKE_CURRENT_LIST_DIR}/page)
file(READ ${page}/style.css style)
file(READ ${PLOTLY} plotly)
foreach(name elements plots pareto summary search parameters diagnosis table main)
  file(READ ${page}/${name}.js text)
  string(APPEND script "${text}")
endforeach()
configure_file(${page}/template.html ${TEMPLATE} @ONLY)
file(TOUCH ${TEMPLATE})

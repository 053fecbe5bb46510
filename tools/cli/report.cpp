#include "tools/cli/report.h"

#include <fmt/format.h>

#include "tools/cli/output.h"
#include "tools/report/data.h"
#include "tools/report/page.h"
#include "tools/report/server.h"

namespace lehr {

void execute_report(const fs::path& study_directory, const fs::path& output_path,
                    bool include_logs) {
  StudyReader reader(study_directory);
  const fs::path path = output_path.empty() ? study_directory / "report.html" : output_path;
  if (!contains({".html", ".htm"}, path.extension().string()))
    throw InputError(fmt::format("--out: '{}' must end in .html or .htm", path.string()));
  check_output_file(path, "<title>lehr</title>");
  replace_file_atomically(path, render_report(build_report_data(reader, include_logs)));
  print_line(path.string());
}

void execute_serve(const fs::path& study_directory, std::optional<int> port, bool include_logs) {
  serve_report(study_directory, port, include_logs, [](const std::string& url) {
    print_line(url);
    flush_stdout();
  });
}

}  // namespace lehr

#include "tools/report/page.h"

#include "base/text.h"

// The HTML template, into which the build has inlined the style sheet and the scripts.
__asm__(".section .rodata\nkHtmlTemplate:\n.incbin \"" LEHR_TEMPLATE "\"\n.byte 0\n.previous");
// NOLINTNEXTLINE(modernize-avoid-c-arrays, readability-identifier-naming)
extern "C" const char kHtmlTemplate[];

namespace lehr {

std::string render_report(const Json& data) {
  constexpr std::string_view kPlaceholder = "\"the study's data\"";
  std::string page = kHtmlTemplate;
  // Escaping '<' prevents the data from closing its script element.
  return page.replace(page.find(kPlaceholder), kPlaceholder.size(),
                      join(split(dump_json(data), '<'), "\\u003c"));
}

}  // namespace lehr

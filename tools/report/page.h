// Renders the report as one self-contained HTML file.
#pragma once

#include "base/json.h"

namespace lehr {

/// Embeds `data`, a result of build_report_data(). If it is null, the page polls its server for it.
std::string render_report(const Json& data);

}  // namespace lehr

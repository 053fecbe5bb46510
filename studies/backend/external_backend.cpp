#include "studies/backend/external_backend.h"

#include <stdexcept>

#include "studies/process/executor.h"

namespace lehr {

ProcessSpec ExternalBackend::make_process_spec(const Study& /*study*/, const Job& /*job*/,
                                               int /*worker_index*/) const {
  throw std::logic_error("an ask-and-tell study has no process to start");
}

}  // namespace lehr

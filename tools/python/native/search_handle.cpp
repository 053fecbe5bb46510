// The C ABI of liblehr-python.so: a DynamicSearch that is called with JSON messages. It is private
// to lehr/_native.py. A handle must not be used by two threads at once.
#include <map>

#include "optimizer/dynamic_search.h"

namespace lehr {
namespace {

class SearchHandle {
 public:
  /// Returns `{"result": ...}` or `{"error": ...}`, which is valid until the next call.
  const char* call_method(const char* message) {
    try {
      reply_ = dump_json({{"result", dispatch_message(Json::parse(message))}});
    } catch (const std::exception& error) {
      reply_ = dump_json({{"error", error.what()}});
    }
    return reply_.c_str();
  }

 private:
  struct RunningTrial {
    std::size_t known_curve_count = 0;
    LearningCurve curve;
    std::optional<double> forecast_loss;
  };

  Json dispatch_message(const Json& message) {
    const std::string method = message.at("method");
    if (method == "configure") {
      search_.emplace(OptimizerOptions::parse(Field(message.at("optimizer"), "optimizer")),
                      DynamicProblem{.seed = message.at("seed")});
      return {};
    }
    if (!search_) throw InputError("the first method must be 'configure'");
    const int number = message.at("number");
    if (method == "suggest")
      return search_->suggest(number, message.at("name"), message.at("distribution"));
    if (method == "report") {
      record_values(*search_, number, message.at("params"));
      return report_losses(*search_, number, message.at("losses"));
    }
    if (method == "start") {
      const BudgetStatus budget{.spent_fraction = message.at("spent_fraction")};
      if (const auto proposal = search_->ask(number, budget, true))
        search_->mark_pending(*proposal);
      running_trials_[number] = {search_->get_curve_count()};
    } else if (method == "reserve") {
      search_->mark_pending({{.number = number}, message.at("params")});
    } else if (method == "finish") {
      finish_trial(*search_, number, message);
    } else {
      throw InputError("unknown method '" + method + "'");
    }
    return {};
  }

  static void record_values(DynamicSearch& search, int number, const Json& params) {
    for (const Json& item : params)
      search.set_value(number, item.at("name"), item.at("distribution"), item.at("value"));
  }

  /// Extends the learning curve, and returns whether to prune the trial.
  bool report_losses(DynamicSearch& search, int number, const Json& losses) {
    RunningTrial& trial = running_trials_.at(number);
    for (const double loss : losses) trial.curve.add_loss(loss);
    if (!trial.forecast_loss && !losses.empty()) {
      trial.forecast_loss =
          search.forecast_if_prunable(number, trial.curve, std::nullopt, trial.known_curve_count);
    }
    return trial.forecast_loss.has_value();
  }

  void finish_trial(DynamicSearch& search, int number, const Json& message) {
    TrialResult result{.losses = message.at("losses"),
                       .limit_violations = message.at("violations"),
                       .is_forecast = message.at("is_pruned")};
    if (const auto running = running_trials_.extract(number)) {
      const std::optional<double> forecast_loss = running.mapped().forecast_loss;
      if (result.is_forecast && forecast_loss) result.losses = {*forecast_loss};
      search.restart_trial(number);
    } else {
      search.mark_pending({{.number = number}, message.at("params")});
    }
    record_values(search, number, message.at("params"));
    LearningCurve curve;
    for (const double loss : message.at("curve")) curve.add_loss(loss);
    result.is_forecast = result.is_forecast && !result.losses.empty();
    search.tell(number, std::move(result), curve);
  }

  std::optional<DynamicSearch> search_;
  std::map<int, RunningTrial> running_trials_;  // Those that this handle has proposed.
  std::string reply_;
};

}  // namespace
}  // namespace lehr

extern "C" {

[[gnu::visibility("default")]] void* lehr_create_search() {
  return std::make_unique<lehr::SearchHandle>().release();
}

[[gnu::visibility("default")]] void lehr_destroy_search(void* handle) {
  const std::unique_ptr<lehr::SearchHandle> owner(static_cast<lehr::SearchHandle*>(handle));
}

[[gnu::visibility("default")]] const char* lehr_call_search(void* handle, const char* message) {
  return static_cast<lehr::SearchHandle*>(handle)->call_method(message);
}
}

// Minimizes a parabola through the installed C++ API. argv[1] is the study directory.
#include <lehr/stored_study.h>
#include <lehr/tuner.h>

#include <iostream>

int main(int /*argc*/, char** argv) try {
  const std::string study = R"(
    objective: {goal: minimize}
    budget: {trials: 30}
    space:
      x: {type: float, low: -5, high: 5}
  )";
  lehr::Tuner tuner(study, argv[1]);
  while (const auto trial = tuner.ask()) {
    const double x = trial->params["x"];
    tuner.tell(trial->number, (x - 2) * (x - 2));
  }
  const lehr::Json best = lehr::StoredStudy(argv[1]).best();
  std::cout << best << '\n';
  return lehr::SearchSpace(study).contains(best["params"]) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
